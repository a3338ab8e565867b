package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/base/signals"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/job/terminal"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	// redialPause is the time between tries to reach the server while an interactive job waits.
	redialPause = 500 * time.Millisecond
	// lastOutputWait is how long a session may go on after its job has ended. A node that is lost never closes it.
	lastOutputWait = 2 * time.Second
	// outcomeWait is how long the command waits to learn why a session was cut off.
	outcomeWait = 20 * time.Second
	// signalledStatus is what a shell adds to the number of a signal.
	signalledStatus = 128
	// exitSignalled is what a job's exit status adds to the number of a signal that was sent to it.
	exitSignalled = 256
)

// ending is the outcome of a job, which may be read once known is closed.
type ending struct {
	known   chan struct{}
	outcome *api.Outcome
}

func awaitEnding(ctx context.Context, id string) *ending {
	e := &ending{known: make(chan struct{})}
	go func() {
		outcome, err := client.FromEnvironment().Outcome(ctx, id)
		if err == nil {
			e.outcome = outcome
			close(e.known)
		}
	}()
	return e
}

// reason is empty for a job that ended by itself.
func (e *ending) reason() string {
	status := e.outcome.ExitStatus
	switch {
	case status == nil:
		return cmp.Or(e.outcome.Comment, "it was deleted")
	case *status < 0:
		return cmp.Or(e.outcome.Comment, fmt.Sprintf("its exit status is %d", *status))
	case *status > exitSignalled:
		name := signals.Name(syscall.Signal(*status - exitSignalled))
		return cmp.Or(e.outcome.Comment, "it was deleted with qdel, or sent SIG"+name)
	}
	return e.outcome.Comment
}

// ErrInterrupted is the end of a wait that the user has broken off. The job is left to the caller.
var ErrInterrupted = errors.New("interrupted")

// Session is how an interactive job's session has ended.
type Session struct {
	// Status is that of the job's shell or command.
	Status int
	// CutOff says why the session was ended from outside, or is nil.
	CutOff error
}

// Attach waits for an interactive job, calls onReady, and joins the job to the standard streams, through a terminal or
// else through pipes. It returns an error if the job never became ready.
func (c *Call) Attach(id string, withTerminal bool, onReady func()) (Session, error) {
	interrupted, stop := signal.NotifyContext(c.Ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	_ = c.Stdout.Flush() // A failed write is reported when the command ends.
	ready, end := make(chan net.Conn), awaitEnding(interrupted, id)
	go dialTerminal(interrupted, id, ready)
	select {
	case <-interrupted.Done():
		return Session{}, ErrInterrupted
	case <-end.known:
		return Session{}, fmt.Errorf("job %s ended before it was ready: %s", id, cmp.Or(end.reason(), "it was deleted"))
	case stream := <-ready:
		defer context.AfterFunc(interrupted, func() { _ = stream.Close() })()
		go func() {
			<-end.known
			time.Sleep(lastOutputWait)
			_ = stream.Close()
		}()
		onReady()
		_ = c.Stdout.Flush()
		var status int
		var err error
		if withTerminal {
			status, err = terminal.Attach(frame.NewConn(stream), os.Stdin, os.Stdout)
		} else {
			status, err = terminal.Pipe(frame.NewConn(stream), os.Stdin, os.Stdout, os.Stderr)
		}
		_ = stream.Close()
		if errors.Is(err, terminal.ErrCutOff) || status > signalledStatus {
			err = cmp.Or(c.whyEnded(interrupted, id, end), err)
		}
		return Session{status, err}, nil
	}
}

// whyEnded returns what the server knows of a job whose session may have been ended from outside, or nil.
func (c *Call) whyEnded(ctx context.Context, id string, end *ending) error {
	c.Client.Patience = 0
	for deadline := time.Now().Add(outcomeWait); time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return nil
		case <-end.known:
			if end.reason() == "" {
				return nil
			}
			return fmt.Errorf("job %s ended: %s", id, end.reason())
		case <-time.After(lastOutputWait):
		}
		// A job stays open for as long as its node is silent, and its comment says so.
		list, err := c.Client.Jobs(ctx, api.JobQuery{ID: id, Running: true, Attributes: []string{pbs.AttrComment}})
		if err == nil && len(list.Jobs) > 0 && list.Jobs[0].Attributes.Get(pbs.AttrComment) != "" {
			return fmt.Errorf("the connection to job %s was lost: %s", id, list.Jobs[0].Attributes.Get(pbs.AttrComment))
		}
	}
	return nil
}

// dialTerminal sends a stream on which the job has said that it is ready. It outlasts a restart of the server.
func dialTerminal(ctx context.Context, id string, ready chan<- net.Conn) {
	server := client.FromEnvironment()
	for ctx.Err() == nil {
		stream, err := server.OpenStream(ctx, api.JobPath(id, "terminal"), api.Terminal{Side: api.UserSide})
		if err == nil {
			// The job sends nothing more until it has the window's size, so no frame is left in this reader.
			f, err := frame.NewConn(stream).Receive()
			if err == nil && f.Kind == frame.Ready {
				ready <- stream
				return
			}
			_ = stream.Close()
		}
		time.Sleep(redialPause)
	}
}
