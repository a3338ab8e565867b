package node

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/site"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/backends/native/internal/supervisor"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
)

// idleLimit is how long a supervisor waits for another attempt. The last one waits for good.
const idleLimit = 10 * time.Second

// worker is the connection to a supervisor, which ends once that is closed and it has no attempt.
type worker struct {
	conn    net.Conn
	orders  *link.Sender[supervisor.Request]
	replies *cbor.Decoder
	// runDir is held in runDirs. Both are unset for a supervisor that an earlier daemon started.
	runDir  spool.RunDir
	runDirs *runDirs
	expiry  *time.Timer
	exited  atomic.Bool
}

func newWorker(conn net.Conn, version link.Version) *worker {
	// A write that fails must not close the connection: the last report may still be unread.
	orders := link.NewSender[supervisor.Request](keepOpen{conn}, version)
	return &worker{conn: conn, orders: orders, replies: codec.NewDecoder(conn)}
}

type keepOpen struct{ net.Conn }

func (keepOpen) Close() error { return nil }

func (w *worker) close() {
	_ = w.conn.Close()
	if w.runDirs != nil {
		w.runDirs.release(w.runDir)
	}
}

// startWorker listens on the supervisor's behalf, so that nobody can dial too early.
func (d *daemon) startWorker() (*worker, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "supervisor"), os.NewFile(uintptr(pair[1]), "daemon")
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	runDir, err := d.spool.NewRunDir()
	w := newWorker(conn, link.Current)
	w.runDir, w.runDirs = d.runDirs.hold(runDir), &d.runDirs
	if err == nil {
		err = d.startSupervisor(w, theirs)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (d *daemon) startSupervisor(w *worker, connection *os.File) error {
	listener, err := unixsock.Listen(w.runDir.Socket(), 0o600)
	if err != nil {
		return err
	}
	socket, err := listener.File()
	if err := errors.Join(err, listener.Close()); err != nil {
		return err
	}
	defer socket.Close()
	// The link still leads to this build after an upgrade has replaced the file.
	cmd := exec.Command("/proc/self/exe", append(slices.Clip(d.SuperviseArgs), d.Name, site.LineageWord)...)
	cmd.Args[0] = d.Program
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, []*os.File{connection, socket}
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{"GOMAXPROCS=1"}, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	if d.cgroups != nil {
		err = d.cgroups.Shelter(cmd.Process.Pid)
	} else if d.unit != "" {
		err = d.unit.Shelter(cmd.Process.Pid)
	}
	go func() {
		failure := cmd.Wait()
		w.exited.Store(true)
		if failure != nil && d.cgroups != nil {
			d.cgroups.RemoveOrphans()
		}
	}()
	return err
}

// pool keeps the supervisors that have no attempt.
type pool struct {
	mu     sync.Mutex
	idle   []*worker
	closed bool
}

// take returns the supervisor that became idle last, so that the others expire, or nil.
func (p *pool) take() *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		w := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		w.expiry.Stop()
		if !w.exited.Load() {
			return w
		}
		w.close()
	}
	return nil
}

// put keeps a supervisor that is ready for another attempt, and lets go of any other.
func (p *pool) put(w *worker, ready bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !ready || p.closed || w.runDirs == nil {
		w.close()
		return
	}
	p.idle, w.expiry = append(p.idle, w), time.AfterFunc(idleLimit, func() { p.expire(w) })
}

func (p *pool) expire(w *worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, w); i >= 0 && len(p.idle) > 1 {
		p.idle = slices.Delete(p.idle, i, i+1)
		w.close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.idle {
		w.close()
	}
	p.idle, p.closed = nil, true
}

// runDirs removes a run folder once neither its supervisor nor an attempt in the spool needs it.
type runDirs struct {
	log     zerolog.Logger
	mu      sync.Mutex
	holders map[spool.RunDir]int
}

func (d *runDirs) hold(runDir spool.RunDir) spool.RunDir {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.holders[runDir]++
	return runDir
}

// release undoes a hold, and ignores a run folder that has none.
func (d *runDirs) release(runDir spool.RunDir) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch d.holders[runDir] {
	case 0:
	case 1:
		delete(d.holders, runDir)
		if err := runDir.Remove(); err != nil {
			d.log.Error().Err(err).Msg("A supervisor's folder cannot be removed. Remove it by hand.")
		}
	default:
		d.holders[runDir]--
	}
}
