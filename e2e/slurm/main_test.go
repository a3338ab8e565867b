// Package slurm tests the Slurm backend through the real binary, against a real Slurm.
package slurm

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	countsItsRuns = `echo ran >>"$PBS_O_WORKDIR/runs"`
	waitsForGo    = `cd "$PBS_O_WORKDIR"; touch "up.$PBS_JOBNAME"; until [ -e go ]; do sleep 0.1; done`
	// noJobs is what scontrol shows once the controller has forgotten them all.
	noJobs = "No jobs in the system"
)

// withQueue adds a queue on one of Slurm's partitions.
func withQueue(name, partition string) testbed.Options {
	const settings = " queue_type=execution, enabled=true, started=true, partition="
	return testbed.Options{Slurm: true, Qmgr: "create queue " + name + settings + partition}
}

type step struct {
	name string
	run  func(*testbed.Cluster)
}

// inOneCluster saves starting a Slurm for each step. Each leaves it idle.
func inOneCluster(t *testing.T, o testbed.Options, steps ...step) {
	c := testbed.StartParallel(t, o)
	for _, s := range steps {
		t.Run(s.name, func(t *testing.T) {
			own := *c
			own.T = t
			s.run(&own)
		})
		c.Slurm.Run("scancel -u " + c.User.Name + "; scancel -u " + c.Other.Name)
		c.RunManager("qdel all")
		awaitEmptySlurm(c)
		c.Must("rm -f -- *")
	}
}

// attrOfEach joins the jobs' values of an attribute with spaces.
func attrOfEach(c *testbed.Cluster, name string, ids ...string) string {
	var values []string
	for _, id := range ids {
		values = append(values, c.Attr(id, name))
	}
	return strings.Join(values, " ")
}

func awaitComment(c *testbed.Cluster, id, part string) {
	c.T.Helper()
	testbed.Eventually(c.T, "a comment with "+part, func() bool { return strings.Contains(c.Attr(id, "comment"), part) })
}

func awaitOutput(c *testbed.Cluster, command, want string) {
	c.T.Helper()
	testbed.Eventually(c.T, command+": "+want, func() bool { return strings.TrimSpace(c.Run(command).Stdout) == want })
}

// awaitInSlurm is [awaitOutput] for one of Slurm's commands.
func awaitInSlurm(c *testbed.Cluster, command, want string) {
	c.T.Helper()
	testbed.Eventually(c.T, command, func() bool { return strings.TrimSpace(c.Slurm.Run(command).Stdout) == want })
}

func awaitEmptySlurm(c *testbed.Cluster) { awaitInSlurm(c, "squeue -h", "") }
