package task

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/pbsgate/pbsgate/internal/base/frame"
)

// Command is a task to run, and where its streams lead. Stdin may be nil.
type Command struct {
	Argv, Environment []string
	Stdin             io.Reader
	Stdout, Stderr    io.Writer
}

// Run runs a task over a stream whose other end is [Serve], and returns its exit status.
func Run(stream io.ReadWriter, cmd Command) (int, error) {
	frames := frame.NewConn(stream)
	if err := frames.Send(frame.Frame{Kind: frame.Start, Command: cmd.Argv, Environment: cmd.Environment}); err != nil {
		return 0, err
	}
	go func() {
		// A failure to send shows when receiving.
		if cmd.Stdin != nil {
			_, _ = io.Copy(frames.Writer(frame.Stdin), cmd.Stdin)
		}
		_ = frames.Send(frame.Frame{Kind: frame.CloseStdin})
	}()
	var writeErr error
	for {
		f, err := frames.Receive()
		switch {
		case err != nil:
			return 0, fmt.Errorf("the connection to the task was lost: %w", err)
		case f.Kind == frame.Stdout:
			_, err = cmd.Stdout.Write(f.Data)
		case f.Kind == frame.Stderr:
			_, err = cmd.Stderr.Write(f.Data)
		case f.Kind == frame.Exit && len(f.Data) > 0:
			return 0, errors.New(string(f.Data))
		case f.Kind == frame.Exit:
			return f.Status, writeErr
		}
		writeErr = cmp.Or(writeErr, err)
	}
}
