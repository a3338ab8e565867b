// Package task runs the remote tasks of pbsdsh and mpirun: [Serve] on the node, [Run] or [Detached] for the caller,
// and frames between.
package task

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/frame"
)

// exitNotRun is a shell's status for a command that it cannot run.
const exitNotRun = 127

// Starter starts a process in the job owner's home folder, as the leader of a new session.
type Starter func(argv, environment []string, stdio [3]*os.File) (pid int, ended <-chan syscall.WaitStatus, err error)

// Serve runs the one task that stream asks for. If the caller goes away, the task is hung up on, unless its job's kill
// delay has begun.
func Serve(stream io.ReadWriter, start Starter, inKillDelay func() bool) {
	frames := frame.NewConn(stream)
	if request, err := frames.Receive(); err == nil {
		serveAttached(frames, request, start, inKillDelay)
	}
}

func serveAttached(frames *frame.Conn, request frame.Frame, start Starter, inKillDelay func() bool) {
	if request.Kind != frame.Start || len(request.Command) == 0 {
		return
	}
	var process piped
	stdin, feeder, err := os.Pipe()
	if err == nil {
		process, err = startPiped(start, request, stdin)
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		feedTask(frames, feeder)
	}()
	exit := frame.Frame{Kind: frame.Exit, Status: exitNotRun}
	if err != nil {
		exit.Data = []byte(err.Error())
	} else {
		exit.Status = follow(frames, process, gone, inKillDelay)
		process.discardRest()
	}
	_ = frames.Send(exit)
	// Closing with input unread would reset the connection, and could take the last frames with it.
	<-gone
}

// piped is a process whose output can be read.
type piped struct {
	pid            int
	ended          <-chan syscall.WaitStatus
	stdout, stderr *os.File
}

// startPiped starts the command of a request, and closes stdin.
func startPiped(start Starter, request frame.Frame, stdin *os.File) (piped, error) {
	defer stdin.Close()
	stdout, theirStdout, stdoutErr := os.Pipe()
	defer theirStdout.Close()
	stderr, theirStderr, stderrErr := os.Pipe()
	defer theirStderr.Close()
	process, err := piped{stdout: stdout, stderr: stderr}, errors.Join(stdoutErr, stderrErr)
	if err == nil {
		// The owner's own shell looks the program up, so that root follows no path of the user's.
		argv := append([]string{"/bin/sh", "-c", `exec "$@"`, "task"}, request.Command...)
		process.pid, process.ended, err = start(argv, request.Environment, [3]*os.File{stdin, theirStdout, theirStderr})
	}
	if err != nil {
		_, _ = stdout.Close(), stderr.Close()
	}
	return process, err
}

func (p piped) discardRest() {
	go discard(p.stdout)
	go discard(p.stderr)
}

// follow passes on the task's output, and returns its exit status as a shell would give it.
func follow(frames *frame.Conn, process piped, gone <-chan struct{}, inKillDelay func() bool) int {
	exited := make(chan struct{})
	var draining sync.WaitGroup
	draining.Go(func() { frame.Drain(frames.Writer(frame.Stdout), process.stdout, exited) })
	draining.Go(func() { frame.Drain(frames.Writer(frame.Stderr), process.stderr, exited) })
	var status syscall.WaitStatus
	select {
	case status = <-process.ended:
	case <-gone:
		if !inKillDelay() {
			_ = syscall.Kill(-process.pid, syscall.SIGHUP)
		}
		status = <-process.ended
	}
	close(exited)
	draining.Wait()
	return ShellStatus(status)
}

// ShellStatus returns a process's exit status, or 128+N if signal N ended it.
func ShellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

func feedTask(frames *frame.Conn, stdin *os.File) {
	defer stdin.Close()
	for {
		f, err := frames.Receive()
		switch {
		case err != nil:
			return
		case f.Kind == frame.CloseStdin:
			_ = stdin.Close()
		case f.Kind == frame.Stdin:
			// A task need not read its input.
			_, _ = stdin.Write(f.Data)
		}
	}
}

// discard keeps a pipe open for whatever the task left in the background, which would die of SIGPIPE otherwise.
func discard(pipe *os.File) {
	defer pipe.Close()
	if pipe.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, pipe)
	}
}
