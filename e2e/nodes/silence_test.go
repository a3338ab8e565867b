package nodes

import (
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestSilentNodeLosesItsJobsAndKillsThemWhenBack(t *testing.T) {
	s := newSite(t, testbed.Options{Qmgr: "set server node_requeue_delay = 1"})
	again, once := s.startGated("again"), s.startGated("once", "-r", "n")
	wide := s.startGated("wide", "-r", "n", "-l", "nodes=n2+n1")
	frozen := s.daemon()
	s.Check(syscall.Kill(frozen, syscall.SIGSTOP))
	t.Cleanup(func() { _ = syscall.Kill(frozen, syscall.SIGCONT) })

	for _, id := range []string{once, wide} {
		s.awaitExit(id, "-4")
		s.Contains(s.Attr(id, "comment"), "Node n1 did not answer")
	}
	s.Equal("the nodes that are down", "n1", s.Must("pbsnodes -l down | cut -d' ' -f1"))
	s.Must("flock -n wide.n2 true")
	s.Contains(s.Read("wide.out"), "n2\n")
	s.AwaitFile("again.n2")
	s.Must("qdel " + again)
	s.awaitExit(again, "271")

	next := s.Submit(`cd "$PBS_O_WORKDIR"; flock -n again.n1 true && flock -n once.n1 true`, "-l", "nodes=n1")
	s.Check(syscall.Kill(frozen, syscall.SIGCONT))
	s.awaitExit(next, "0")
	s.Equal("the second run's output", "n2", s.Must("grep '^n[12]' again.out"))
	s.Contains(s.nodeLog(), "undelivered/"+again+".OU")
}

func TestNodeThatNeverConnectsAfterARestartLosesItsJobs(t *testing.T) {
	s := newSite(t, testbed.Options{})
	id := s.startGated("job")
	s.stopDaemon()
	s.KillServer()
	server := s.Command(t.Context(), s.Manager, "exec pbsgate server")
	s.Check(server.Start())
	go server.Wait() //nolint:errcheck // The end of the test kills it.
	s.until("qstat")
	s.Equal("the state", "R", s.Attr(id, "job_state"))
	s.Qmgr("set server node_requeue_delay = 1")
	s.AwaitFile("job.n2")
	s.Up()
	s.until("flock -n job.n1 true")
	s.Must("touch job.go")
	s.awaitExit(id, "3")
	s.Equal("the output", "n2\n", s.Read("job.out"))
}
