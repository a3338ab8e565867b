package daemon

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Logger writes to stderr: JSON lines, or text on a terminal. It first follows a log that has been rotated, for the
// sake of supervisors, which get no signal and take a logger for each of their rare messages.
func Logger() zerolog.Logger {
	_ = reopenLog() // The old file is better than none.
	var out io.Writer = os.Stderr
	if term.IsTerminal(int(os.Stderr.Fd())) {
		out = zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.DateTime}
	}
	return zerolog.New(out).With().Timestamp().Logger()
}

// logPath is the name that stderr had at the start. It is empty unless stderr is a file with a name.
var logPath = nameOfStderr()

func nameOfStderr() string {
	var log unix.Stat_t
	if unix.Fstat(unix.Stderr, &log) != nil || log.Mode&unix.S_IFMT != unix.S_IFREG || log.Nlink == 0 {
		return ""
	}
	path, _ := os.Readlink("/proc/self/fd/2")
	return path
}

// reopenLog sends stderr, and stdout if that is the same file, to the name that the log had at the start.
// It leaves a terminal, a pipe or the journal alone.
func reopenLog() error {
	if logPath == "" {
		return nil
	}
	old, err := os.Stderr.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(logPath)
	if err == nil && os.SameFile(old, named) {
		return nil
	}
	file, err := os.OpenFile(logPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, old.Mode().Perm())
	if err != nil {
		return err
	}
	defer file.Close()
	stdout, err := os.Stdout.Stat()
	if err == nil && os.SameFile(old, stdout) {
		if err := unix.Dup3(int(file.Fd()), unix.Stdout, 0); err != nil {
			return err
		}
	}
	return unix.Dup3(int(file.Fd()), unix.Stderr, 0)
}

// CatchHangups reopens the log at each SIGHUP until ctx ends, and then tells the channel, which nobody needs to read.
func CatchHangups(ctx context.Context) <-chan struct{} {
	hangups, reload := make(chan os.Signal, 1), make(chan struct{}, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	log := Logger()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
			}
			if err := reopenLog(); err != nil {
				log.Error().Err(err).Msg("The log cannot be reopened, so it goes on in the old file.")
			} else if logPath != "" {
				log.Info().Msg("The log has been reopened.")
			}
			if len(reload) == 0 {
				reload <- struct{}{}
			}
		}
	}()
	return reload
}
