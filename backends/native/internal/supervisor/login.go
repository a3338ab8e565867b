package supervisor

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/procs"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
)

// adoptionTimeout bounds a login's wait for a supervisor that is stuck.
const adoptionTimeout = 10 * time.Second

// loginServers are the names of sshd's processes. They only carry a session's streams, and a signal that is meant for
// the job's programs would cut those.
var loginServers = []string{"sshd", "sshd-session"}

// adoption answers a [Greeting] with a login. Refusal is empty if the job has taken it.
type adoption struct {
	Refusal string `cbor:"1,keyasint"`
}

// Adopt makes a process, and all that it starts from now on, part of the user's newest running job in the spools. It
// needs no daemon.
func Adopt(spools []spool.Spool, uid uint32, pid int) error {
	var attempts []spool.Owned
	for _, s := range spools {
		attempts = append(attempts, s.OwnedBy(uid)...)
	}
	if len(attempts) == 0 {
		return errors.New("you have no job on this node")
	}
	slices.SortFunc(attempts, func(a, b spool.Owned) int { return b.Began.Compare(a.Began) })
	var failures []error
	for _, a := range attempts {
		err := offerLogin(a.RunDir, a.Key, pid)
		if err == nil {
			return nil
		}
		failures = append(failures, fmt.Errorf("job %d: %w", a.Key.Job, err))
	}
	return errors.Join(failures...)
}

func offerLogin(at spool.RunDir, k link.Key, pid int) error {
	conn, err := unixsock.Dial(at.Socket())
	if err != nil {
		return errors.New("its supervisor has gone")
	}
	defer conn.Close()
	var answer adoption
	err = errors.Join(conn.SetDeadline(time.Now().Add(adoptionTimeout)),
		codec.WriteSized(conn, Greeting{Key: k, Login: pid}))
	if err != nil || codec.ReadSized(conn, &answer) != nil {
		return errors.New("its supervisor does not answer")
	}
	if answer.Refusal != "" {
		return errors.New(answer.Refusal)
	}
	return nil
}

func (s *supervisor) serveLogin(conn net.Conn, pid int) {
	var answer adoption
	if err := s.adopt(pid); err != nil {
		answer.Refusal = err.Error()
	}
	// A helper that hears nothing refuses the login.
	_ = codec.WriteSized(conn, answer)
}

func (s *supervisor) adopt(pid int) error {
	s.mu.Lock()
	phase := s.report.Phase
	s.mu.Unlock()
	c := s.children
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
		return errors.New("it is ending")
	case phase == backends.Suspended:
		return errors.New("it is suspended")
	case phase != backends.Running:
		return errors.New("it has not started yet")
	case c.group == nil:
		return nil
	}
	return c.group.Adopt(pid)
}

// hasMembers reports whether the cgroup has a process. Those of a login are no descendants of the supervisor.
func (c *children) hasMembers() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.group.Members()) > 0
}

func isLoginServer(pid int) bool { return slices.Contains(loginServers, procs.Name(pid)) }
