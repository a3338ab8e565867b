package task

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/frame"
)

const (
	// startPatience is how long a task's start waits for a server or a node's daemon that is away.
	startPatience = time.Minute
	// The pause before a new stream doubles from the first of these to the second.
	shortestPause, longestPause = 50 * time.Millisecond, 2 * time.Second
)

// Detached is a task that goes on when its stream breaks, and that can be signalled. It has no input. The other end is
// [Kept].
type Detached struct {
	Command
	// Open returns a new stream to the task's host. If Reopens is set, it leads to where the last one did.
	Open    func() (io.ReadWriteCloser, error)
	Reopens bool
	// Started is called once the task's process exists.
	Started func()

	// These belong to Run. received is the number of the last frame that has been passed on.
	hasStarted bool
	received   int

	// mu guards all below. signals has all that were asked for, and node is nil between streams.
	mu      sync.Mutex
	signals []syscall.Signal
	node    *frame.Conn
}

// Run runs the task, and returns its exit code, or 256+N if signal N ended it.
func (d *Detached) Run() (int, error) {
	name, giveUp := rand.Uint64(), time.Now().Add(startPatience)
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		status, err := d.follow(name)
		if !errors.Is(err, frame.ErrLost) || !d.Reopens || (!d.hasStarted && time.Now().After(giveUp)) {
			return status, err
		}
		time.Sleep(pause)
	}
}

// Signal sends a signal to the task's process group, now or as soon as it can be reached.
func (d *Detached) Signal(sig syscall.Signal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.signals = append(d.signals, sig)
	d.sendSignalsAfter(len(d.signals) - 1)
}

// sendSignalsAfter needs the lock.
func (d *Detached) sendSignalsAfter(sent int) {
	for i := sent; d.node != nil && i < len(d.signals); i++ {
		// The next stream says which have arrived.
		_ = d.node.Send(frame.Frame{Kind: frame.Signal, Number: i + 1, Status: int(d.signals[i])})
	}
}

func (d *Detached) reach(node *frame.Conn, signalsSent int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.node = node
	d.sendSignalsAfter(signalsSent)
}

// follow runs one stream.
func (d *Detached) follow(name uint64) (int, error) {
	stream, err := d.Open()
	if err != nil {
		return 0, fmt.Errorf("%w: %w", frame.ErrLost, err)
	}
	defer release(stream)
	defer d.reach(nil, 0)
	node := frame.NewConn(stream)
	request := frame.Frame{Kind: frame.Keep, Task: name}
	if !d.hasStarted {
		request.Command, request.Environment = d.Argv, d.Environment
	}
	// A failure to send shows when receiving.
	_ = node.Send(request)
	for {
		f, err := node.Receive()
		switch {
		case err != nil:
			return 0, fmt.Errorf("%w: %w", frame.ErrLost, err)
		case f.Kind == frame.Ready:
			d.reach(node, f.Number)
			d.noteStart()
			continue
		case f.Kind == frame.Exit && len(f.Data) > 0:
			return 0, errors.New(string(f.Data))
		}
		d.passOn(f)
		_ = node.Send(frame.Frame{Kind: frame.Taken, Number: f.Number})
		if f.Kind == frame.Exit {
			return f.Status, nil
		}
	}
}

func (d *Detached) noteStart() {
	if !d.hasStarted {
		d.hasStarted = true
		d.Started()
	}
}

// passOn drops what cannot be written, so that the task does not block.
func (d *Detached) passOn(f frame.Frame) {
	switch {
	case f.Number <= d.received:
		return
	case f.Kind == frame.Stdout:
		_, _ = d.Stdout.Write(f.Data)
	case f.Kind == frame.Stderr:
		_, _ = d.Stderr.Write(f.Data)
	}
	d.received = f.Number
}

// release closes a stream. Reading it to its end collects a step's srun, which may stay for a while.
func release(stream io.ReadWriteCloser) {
	_ = stream.Close()
	go io.Copy(io.Discard, stream) //nolint:errcheck // The task's outcome is known.
}
