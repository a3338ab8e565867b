package supervisor

import (
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/pbsgate/pbsgate/internal/base/loopback"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/tm"
)

// tmPort is where a job reaches TM. Most jobs never do, so the process that serves it starts with the first connection.
// The zero value is a job without a port.
type tmPort struct {
	listener *net.TCPListener
	waiting  sync.WaitGroup
	// lifeline is the process's input, if it has been started. It may be read once waiting is done.
	lifeline *os.File
}

// openTMPort returns the variable that names the port. A job is better run without one than not at all.
func (s *supervisor) openTMPort() []string {
	if !jobenv.MayHaveTM(s.spec) {
		return nil
	}
	listener, err := loopback.Listen(0)
	if err != nil {
		s.warning().Err(err).Msg("The job gets no port for TM.")
		return nil
	}
	s.tmPort.listener = listener
	return []string{fmt.Sprintf("%s=%d", jobenv.TMPortVariable, listener.Addr().(*net.TCPAddr).Port)}
}

// serveTMPort needs the job's streams.
func (s *supervisor) serveTMPort() {
	port := &s.tmPort
	if port.listener == nil {
		return
	}
	complain := func(err error) { s.warning().Err(err).Msg("The job cannot use TM.") }
	port.waiting.Go(func() {
		first, err := tm.AcceptOwner(port.listener, s.User.UID, complain)
		if err != nil {
			return
		}
		defer first.Close()
		defer port.listener.Close()
		if err := s.startTM(first); err != nil {
			complain(err)
		}
	})
}

func (s *supervisor) startTM(first *net.TCPConn) error {
	listener, err := s.tmPort.listener.File()
	if err != nil {
		return err
	}
	defer listener.Close()
	conn, err := first.File()
	if err != nil {
		return err
	}
	defer conn.Close()
	input, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer input.Close()
	s.tmPort.lifeline = lifeline
	_, err = s.children.start(command{
		argv: []string{s.Program, tm.Command, tm.Inherit, s.RunDir.File(jobenv.EnvironmentFile), s.spec.Asked},
		dir:  "/", environment: []string{jobenv.CookieVariable + "=" + jobenv.Cookie(s.spec)},
		stdio: s.stdio(input), moreFiles: []*os.File{listener, conn}, task: true,
	})
	return err
}

// close lets the process end once its tasks have. It is safe to repeat.
func (p *tmPort) close() {
	if p.listener != nil {
		_ = p.listener.Close()
		p.waiting.Wait()
		_ = p.lifeline.Close()
	}
}
