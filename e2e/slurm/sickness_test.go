package slurm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func expectAllToRunOnN2(c *testbed.Cluster, count int) {
	c.T.Helper()
	array := c.Submit(`hostname >>"$PBS_O_WORKDIR/ran"`, "-t", fmt.Sprint("1-", count), "-r", "n")
	c.Until(fmt.Sprintf("test $(qstat -t '%s' | grep -c ' [CH] ') = %d", array, count))
	c.Equal("where the jobs ran", strings.Repeat("n2\n", count), c.Read("ran"))
}

func TestSlurmJobGoesElsewhereIfSlurmsPrologFails(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	c.Slurm.Must(`printf '#!/bin/sh\n[ "$SLURMD_NODENAME" != n1 ]\n' >prolog && chmod 755 prolog &&
echo "Prolog=$PWD/prolog" >>slurm.conf && scontrol reconfigure`)
	expectAllToRunOnN2(c, 6)
	c.Until("pbsnodes -n -l | grep 'n1 .*Prolog'")
}

func TestSlurmJobGoesElsewhereIfItsHomeIsMissingOnANode(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	c.Expect(c.Slurm.RunOn("n1", "mount -t tmpfs -o ro none "+c.User.Home), 0)
	expectAllToRunOnN2(c, 6)
	pinned := c.Submit("true", "-l", "nodes=n1")
	c.Await("H", pinned)
	c.Contains(c.Attr(pinned, "comment"), "Held after 3 failed starts: node n1: ")
}
