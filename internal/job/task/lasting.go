package task

import (
	"context"
	"io"
	"math/rand/v2"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	// greetings is how often in a row a node may fail to answer, which can also be the fault of a server on its way out.
	greetings = 3
	// reopenPause lies between two tries to reach the node again.
	reopenPause = 200 * time.Millisecond
)

// lasting is the caller's end of a stream whose other end is in a node's daemon.
type lasting struct {
	*frame.Lasting
	name uint64
	open func() (io.ReadWriteCloser, error)
	stop context.CancelFunc
}

// carriage is a connection on which the node has answered.
type carriage struct {
	io.Closer
	carrier      *frame.Carrier
	frames       *frame.Conn
	arrivedThere int
}

// OpenLasting is [Open] for a stream that outlasts a restart of the server, or a change of leader.
func OpenLasting(ctx context.Context, host string, stderr io.Writer) (io.ReadWriteCloser, error) {
	if OnSlurm() {
		// Its tasks do not pass through the server.
		return Open(ctx, host, stderr)
	}
	following, stop := context.WithCancel(ctx)
	l := &lasting{Lasting: frame.NewLasting(), name: rand.Uint64(), stop: stop}
	l.open = func() (io.ReadWriteCloser, error) { return Open(following, host, stderr) }
	first, err := l.reach(frame.Start)
	if first == nil {
		stop()
		if err != nil {
			return nil, err
		}
		// The node's daemon is of an older release.
		return Open(ctx, host, stderr)
	}
	go l.follow(following, first)
	return l, nil
}

// reach asks the node to Start the stream, or to Keep it going. It returns nil and no error if the node will not.
func (l *lasting) reach(kind frame.Kind) (*carriage, error) {
	for range greetings {
		conn, err := l.open()
		if err != nil {
			return nil, err
		}
		carrier, frames := l.NextCarrier(), frame.NewConn(conn)
		// A failure to send shows when receiving.
		_, _ = conn.Write([]byte{frame.LastingMark})
		_ = frames.Send(frame.Frame{Kind: kind, Task: l.name, Number: carrier.Arrived})
		if answer, err := frames.Receive(); err == nil && answer.Kind == frame.Ready {
			return &carriage{conn, carrier, frames, answer.Number}, nil
		}
		_ = conn.Close()
	}
	return nil, nil
}

// follow waits for a server as long as the job does. Any other failure ends the stream.
func (l *lasting) follow(ctx context.Context, c *carriage) {
	defer l.End()
	for c != nil {
		conn := c.Closer
		spare := context.AfterFunc(ctx, func() { _ = conn.Close() })
		c.carrier.Carry(c.frames, c.arrivedThere)
		spare()
		_ = conn.Close()
		if !c.carrier.IsLatest() {
			return
		}
		var err error
		for waits := true; waits; waits = err != nil && pbs.AsError(err).Code == pbs.NoServer {
			if !daemon.Pause(ctx, reopenPause) {
				return
			}
			c, err = l.reach(frame.Keep)
		}
	}
}

// Close hangs up.
func (l *lasting) Close() error {
	l.stop()
	l.End()
	return nil
}
