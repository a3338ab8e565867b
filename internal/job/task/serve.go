// Package task runs the remote tasks of pbsdsh and mpirun: [Serve] on the node, [Run] for the caller, and frames
// between.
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
	request, err := frames.Receive()
	if err != nil || request.Kind != frame.Start || len(request.Command) == 0 {
		return
	}
	var theirs, ours [3]*os.File
	var pipeErrs [3]error
	theirs[0], ours[0], pipeErrs[0] = os.Pipe()
	ours[1], theirs[1], pipeErrs[1] = os.Pipe()
	ours[2], theirs[2], pipeErrs[2] = os.Pipe()
	var pid int
	var ended <-chan syscall.WaitStatus
	err = errors.Join(pipeErrs[:]...)
	if err == nil {
		// The owner's own shell looks the program up, so that root follows no path of the user's.
		pid, ended, err = start(append([]string{"/bin/sh", "-c", `exec "$@"`, "task"}, request.Command...),
			request.Environment, theirs)
	}
	for _, file := range theirs {
		_ = file.Close()
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		feedTask(frames, ours[0])
	}()
	exit := frame.Frame{Kind: frame.Exit, Status: exitNotRun}
	if err != nil {
		exit.Data = []byte(err.Error())
	} else {
		exit.Status = follow(frames, ended, ours, gone, func() {
			if !inKillDelay() {
				_ = syscall.Kill(-pid, syscall.SIGHUP)
			}
		})
	}
	_ = frames.Send(exit)
	go discard(ours[1])
	go discard(ours[2])
	// Closing with input unread would reset the connection, and could take the last frames with it.
	<-gone
}

// follow passes on the task's output, and returns its exit status as a shell would give it.
func follow(
	frames *frame.Conn, ended <-chan syscall.WaitStatus, ours [3]*os.File, gone <-chan struct{}, hangUp func(),
) int {
	exited := make(chan struct{})
	var draining sync.WaitGroup
	draining.Go(func() { frame.Drain(frames.Writer(frame.Stdout), ours[1], exited) })
	draining.Go(func() { frame.Drain(frames.Writer(frame.Stderr), ours[2], exited) })
	var status syscall.WaitStatus
	select {
	case status = <-ended:
	case <-gone:
		hangUp()
		status = <-ended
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
