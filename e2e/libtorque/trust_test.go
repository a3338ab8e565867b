package libtorque

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// whileStopped does something while a daemon cannot run.
func (s *site) whileStopped(pid int, do func()) {
	s.T.Helper()
	s.Check(syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { s.Check(syscall.Kill(pid, syscall.SIGCONT)) }()
	testbed.Eventually(s.T, "the daemon to stop", func() bool { return testbed.ProcessStatus(pid, "State")[0] == 'T' })
	do()
}

func TestOnlyTheKernelSaysWhoCalls(t *testing.T) {
	s := openSite(testbed.StartParallel(t, testbed.Options{}))
	setComment := []any{2, 0, "", list{"comment=mine"}, 0}

	// The kernel reports a socket that has been closed as root's, while its request can still be read.
	s.whileStopped(s.PID(s.State.PIDFile()), func() {
		gone := s.dial(s.User)
		gone.send(request(batch.Manager, setComment...))
		s.Check(gone.Close())
	})
	s.AwaitText(s.State.ServerLog(), "the kernel does not say whose it is")
	s.Equal("the comment", "", s.dial(s.User).must(batch.StatusServer, "", list{}, 0).Attributes[0]["comment"])

	if s.Personal() {
		return
	}
	// Every request here claims to be root's.
	c := s.dial(s.User)
	c.must(batch.AuthenticateUser, 1023, 0)
	c.must(batch.MungeUser, 1023, "MUNGE:credential", 0)
	s.Equal("a user's qmgr", pbs.Unauthorized, c.ask(batch.Manager, setComment...).Code)
	s.Equal("a user's qterm", pbs.Unauthorized, c.ask(batch.Shutdown, 0, 0).Code)
	s.Equal("a job for another", pbs.BadUser, c.ask(batch.QueueJob2, "", "", list{"proxy_user=" + s.Other.Name}, 0).Code)
	s.Equal("a job of root's", pbs.BadUser, s.dial(s.Manager).ask(batch.QueueJob2, "", "", list{}, 0).Code)
	id := c.submit("true\n", "Hold_Types=u", "Variable_List=SECRET=1,PBS_O_HOME=\x1b[2J")
	s.Equal("the owner", s.User.Name+"@head", s.Attr(id, "Job_Owner"))

	other := s.dial(s.Other)
	seen := other.status(id).Attributes[0]["Variable_List"]
	if strings.Contains(seen, "SECRET") || strings.Contains(seen, "\x1b") {
		t.Errorf("another user is shown %q", seen)
	}
	s.Qmgr("set server query_other_jobs = false")
	s.Equal("another's job", pbs.Unauthorized, other.status(id).Code)
	s.Equal("the jobs that another sees", []string(nil), other.status("").Names)
	s.Qmgr("set server operators = " + s.Other.Name + "@head")
	other.must(batch.DeleteJob, 1, 2, id, list{}, 0)
}

func TestBadInputIsRefusedAndHarmsNobody(t *testing.T) {
	s := openSite(testbed.StartParallel(t, testbed.Options{}))
	if !s.Personal() {
		// Requests that never end use up their user's turns, and nobody else's.
		for range 40 {
			s.dial(s.Other).send("+2+22+19+4root+5")
		}
	}
	for _, tt := range []struct {
		name, bytes string
		want        pbs.Code
	}{
		{"another protocol", "GET / HTTP/1.1\r\n\r\n", pbs.InvalidRequest},
		{"a request between daemons", request(54, "0.head", 0), pbs.UnknownRequest},
		{"a name that is too long", "+2+22+19210+2000000000", pbs.InvalidRequest},
		{"too many attributes", request(batch.QueueJob2, "", "", 2_000_000_000), pbs.InvalidRequest},
		{"a negative length", request(batch.LocateJob, -5), pbs.InvalidRequest},
		{"a chunk that is too long", request(batch.JobScript2, 0, 0, 1, "", batch.ChunkBytes+1), pbs.InvalidRequest},
		{"a value that is too long", request(batch.QueueJob2, "", "", 1, 0, "a", 0, 1<<30), pbs.InvalidRequest},
	} {
		c := s.dial(s.User)
		c.send(tt.bytes)
		s.Equal(tt.name, tt.want, c.receive().Code)
		s.Check(c.Close())
	}

	// Large requests take turns with the user's budget, and give it back.
	c := s.dial(s.User)
	for range 3 {
		c.submit("true\n", "Hold_Types=u", "Variable_List=A="+strings.Repeat("x", 100_000)+",B="+strings.Repeat("x", 100_000))
	}
	tooMuch := c.ask(batch.QueueJob2, "", "", list{"Variable_List=A=" + strings.Repeat("x", pbs.MaxEnvironmentBytes)}, 0)
	s.Contains(tooMuch.Text, "the variables and arguments may have at most")
	s.Equal("neither a job nor a queue", pbs.InvalidRequest, c.status("!").Code)
	s.Equal("a chunk for no job", pbs.InvalidRequest, c.ask(batch.JobScript2, 0, 0, 1, "0.head", "\n", 0).Code)

	s.Contains(c.ask(batch.SelectJobs, slices.Repeat(list{"Priority=0"}, 101), 0).Text, "at most 100 conditions")

	// Torque 2.5 has the version 1.
	c.send("+2+1" + request(batch.StatusServer, "", list{}, 0)[len("+2+2"):])
	s.Equal("the reply's version", 1, c.receive().Version)
}
