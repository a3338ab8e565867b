package task

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/frame"
)

// Kept holds the tasks of one job on one node that outlive their streams. Such a task's output waits, a frame at a
// time, until its caller says that it has arrived. So a stream may break at any point, and the next goes on from there.
// The other end is [Detached]. The zero value is ready for use.
type Kept struct {
	mu    sync.Mutex
	tasks map[uint64]*keptTask
}

type keptTask struct {
	pid int
	// exited is closed when the process has ended, and taken tells that the offered frame has arrived.
	exited, taken chan struct{}

	// mu guards all below.
	mu     sync.Mutex
	caller *frame.Conn
	// offered is the last frame of output or the exit, which has arrived unless it is pending.
	offered frame.Frame
	pending bool
	// signals counts those that have been sent to the task.
	signals int
}

// Serve is [Serve] for a stream that may also ask for a task to be kept.
func (k *Kept) Serve(stream io.ReadWriter, start Starter, inKillDelay func() bool) {
	frames := frame.NewConn(stream)
	switch request, err := frames.Receive(); {
	case err != nil:
	case request.Kind == frame.Keep:
		k.serve(frames, request, start)
	default:
		serveAttached(frames, request, start, inKillDelay)
	}
}

// serve attaches a stream to the task that it asks for, until the stream ends.
func (k *Kept) serve(frames *frame.Conn, request frame.Frame, start Starter) {
	t, err := k.find(request, start)
	if err != nil {
		_ = frames.Send(frame.Frame{Kind: frame.Exit, Data: []byte(err.Error())})
		// The caller closes first, or the frame might be lost.
		_, _ = frames.Receive()
		return
	}
	t.attach(frames)
	for {
		f, err := frames.Receive()
		switch {
		case err != nil:
			return
		case f.Kind == frame.Taken:
			t.confirm(f.Number)
		case f.Kind == frame.Signal:
			t.signal(f.Number, syscall.Signal(f.Status))
		}
	}
}

// find starts the task unless it runs already. A caller that has seen it start names no command, so it runs once.
func (k *Kept) find(request frame.Frame, start Starter) (*keptTask, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t := k.tasks[request.Task]; t != nil {
		return t, nil
	}
	if len(request.Command) == 0 {
		return nil, errors.New("its node no longer has the task")
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	process, err := startPiped(start, request, null)
	if err != nil {
		return nil, err
	}
	t := &keptTask{pid: process.pid, exited: make(chan struct{}), taken: make(chan struct{}, 1)}
	if k.tasks == nil {
		k.tasks = map[uint64]*keptTask{}
	}
	k.tasks[request.Task] = t
	go func() {
		t.report(process)
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.tasks, request.Task)
	}()
	return t, nil
}

// report returns when the caller has all of the task's output, and its exit status.
func (t *keptTask) report(process piped) {
	var turn sync.Mutex
	offering := func(kind frame.Kind) writerFunc {
		return func(data []byte) (int, error) {
			turn.Lock()
			defer turn.Unlock()
			t.offer(frame.Frame{Kind: kind, Data: data})
			return len(data), nil
		}
	}
	var draining sync.WaitGroup
	draining.Go(func() { frame.Drain(offering(frame.Stdout), process.stdout, t.exited) })
	draining.Go(func() { frame.Drain(offering(frame.Stderr), process.stderr, t.exited) })
	status := <-process.ended
	close(t.exited)
	draining.Wait()
	process.discardRest()
	exit := frame.Frame{Kind: frame.Exit, Status: status.ExitStatus()}
	if status.Signaled() {
		exit.Status = backends.ExitSignalled + int(status.Signal())
	}
	t.offer(exit)
}

// offer returns when the frame has arrived.
func (t *keptTask) offer(f frame.Frame) {
	t.mu.Lock()
	f.Number = t.offered.Number + 1
	t.offered, t.pending = f, true
	if t.caller != nil {
		_ = t.caller.Send(f) // The next stream gets it again.
	}
	t.mu.Unlock()
	<-t.taken
}

func (t *keptTask) attach(caller *frame.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.caller = caller
	if caller.Send(frame.Frame{Kind: frame.Ready, Number: t.signals}) == nil && t.pending {
		_ = caller.Send(t.offered) // As in offer.
	}
}

func (t *keptTask) confirm(number int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pending && t.offered.Number == number {
		t.pending = false
		t.taken <- struct{}{}
	}
}

func (t *keptTask) signal(number int, sig syscall.Signal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if number <= t.signals {
		return
	}
	t.signals = number
	select {
	case <-t.exited:
	default:
		_ = syscall.Kill(-t.pid, sig) // It may have ended this moment.
	}
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(data []byte) (int, error) { return write(data) }
