package terminal

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

// Pipe is [Attach] for a job that is to have pipes in place of a terminal, which pass any bytes on as they are.
func Pipe(frames *frame.Conn, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
	// A failure to send shows when receiving.
	_ = frames.Send(frame.Frame{Kind: frame.Start})
	go func() {
		_, _ = io.Copy(frames.Writer(frame.Stdin), stdin)
		_ = frames.Send(frame.Frame{Kind: frame.CloseStdin})
	}()
	return follow(frames, stdout, stderr)
}

// servePipes is the job's side of [Pipe].
func servePipes(frames *frame.Conn, cmd *exec.Cmd) (int, error) {
	input, inputErr := cmd.StdinPipe()
	stdout, theirStdout, stdoutErr := os.Pipe()
	stderr, theirStderr, stderrErr := os.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = theirStdout, theirStderr, &syscall.SysProcAttr{Setsid: true}
	err := errors.Join(inputErr, stdoutErr, stderrErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, errors.Join(err, frames.Send(frame.Frame{Kind: frame.Exit, Data: []byte(err.Error())}))
	}
	_, _ = theirStdout.Close(), theirStderr.Close()
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		relayPipe(frames, input)
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGHUP)
	}()
	exited := make(chan struct{})
	var output sync.WaitGroup
	output.Go(func() { frame.Drain(frames.Writer(frame.Stdout), stdout, exited) })
	output.Go(func() { frame.Drain(frames.Writer(frame.Stderr), stderr, exited) })
	_ = cmd.Wait()
	close(exited)
	output.Wait()
	status := task.ShellStatus(cmd.ProcessState.Sys().(syscall.WaitStatus))
	_ = frames.Send(frame.Frame{Kind: frame.Exit, Status: status})
	<-gone
	return status, nil
}

// relayPipe returns when the user has gone.
func relayPipe(frames *frame.Conn, input io.WriteCloser) {
	for {
		f, err := frames.Receive()
		switch {
		case err != nil:
			return
		case f.Kind == frame.Stdin:
			_, _ = input.Write(f.Data) // The program need not read it.
		case f.Kind == frame.CloseStdin:
			_ = input.Close()
		}
	}
}
