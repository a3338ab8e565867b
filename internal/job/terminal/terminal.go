// Package terminal joins a user's terminal to an interactive job. Both sides dial the server, on either backend.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// ErrCutOff is the end of a session whose shell was not seen to end.
var ErrCutOff = errors.New("the job was ended, or the connection to it was lost")

// ServeJob is an interactive job's first process. It runs a login shell, or a command line in one, on a new
// terminal, and returns the shell's exit status. If the user goes away, the shell is hung up on. With no shell named,
// sh runs the command line and reads no profile.
func ServeJob(ctx context.Context, shell, commandLine string) (int, error) {
	path := api.JobPath(os.Getenv("PBS_JOBID"), "terminal")
	stream, err := client.FromEnvironment().OpenStream(ctx, path, api.Terminal{Side: api.JobSide})
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	frames := frame.NewConn(stream)
	if err := frames.Send(frame.Frame{Kind: frame.Ready}); err != nil {
		return 0, err
	}
	size, err := frames.Receive()
	if err != nil {
		return 0, fmt.Errorf("qsub has gone: %w", err)
	}
	cmd := shellCommand(shell, commandLine)
	cmd.Env = append(os.Environ(), size.Environment...)
	if size.Kind == frame.Start {
		return servePipes(frames, cmd)
	}
	master, err := startOnTerminal(cmd, size)
	if err != nil {
		return 0, errors.Join(err, frames.Send(frame.Frame{Kind: frame.Exit, Data: []byte(err.Error())}))
	}
	var input sync.WaitGroup
	input.Go(func() { relayInput(frames, master) })
	defer input.Wait()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	frame.Drain(frames.Writer(frame.Stdout), master, exited)
	<-exited
	status := task.ShellStatus(cmd.ProcessState.Sys().(syscall.WaitStatus))
	_ = frames.Send(frame.Frame{Kind: frame.Exit, Status: status})
	return status, nil
}

// Link returns the path at which the processes of the calling interactive job find its terminal.
func Link() string { return filepath.Join(os.Getenv("TMPDIR"), ".terminal") }

func shellCommand(shell, commandLine string) *exec.Cmd {
	if shell == "" {
		return exec.Command("/bin/sh", "-c", commandLine)
	}
	cmd := exec.Command(shell)
	switch {
	case commandLine == "":
		cmd.Args[0] = "-" + filepath.Base(shell)
	case strings.HasSuffix(shell, "csh"):
		// It takes -l only on its own.
		cmd.Args = append(cmd.Args, "-c", commandLine)
	default:
		cmd.Args = append(cmd.Args, "-l", "-c", commandLine)
	}
	return cmd
}

// startOnTerminal returns a master that can be given deadlines and closed under a reader, which pty's cannot.
func startOnTerminal(cmd *exec.Cmd, size frame.Frame) (*os.File, error) {
	blocking, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: size.Rows, Cols: size.Columns})
	if err != nil {
		return nil, err
	}
	defer blocking.Close()
	if number, err := unix.IoctlGetUint32(int(blocking.Fd()), unix.TIOCGPTN); err == nil {
		// Only the tasks of TM need it, and they fail without.
		_ = os.Symlink(fmt.Sprintf("/dev/pts/%d", number), Link())
	}
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "terminal"), nil
}

// relayInput ends by closing the terminal, on which the kernel sends the shell SIGHUP.
func relayInput(frames *frame.Conn, master *os.File) {
	defer master.Close()
	for {
		f, err := frames.Receive()
		switch {
		case err != nil:
			return
		case f.Kind == frame.Stdin:
			_, _ = master.Write(f.Data)
		case f.Kind == frame.Resize:
			if raw, err := master.SyscallConn(); err == nil {
				_ = raw.Control(func(fd uintptr) {
					_ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: f.Rows, Col: f.Columns})
				})
			}
		}
	}
}

// Attach is the user's side, from when the job is ready until its shell has ended. It returns the shell's status.
func Attach(frames *frame.Conn, keyboard *os.File, screen io.Writer) (int, error) {
	fd := int(keyboard.Fd())
	saved, err := term.MakeRaw(fd)
	if err != nil {
		return 0, err
	}
	defer term.Restore(fd, saved) //nolint:errcheck // The terminal may be gone.
	// A failure to send shows when receiving.
	sendSize := func() {
		columns, rows, _ := term.GetSize(fd)
		_ = frames.Send(frame.Frame{Kind: frame.Resize, Rows: uint16(rows), Columns: uint16(columns)})
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	sendSize()
	go func() {
		for range resized {
			sendSize()
		}
	}()
	go io.Copy(frames.Writer(frame.Stdin), keyboard) //nolint:errcheck // As above.
	return follow(frames, screen, screen)
}

func follow(frames *frame.Conn, stdout, stderr io.Writer) (int, error) {
	status, err := frames.Follow(stdout, stderr)
	if errors.Is(err, frame.ErrLost) {
		return 0, ErrCutOff
	}
	return status, err
}
