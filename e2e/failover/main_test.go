// Package failover takes the leader away from a cluster at work, and checks that everything else follows the next one.
package failover

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// ownCommands begins a job's script. The machine may have Torque's commands too, which a login shell would find first.
const ownCommands = "PATH=$PBS_O_PATH\n"

// onlyByPort begins a job's script. On Slurm it hides the socket, as a node on another machine would lack it.
const onlyByPort = ownCommands + `[ -z "$SLURM_JOB_ID" ] || export PBSGATE_HOME=/nonexistent` + "\n"

// gate waits, in the user's work folder, for the file NAME.go. It first makes NAME.up.
func gate(name string) string {
	return fmt.Sprintf(`cd "$PBS_O_WORKDIR"; touch %[1]s.up; until [ -e %[1]s.go ]; do sleep 0.1; done`+"\n", name)
}

// inBackground starts a snippet of the user's, and returns what waits for its end. Its output goes to NAME.said.
func inBackground(c *testbed.Cluster, name, snippet string) (await func() (status string)) {
	c.T.Helper()
	cmd := c.Command(c.T.Context(), c.User, fmt.Sprintf("(%s) >%[2]s.said 2>&1; echo $? >%[2]s.status", snippet, name))
	c.Check(cmd.Start())
	c.T.Cleanup(func() { _ = cmd.Wait() })
	return func() string { return strings.TrimSpace(c.AwaitText(name+".status", "\n")) }
}

// checkOneEndEach waits until each server that runs has the jobs' end records, and wants one for each job.
func checkOneEndEach(c *testbed.Cluster, ids ...string) {
	c.T.Helper()
	for _, server := range c.Servers() {
		for _, id := range ids {
			if end := ";E;" + id + ";"; server.PID() != 0 {
				log := c.AwaitText(server.State.Accounting()+"/*", end)
				c.Equal("the end records of "+id+" on "+server.Name, 1, strings.Count(log, end))
			}
		}
	}
}

func addressOf(c *testbed.Cluster, server *testbed.Server) string {
	c.T.Helper()
	return c.Must("pbsgate servers | grep '^" + server.Name + " ' | grep -o '127[0-9.]*:[0-9]*'")
}
