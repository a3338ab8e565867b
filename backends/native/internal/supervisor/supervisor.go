// Package supervisor is the process that runs one attempt on one node. It has a session of its own and needs neither
// daemon: it enforces the limits, kills what the job leaves behind, delivers the output and writes the result to the
// spool. It keeps the daemon's privilege so that the job cannot stop it, and does all work in the user's paths as the user.
package supervisor

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/account"
	"github.com/pbsgate/pbsgate/internal/codec"
	"github.com/pbsgate/pbsgate/internal/daemon"
	"github.com/pbsgate/pbsgate/internal/gpus"
	"github.com/pbsgate/pbsgate/internal/jobenv"
	"github.com/pbsgate/pbsgate/internal/task"
)

const (
	// listenerFD is the descriptor on which the daemon passes the control socket.
	listenerFD = 3
	jobUmask   = 0o077
	// reportTimeout bounds the wait for a daemon that has stopped reading.
	reportTimeout = 5 * time.Second
)

// Brief is what the daemon writes to a supervisor's standard input.
type Brief struct {
	Start link.Start
	User  account.User
	Host  string
	Spool spool.Spool
	// Cgroup is the one to make for the job, or nil.
	Cgroup          *cgroup.Group
	PrologueTimeout time.Duration
	GPUs            gpus.Devices

	Program, Shims, Language, Home string
	OffPath, Joined                bool
}

// Purpose is the first byte on a connection to a supervisor.
type Purpose byte

// The purposes. On a watch, reports come out and orders go in. A task speaks in frames.
const (
	Watch Purpose = 'w'
	Task  Purpose = 't'
)

type supervisor struct {
	Brief
	spec     *backends.Spec
	folder   spool.Folder
	children *children
	orders   chan link.Order
	log      zerolog.Logger
	// prepared is closed once tasks have their cgroup and temporary folder.
	prepared chan struct{}
	// abandoned is set by the first order to abandon the job, which also goes to abandonment.
	abandoned   atomic.Bool
	abandonment chan link.Order

	// These belong to the main goroutine.
	plan           *jobenv.Plan
	environment    []string
	stdout, stderr *os.File
	tmpDir         string
	watchdog       watchdog
	owesEpilogue   bool

	// mu guards report and watcher.
	mu      sync.Mutex
	report  link.Report
	watcher net.Conn
}

// Main runs the attempt that standard input describes.
func Main() error {
	s := &supervisor{orders: make(chan link.Order, 64), prepared: make(chan struct{}), abandonment: make(chan link.Order, 1)}
	if err := codec.NewDecoder(os.Stdin).Decode(&s.Brief); err != nil {
		return fmt.Errorf("cannot read which job to run: %w", err)
	}
	s.spec, s.folder = s.Start.Spec, s.Spool.Folder(s.Start.Key)
	s.report = link.Report{Key: s.Start.Key, Phase: backends.Placed}
	s.log = daemon.Logger().With().Str("node", s.Host).Str("job", s.spec.ID).Logger()
	socket := os.NewFile(listenerFD, "control")
	listener, err := net.FileListener(socket)
	if err := errors.Join(err, socket.Close()); err != nil {
		return err
	}
	if s.children, err = adoptChildren(s.User, s.Cgroup); err != nil {
		return err
	}
	syscall.Umask(jobUmask)
	s.catchSignals()
	go s.accept(listener)

	s.run()
	// If the spool cannot be written, a daemon that is watching still gets the result.
	err = s.folder.WriteResult(s.report)
	s.publish(func(*link.Report) {})
	return err
}

// catchSignals also makes sure that the job starts with no signal ignored, whatever the daemon inherited.
func (s *supervisor) catchSignals() {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	go func() {
		for sig := range caught {
			if sig == syscall.SIGTERM {
				s.orders <- link.Order{Kill: true, Evict: true, Grace: s.spec.KillDelay}
			}
		}
	}()
}

// change edits the report without sending it.
func (s *supervisor) change(edit func(*link.Report)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.report)
}

// publish edits the report and sends it to the daemon, if one is watching.
func (s *supervisor) publish(edit func(*link.Report)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(&s.report)
	if s.watcher != nil {
		_ = s.watcher.SetWriteDeadline(time.Now().Add(reportTimeout))
		if codec.NewEncoder(s.watcher).Encode(s.report) != nil {
			s.watcher = nil
		}
	}
}

func (s *supervisor) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go s.serve(conn)
	}
}

func (s *supervisor) serve(conn net.Conn) {
	defer conn.Close()
	var purpose [1]byte
	if _, err := io.ReadFull(conn, purpose[:]); err != nil {
		return
	}
	if Purpose(purpose[0]) == Task {
		<-s.prepared
		task.Serve(conn, s.startTask)
		return
	}
	s.publish(func(*link.Report) { s.watcher = conn })
	for decoder := codec.NewDecoder(conn); ; {
		var order link.Order
		if decoder.Decode(&order) != nil {
			return
		}
		if order.Abandon && !s.abandoned.Swap(true) {
			s.abandonment <- order
		}
		s.orders <- order
	}
}
