package hosts

import (
	"context"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// joinServer boots a host, and runs a standby server there.
func (s *site) joinServer(index int) *host {
	h := s.boot(index)
	h.root("pbsgate join " + s.root("pbsgate hosts invite --server "+h.name))
	server := h.Command(context.Background(), h.Manager, h.enter(h.Manager, "exec pbsgate server 2>>"+h.state+".log"))
	h.Check(server.Start())
	s.T.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGKILL)
		_ = server.Wait()
	})
	s.Until("pbsgate servers | grep '^" + h.name + " *standby .* " + h.name + " *" + s.address(index+10) + ":15010'")
	return h
}

// Each server's machine has a folder of its own at the same path, and a job's output belongs where it was submitted.
func TestServersOnThreeMachines(t *testing.T) {
	s := newSite(t, "set node spare state = free, np = 4")
	standbys := []*host{s.joinServer(1), s.joinServer(2)}
	s.Must("touch " + s.local + "/sendmail")
	s.Qmgr("set server sendmail_path = " + s.local + "/sendmail")
	s.Expect(s.RunManager("pbsgate doctor"), 1, "FAIL  servers: c1: ", "/sendmail (sendmail_path): no such file")

	// The node stays on the first server's machine, and the lead goes elsewhere.
	s.Kill(s.PID(s.State.PIDFile()), syscall.SIGTERM)
	testbed.Eventually(t, "another leader", func() bool {
		return standbys[0].run(s.User, "pbsgate servers | grep '^c[12] *leader'").Status == 0
	})
	s.Up()

	submit := func(name string) string { return "cd " + s.local + " && echo 'echo " + name + "' | qsub -j oe -o out" }
	ids := []string{s.Must(submit("head"))}
	for _, h := range standbys {
		ids = append(ids, h.user(submit(h.name)))
	}
	s.Await("C", ids...)
	s.Equal("the output on head", "head", s.Must("cat "+s.local+"/out"))
	for _, h := range standbys {
		s.Equal("the output on "+h.name, h.name, h.user("cat "+s.local+"/out"))
	}
	s.Manage("pbsgate servers remove c1 && pbsgate servers remove c2")
	s.Contains(s.Must("pbsgate status"), "head is the leader")
}
