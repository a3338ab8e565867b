package task

import (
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
	return frames.Follow(cmd.Stdout, cmd.Stderr)
}
