package tm

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/loopback"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/terminal"
)

// stream is a task's output or error: the job's variable that names its file, and the request's that may name a port.
type stream struct{ fileVariable, portVariable string }

var (
	outputStream = stream{jobenv.StdoutVariable, "TM_STDOUT_PORT"}
	errorStream  = stream{jobenv.StderrVariable, "TM_STDERR_PORT"}
)

// acceptPoll is how often to look whether pbsdsh has taken a connection.
const acceptPoll = 10 * time.Millisecond

// openOutput returns where a task's stream goes: to the port of a "pbsdsh -o", or else to the job's own.
func openOutput(s stream, requested []string) (io.WriteCloser, error) {
	port, err := strconv.ParseUint(jobenv.Value(requested, s.portVariable), 10, 16)
	if err != nil {
		return openJobStream(s)
	}
	conn, err := net.DialTimeout("tcp4", fmt.Sprintf("127.0.0.1:%d", port), requestPatience)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.portVariable, err)
	}
	if err := awaitOwner(conn.(*net.TCPConn)); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", s.portVariable, err), conn.Close())
	}
	return conn, nil
}

// awaitOwner waits until the job's owner has accepted the connection. pbsdsh stops accepting at its last task's end,
// and another user may have its port after that.
func awaitOwner(conn *net.TCPConn) error {
	for giveUp := time.Now().Add(requestPatience); ; time.Sleep(acceptPoll) {
		uid, err := loopback.PeerUID(conn)
		switch {
		case errors.Is(err, loopback.ErrNoPeer) && time.Now().Before(giveUp):
		case err == nil && uid != uint32(os.Geteuid()):
			return errors.New("another user listens on that port")
		default:
			return err
		}
	}
}

// openJobStream opens the job's output or error, whatever the script has redirected. An interactive job has its
// terminal for both.
func openJobStream(s stream) (io.WriteCloser, error) {
	path := os.Getenv(s.fileVariable)
	if os.Getenv("PBS_ENVIRONMENT") == "PBS_INTERACTIVE" {
		path = terminal.Link()
	}
	// With O_NONBLOCK, a FIFO that has lost its reader fails to open. Writes still wait.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// jobStderr writes to the job's error stream without holding it open.
type jobStderr struct{}

func (jobStderr) Write(data []byte) (int, error) {
	stderr, err := openJobStream(errorStream)
	if err != nil {
		return 0, err
	}
	defer stderr.Close()
	return stderr.Write(data)
}
