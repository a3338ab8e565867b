package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/site"
	"github.com/pbsgate/pbsgate/internal/base/codec"
)

const (
	// The daemon passes its own connection, and the socket at which others find the supervisor.
	daemonFD, listenerFD = 3, 4
	jobUmask             = 0o077
	// spareTime is how long a spare cgroup waits for the next attempt.
	spareTime = 250 * time.Millisecond
)

// process is what outlasts an attempt. Starting one costs more than an empty job does.
type process struct {
	daemon net.Conn
	null   *os.File
	// next brings the attempts, and is closed when no more will come.
	next chan *supervisor
	// terminated tells of a SIGTERM that came between attempts.
	terminated chan struct{}
	// spare is a cgroup that the next attempt may use again, or nil.
	spare *cgroup.Group

	// mu guards all below. changed tells of a new current.
	mu      sync.Mutex
	changed *sync.Cond
	current *supervisor
	// spent is set once something may be left of an attempt, so that no other must follow it.
	spent bool
}

// Main runs the attempts that its daemon sends, until that hangs up and the last one has ended.
func Main() error {
	// The work stays off the main thread, which must never enter a job's cgroup.
	runtime.LockOSThread()
	// Started through /proc/self/exe, it would show in top as "exe". A shutdown finds it by the name.
	_ = os.WriteFile("/proc/self/comm", []byte(cgroup.SupervisorName), 0)
	failure := make(chan error)
	go func() { failure <- serveAttempts() }()
	return <-failure
}

func serveAttempts() error {
	p, listener, err := newProcess()
	if err != nil {
		return err
	}
	syscall.Umask(jobUmask)
	p.catchSignals()
	go p.accept(listener)
	go p.listenToDaemon()
	// A group that stays is an orphan, which a daemon removes.
	defer func() { _ = p.spare.Destroy() }()
	for s := p.await(); s != nil; s = p.await() {
		// An attempt that cannot be claimed may be another supervisor's by now. Its daemon finds that nothing ran here.
		if err := s.record.Claim(s.RunDir); err != nil {
			return err
		}
		s.spare = p.spare
		unlist, err := site.ListOwner(s.User.Name)
		if err != nil {
			s.warning().Err(err).Msg("The job's owner cannot be listed, so NHC's check_ps_unauth_users will not know them.")
		}
		s.run()
		unlist()
		p.spare = s.spare
		if ready, err := p.conclude(s); !ready {
			return err
		}
	}
	return nil
}

// await returns the next attempt, or nil if none will come.
func (p *process) await() *supervisor {
	for idle := time.After(spareTime); ; {
		select {
		case s := <-p.next:
			if len(p.terminated) > 0 {
				return nil
			}
			return s
		case <-p.terminated:
			return nil
		case <-idle:
			_ = p.spare.Destroy() // As in serveAttempts.
			p.spare = nil
		}
	}
}

// conclude passes on an attempt's result, and reports whether another attempt may follow.
func (p *process) conclude(s *supervisor) (ready bool, err error) {
	close(s.done)
	// If the spool cannot be written, a daemon that is watching still gets the result.
	err = errors.Join(s.record.WriteResult(s.report), s.RunDir.Clear())
	p.mu.Lock()
	ready = err == nil && !p.spent && !s.hung && !s.children.reap()
	if ready {
		p.current = nil
	}
	p.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reply(ready)
	if s.watcher == nil {
		// A daemon that has the result sees to this.
		err = errors.Join(err, s.record.Sync())
	}
	return ready && s.watcher == p.daemon, err
}

func newProcess() (*process, net.Listener, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	p := &process{next: make(chan *supervisor, 1), terminated: make(chan struct{}, 1)}
	p.changed = sync.NewCond(&p.mu)
	own, socket := os.NewFile(daemonFD, "daemon"), os.NewFile(listenerFD, "control")
	listener, listenErr := net.FileListener(socket)
	var err, nullErr error
	p.daemon, err = net.FileConn(own)
	p.null, nullErr = os.OpenFile(os.DevNull, os.O_RDWR, 0)
	return p, listener, errors.Join(err, listenErr, nullErr, own.Close(), socket.Close())
}

func (p *process) running() *supervisor {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

// listenToDaemon runs nothing of a brief that was cut short.
func (p *process) listenToDaemon() {
	defer close(p.next)
	for decoder := codec.NewDecoder(p.daemon); ; {
		var r Request
		if decoder.Decode(&r) != nil {
			return
		}
		if r.Brief != nil {
			p.take(r.Brief)
		} else if s := p.running(); s != nil && s.Start.Key == r.Key {
			s.pass(r.Order)
		}
	}
}

func (p *process) take(b *Brief) {
	spec, payload := b.Start.Job.Unpack()
	s := &supervisor{
		Brief: *b, spec: spec, payload: payload, record: b.Spool.Record(b.Start.Key),
		children: &children{group: b.Cgroup, waiting: map[int]chan syscall.WaitStatus{}, feeds: map[pipeID]bool{}},
		orders:   make(chan link.Order, 64), abandonment: make(chan link.Order, 1),
		prepared: make(chan struct{}), done: make(chan struct{}), stdout: p.null, stderr: p.null, null: p.null,
		report: link.Report{Key: b.Start.Key, Phase: backends.Placed}, watcher: p.daemon,
	}
	s.applySettings()
	p.mu.Lock()
	p.current = s
	p.mu.Unlock()
	p.changed.Broadcast()
	p.next <- s
}

// catchSignals also makes sure that a job starts with no signal ignored, whatever the daemon inherited.
func (p *process) catchSignals() {
	ended, caught := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	signal.Notify(caught, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE,
		syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	go func() {
		for range ended {
			// The lock keeps one attempt from reaping the children of the next.
			p.mu.Lock()
			if p.current != nil {
				p.current.children.reap()
			}
			p.mu.Unlock()
		}
	}()
	go func() {
		for sig := range caught {
			if sig == syscall.SIGTERM {
				p.terminate()
			}
		}
	}()
}

func (p *process) terminate() {
	p.mu.Lock()
	s := p.current
	p.spent = true
	if s == nil && len(p.terminated) == 0 {
		// A brief that is on its way is never claimed, and its daemon finds that nothing ran.
		p.terminated <- struct{}{}
	}
	p.mu.Unlock()
	if s != nil {
		s.pass(link.Order{Kill: true, Evict: true, Grace: s.spec.KillDelay})
	}
}

func (p *process) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go p.serve(conn)
	}
}

// find returns the attempt with the key, or nil. While there is none it waits, since a brief may be on its way.
func (p *process) find(k link.Key) *supervisor {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.current == nil {
		p.changed.Wait()
	}
	if p.current.Start.Key != k {
		return nil
	}
	p.spent = true
	return p.current
}

func (p *process) serve(conn net.Conn) {
	defer conn.Close()
	var greeting Greeting
	if codec.ReadSized(conn, &greeting) != nil {
		return
	}
	s := p.find(greeting.Key)
	if s == nil {
		return
	}
	if greeting.Login != 0 {
		s.serveLogin(conn, greeting.Login)
		return
	}
	if greeting.Task {
		<-s.prepared
		s.keptTasks.Serve(conn, s.startTask, s.children.terminated.Load)
		return
	}
	s.publish(func(*link.Report) { s.watcher = conn })
	for decoder := codec.NewDecoder(conn); ; {
		var r Request
		if decoder.Decode(&r) != nil {
			return
		}
		s.pass(r.Order)
	}
}
