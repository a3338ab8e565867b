package tm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/loopback"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

// Command is the subcommand that calls [Main]. Its arguments are [Inherit] or [Listen], the path of the job's
// environment file, and the job's resources as a list for -l.
const Command = "job-tm"

// The ways in which [Main] gets its port.
const (
	// Inherit is for a native supervisor, which listens until the job first connects. It passes the listener and that
	// connection as the descriptors 3 and 4. When the input ends, the process exits as soon as it has nothing to do.
	Inherit = "inherit"
	// Listen is for the Slurm wrapper. The process prints its port, and stays until it is killed or its parent ends.
	Listen = "listen"
)

// Main serves the TM clients of one job.
func Main(ctx context.Context, way, environmentFile, resources string) error {
	// A job's signals are not for this process, which has to pass on what its tasks say until they end.
	signal.Notify(make(chan os.Signal, 1))
	task.NameProcess(task.ManagerName)
	s := &server{busy: newActivity()}
	s.job = sync.OnceValues(func() (*job, error) { return loadJob(ctx, environmentFile, resources, s.busy) })
	if way == Listen {
		return s.listen()
	}
	listener, first, err := inherited()
	if err != nil {
		return err
	}
	go s.accept(listener, first)
	_, err = io.Copy(io.Discard, os.Stdin)
	s.busy.awaitIdle()
	return err
}

func (s *server) listen() error {
	// The signal at the parent's end belongs to the thread that asks for it.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	listener, err := loopback.Listen(0)
	if err != nil {
		return err
	}
	if _, err := fmt.Println(listener.Addr().(*net.TCPAddr).Port); err != nil {
		return err
	}
	s.accept(listener, nil)
	return nil
}

func inherited() (*net.TCPListener, *net.TCPConn, error) {
	const listenerFD, connectionFD = 3, 4
	listenerFile, connectionFile := os.NewFile(listenerFD, "listener"), os.NewFile(connectionFD, "connection")
	listener, listenerErr := net.FileListener(listenerFile)
	conn, connErr := net.FileConn(connectionFile)
	if err := errors.Join(listenerErr, connErr, listenerFile.Close(), connectionFile.Close()); err != nil {
		return nil, nil, err
	}
	return listener.(*net.TCPListener), conn.(*net.TCPConn), nil
}
