// Package node is the daemon on a compute node. It gives each attempt to a supervisor and relays between the
// supervisors and the server. It holds no state that is not in the spool or in a supervisor, so it can be restarted
// under running jobs.
package node

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/procs"
	"github.com/pbsgate/pbsgate/backends/native/internal/site"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	process "github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/base/release"
	"github.com/pbsgate/pbsgate/internal/job/gpus"
	"github.com/pbsgate/pbsgate/internal/job/peek"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

const (
	factsInterval = 30 * time.Second
	firstRedial   = 10 * time.Millisecond
	lastRedial    = 250 * time.Millisecond
	evictionGrace = 2 * time.Second
)

// Options configures a node's daemon.
type Options struct {
	Name string
	// Dir holds the node's spool.
	Dir string
	// Home is the PBSGATE_HOME of the node's jobs. Joined is set if the node is not on the server's own host.
	Home   string
	Joined bool
	// Memory, if not zero, is reported in place of the machine's, in bytes.
	Memory int64
	// Program is the pbsgate binary, and SuperviseArgs the arguments that make it a supervisor.
	Program       string
	SuperviseArgs []string
	// Shims is a folder of links to the commands. It goes on each job's PATH if OffPath is set.
	Shims   string
	OffPath bool
	// JobsUnit, if set, is the systemd unit that holds the supervisors and their jobs.
	JobsUnit process.Unit
	// Dial connects to the server, which must pass the connection to its native backend.
	Dial func(context.Context) (net.Conn, error)
	// Evict ends the running jobs as interrupted, and then the daemon. Reload has it reread mom_priv/config.
	Evict, Reload <-chan struct{}
	Log           zerolog.Logger
}

type daemon struct {
	Options
	started  time.Time
	spool    spool.Spool
	kept     *undelivered.Store
	accounts account.Directory
	peeks    peek.Host
	watching sync.WaitGroup
	config   atomic.Pointer[site.Config]
	monitor  *site.Monitor
	gpus     gpus.Devices
	// cgroups is nil where they cannot be used.
	cgroups *cgroup.Host
	pool    pool
	runDirs runDirs
	// unit is the cgroup of JobsUnit, and closing is set once that is about to stop.
	unit    cgroup.Unit
	closing atomic.Bool
	// full is set while the spool has no room.
	full atomic.Bool

	// mu guards all below, and the reports and flags of the attempts.
	mu       sync.Mutex
	attempts map[link.Key]*attempt
	lasting  map[lastingName]*frame.Lasting
	// server is nil while there is no connection.
	server *link.Sender[link.FromNode]
	// overloaded is set while the load keeps jobs away.
	overloaded bool
	// term is that of the latest leader that has been obeyed.
	term uint64
}

// Run adopts what the spool holds, and then serves the server until ctx ends or the jobs are evicted.
func Run(ctx context.Context, o Options) error {
	d := &daemon{Options: o, started: time.Now(), attempts: map[link.Key]*attempt{}}
	d.lasting = map[lastingName]*frame.Lasting{}
	d.runDirs = runDirs{log: o.Log, holders: map[spool.RunDir]int{}}
	var err error
	d.spool, err = spool.Open(o.Dir)
	if err != nil {
		return err
	}
	d.term, err = d.spool.Term()
	if err != nil {
		return err
	}
	keys, err := d.spool.Recover()
	if err != nil {
		return err
	}
	if err := d.openUndelivered(); err != nil {
		return err
	}
	if err := d.readSite(); err != nil {
		return err
	}
	if err := d.findUnit(ctx); err != nil {
		return err
	}
	d.openCgroups()
	d.findGPUs(ctx)
	defer site.RemoveOwnersDir()
	d.mu.Lock()
	for _, k := range keys {
		d.track(k, nil)
	}
	d.mu.Unlock()

	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer unlink()
	defer d.pool.close()
	var serving sync.WaitGroup
	serving.Go(func() { d.stayConnected(linked) })
	serving.Go(func() { d.monitor.Run(linked) })
	go d.reloadOnDemand(linked)
	go d.watchRoom(linked)
	go d.kept.Run(linked)
	process.Ready()
	select {
	case <-ctx.Done():
		d.endJobsAtShutdown(linked)
		unlink()
		serving.Wait()
		d.finishLaunches()
	case <-o.Evict:
		unlink()
		serving.Wait()
		d.evict()
	}
	return nil
}

// finishLaunches keeps a supervisor from starting after the next daemon has read the spool.
func (d *daemon) finishLaunches() {
	d.mu.Lock()
	attempts := slices.Collect(maps.Values(d.attempts))
	d.mu.Unlock()
	for _, a := range attempts {
		<-a.listening
	}
}

func (d *daemon) evict() {
	d.mu.Lock()
	for _, a := range d.attempts {
		a.order(link.Order{Kill: true, Evict: true, Grace: evictionGrace})
	}
	d.mu.Unlock()
	d.watching.Wait()
}

func (d *daemon) stayConnected(ctx context.Context) {
	complaint := ""
	for pause := firstRedial; ctx.Err() == nil; pause = min(2*pause, lastRedial) {
		conn, err := d.Dial(ctx)
		if err == nil {
			began := time.Now()
			err = d.serve(ctx, conn)
			if time.Since(began) > lastRedial {
				pause, complaint = firstRedial, ""
			}
		}
		if ctx.Err() == nil && err.Error() != complaint {
			complaint = err.Error()
			d.Log.Warn().Err(err).Msg("The node has no link to the server, and keeps trying. Its jobs carry on.")
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// serve returns why the connection ended.
func (d *daemon) serve(ctx context.Context, conn net.Conn) error {
	session, err := link.Multiplex(conn, false)
	if err != nil {
		return err
	}
	defer session.Close()
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	control, err := session.Open()
	if err != nil {
		return err
	}
	sender := link.NewSender[link.FromNode](control, link.Current)
	d.mu.Lock()
	hello := link.Hello{Version: link.Current, Facts: d.facts(), Release: release.Version(), Term: d.term}
	for _, a := range d.attempts {
		hello.Held = append(hello.Held, a.report)
	}
	err = codec.NewEncoder(control).Encode(hello)
	d.server = sender
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.server = nil
	}()
	go d.sendFacts(session)
	go d.acceptTasks(session)

	for decoder := codec.NewDecoder(control); err == nil; {
		var m link.ToNode
		err = decoder.Decode(&m)
		if err == nil {
			err = d.obey(m)
		}
	}
	return err
}

func (d *daemon) obey(m link.ToNode) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.accept(m.Term); err != nil {
		return err
	}
	a := d.attempts[m.Key]
	switch {
	case a == nil && m.Start != nil:
		d.track(m.Key, m.Start)
	case a == nil:
	case m.Order != nil:
		a.order(*m.Order)
	case m.Forget && a.report.Phase.Open():
		// The server has given up on the attempt. It answers the last report with another Forget.
		a.order(link.Order{Kill: true, Abandon: true})
	case m.Forget:
		d.forget(a)
	}
	return nil
}

func (d *daemon) sendFacts(session *yamux.Session) {
	for {
		select {
		case <-session.CloseChan():
			return
		case <-time.After(factsInterval):
			d.tellFacts()
		}
	}
}

// tellFacts measures under the lock, so that older facts never follow newer ones.
func (d *daemon) tellFacts() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.server.Send(link.FromNode{Facts: new(d.facts())})
}

// facts needs the lock.
func (d *daemon) facts() link.Facts {
	machine := procs.Machine()
	facts := link.Facts{
		Joined: d.Joined, Memory: cmp.Or(d.Memory, machine.Memory), FreeMemory: machine.FreeMemory, Load: machine.Load,
		GPUs: len(d.gpus.Names), Health: d.monitor.Health(), KeepsFor: d.kept.Owners(),
	}
	if d.closing.Load() {
		facts.Health.Declining, facts.Health.Message = true, "the node is shutting down"
	}
	if d.full.Load() {
		facts.Health.Declining = true
		facts.Health.Message = cmp.Or(facts.Health.Message, "the spool's file system is full")
	}
	d.overloaded = d.config.Load().Overloaded(machine.Load, d.overloaded)
	if d.overloaded {
		facts.Health.Declining = true
		facts.Health.Message = cmp.Or(facts.Health.Message, "busy: the load has passed $max_load")
	}
	return facts
}
