package nodes

import (
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestSilentNodeLosesItsJobsAndKillsThemWhenBack(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server node_requeue_delay = 1"})
	again, once := startGated(c, "again"), startGated(c, "once", "-r", "n")
	wide := startGated(c, "wide", "-r", "n", "-l", "nodes=n2+n1")
	thaw := freeze(c, "n1")

	for _, id := range []string{once, wide} {
		c.AwaitExit(id, "-4")
		c.Contains(c.Attr(id, "comment"), "Node n1 did not answer")
	}
	c.Equal("the nodes that are down", "n1", c.Must("pbsnodes -l down | cut -d' ' -f1"))
	c.Must("flock -n wide.n2 true")
	c.Contains(c.Read("wide.out"), "n2\n")
	c.AwaitFile("again.n2")
	c.Must("qdel " + again)
	c.AwaitExit(again, "271")

	next := c.Submit(`cd "$PBS_O_WORKDIR"; flock -n again.n1 true && flock -n once.n1 true`, "-l", "nodes=n1")
	thaw()
	c.AwaitExit(next, "0")
	c.Equal("the second run's output", "n2", c.Must("grep '^n[12]' again.out"))
	c.Contains(nodeLog(c), "its output not delivered")
	c.Until("pbsgate output fetch " + again + " | grep -qx n1")
}

func TestNodeThatNeverConnectsAfterARestartLosesItsJobs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	id := startGated(c, "job")
	stopDaemon(c)
	c.KillServer()
	server := c.Command(t.Context(), c.Manager, "exec pbsgate server")
	c.Check(server.Start())
	go server.Wait() //nolint:errcheck // The end of the test kills it.
	c.Until("qstat")
	c.Equal("the state", "R", c.Attr(id, "job_state"))
	c.Qmgr("set server node_requeue_delay = 1")
	c.AwaitFile("job.n2")
	c.Up()
	c.Until("flock -n job.n1 true")
	c.Must("touch job.go")
	c.AwaitExit(id, "3")
	c.Equal("the output", "n2\n", c.Read("job.out"))
}

// freeze stops a node's daemon, as a cut cable would, and returns what undoes that.
func freeze(c *testbed.Cluster, node string) (thaw func()) {
	c.T.Helper()
	pid := c.PID(c.State.NodePIDFile(node))
	c.Check(syscall.Kill(pid, syscall.SIGSTOP))
	thaw = func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
	c.T.Cleanup(thaw)
	return thaw
}

func TestJobThatIsPlacedOnAFrozenNodeMovesOn(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	thaw := freeze(c, "n1")
	id := c.Submit(`cat "$PBS_NODEFILE" >>"$PBS_O_WORKDIR/ran"`, "-r", "n")
	c.AwaitExit(id, "0")
	thaw()
	c.AwaitExit(c.Submit("true", "-l", "nodes=n1"), "0")
	c.Equal("where the job ran", "n2\n", c.Read("ran"))
}

func TestNoJobIsGivenUpWhileManyNodesAreSilent(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1\nn2\nn3\n", Qmgr: "set server node_requeue_delay = 2"})
	back, gone := startGated(c, "back", "-r", "n", "-l", "nodes=n1"), startGated(c, "gone", "-r", "n", "-l", "nodes=n2")
	thaw := freeze(c, "n1")
	freeze(c, "n2")
	c.Until("test $(pbsnodes -l down | wc -l) = 2")
	// This job outlasts the delay.
	c.AwaitExit(c.Submit("sleep 3"), "0")
	c.Equal("the states", "RR", c.Attr(back, "job_state")+c.Attr(gone, "job_state"))
	c.Contains(c.Attr(gone, "comment"), "not given up while so many nodes are silent")

	thaw()
	c.AwaitExit(gone, "-4")
	c.Must("touch back.go")
	c.AwaitExit(back, "3")
}
