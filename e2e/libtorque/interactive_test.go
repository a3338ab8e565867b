package libtorque

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/loopback"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/internal/testbed/recording"
)

// oldQsub is Torque's "qsub -I" while it waits.
type oldQsub struct {
	id       string
	listener *net.TCPListener
}

// waitForTerminal submits the recorded interactive job.
func (s *site) waitForTerminal() oldQsub {
	s.T.Helper()
	listener, err := onBehalfOf(s.User, func() (*net.TCPListener, error) { return loopback.Listen(0) })
	s.Check(err)
	s.T.Cleanup(func() { _ = listener.Close() })
	s.Check(listener.SetDeadline(time.Now().Add(patience)))
	sent, _ := s.exchanges("qsub-interactive")
	c := s.dial(s.User)
	c.send(strings.Replace(sent[0], encoded("52903"), encoded(fmt.Sprint(portOf(listener))), 1))
	id := c.receive().Text
	c.disconnect()
	return oldQsub{id, listener}
}

func (s *site) accept(q oldQsub, as testbed.Account) *client {
	s.T.Helper()
	return s.wrap(onBehalfOf(as, q.listener.Accept))
}

func (c *client) rest() string {
	c.T.Helper()
	text, err := io.ReadAll(c.Conn)
	c.Check(err)
	return string(text)
}

// interact plays qsub's side of the recorded session, with a window of its own and one more command.
func (s *site) interact(q oldQsub) {
	s.T.Helper()
	events, err := recording.Read("testdata/qsub-interactive.txt")
	s.Check(err)
	events = events[slices.IndexFunc(events, func(e recording.Event) bool { return e.Data == "terminal" })+1:]
	c := s.accept(q, s.User)
	greeting := make([]byte, len(events[0].Data))
	_, err = io.ReadFull(c.Conn, greeting)
	s.Check(err)
	s.Equal("the id", q.id, strings.TrimRight(string(greeting), "\x00"))
	c.send(events[1].Data + events[2].Data + strings.Replace(events[3].Data, "0,0,0,0", "7,9,0,0", 1))
	c.send("echo \"<$TERM $(stty size) $PBS_ENVIRONMENT>\"\nexit\n")
	s.Contains(c.rest(), "<xterm 7 9 PBS_INTERACTIVE>")
	s.AwaitExit(q.id, "0")
}

func TestTorquesInteractiveQsubNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		s := openSite(c)
		s.Qmgr("set queue batch started = false")
		waiting, deleted := s.waitForTerminal(), s.waitForTerminal()
		s.Restart()
		s.awaitOpen("")
		s.Must("qdel " + deleted.id)
		s.Equal("the word on a job that will not start", "C", s.accept(deleted, s.User).rest())
		s.Qmgr("set queue batch started = true")
		s.interact(waiting)

		if !s.Personal() {
			taken := s.waitForTerminal()
			s.Equal("what another user's port is sent", "", s.accept(taken, s.Other).rest())
			s.Await("C", taken.id)
		}
	})
}
