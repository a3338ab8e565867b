package shims

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/frame"
	"github.com/pbsgate/pbsgate/internal/terminal"
)

// redialPause is the time between tries to reach the server while an interactive job waits.
const redialPause = 500 * time.Millisecond

// attach waits for an interactive job and joins it to the terminal. Like Torque's qsub, it exits 0 whatever the shell returned.
func (c *call) attach(id string) int {
	say := func(format string) {
		c.printf(format, id)
		_ = c.stdout.Flush()
	}
	interrupted, stop := signal.NotifyContext(c.ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	say("qsub: waiting for job %s to start\n")
	ready, ended := make(chan *api.Stream), make(chan string, 1)
	go dialTerminal(interrupted, id, ready)
	go func() {
		if outcome, err := api.FromEnvironment().Outcome(interrupted, id); err == nil {
			ended <- cmp.Or(outcome.Comment, "it was deleted")
		}
	}()
	select {
	case <-interrupted.Done():
		say("\nqsub: deleting job %s\n")
		return cmp.Or(c.act(api.Delete, &api.Action{Jobs: []string{id}}), statusFailed)
	case reason := <-ended:
		c.errorf("job %s ended before it was ready: %s", id, reason)
		return statusFailed
	case stream := <-ready:
		defer context.AfterFunc(interrupted, func() { _ = stream.Close() })()
		say("qsub: job %s ready\n\n")
		err := terminal.Attach(frame.NewConn(stream), os.Stdin, os.Stdout)
		_ = stream.Close()
		if err != nil {
			c.errorf("%v", err)
		}
		say("\nqsub: job %s completed\n")
		return 0
	}
}

// dialTerminal sends a stream on which the job has said that it is ready. It outlasts a restart of the server.
func dialTerminal(ctx context.Context, id string, ready chan<- *api.Stream) {
	for client := api.FromEnvironment(); ctx.Err() == nil; time.Sleep(redialPause) {
		stream, err := client.OpenStream(ctx, api.JobPath(id, "terminal"), api.Terminal{Side: api.UserSide})
		if err != nil {
			continue
		}
		// The job sends nothing more until it has the window's size, so no frame is left in this reader.
		if f, err := frame.NewConn(stream).Receive(); err == nil && f.Kind == frame.Ready {
			ready <- stream
			return
		}
		_ = stream.Close()
	}
}
