package node

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/backends/native/internal/supervisor"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// syncDelay is how long a result may stay unsynced. Most reach the server's disk sooner, and so cost the node no sync.
const syncDelay = 100 * time.Millisecond

// attempt is an attempt in the spool. The daemon's lock guards report, early, supervisor and syncing.
type attempt struct {
	record spool.Record
	// runDir is set before listening is closed. It stays empty if the attempt got no supervisor, or its record names none.
	runDir spool.RunDir
	// version is that of the messages which its supervisor speaks.
	version link.Version
	// listening is closed once the supervisor can be dialled, or never will be.
	listening chan struct{}
	report    link.Report
	// early holds the orders that came before there was a supervisor to send them to.
	early      []link.Order
	supervisor *link.Sender[supervisor.Request]
	// syncing is set once the attempt has ended.
	syncing *time.Timer
}

func (a *attempt) order(o link.Order) {
	if a.supervisor == nil {
		a.early = append(a.early, o)
	}
	a.supervisor.Send(supervisor.Request{Key: a.report.Key, Order: o})
}

// track follows an attempt to its end. With a start it launches it, and without one it adopts it. It needs the lock.
func (d *daemon) track(k link.Key, start *link.Start) *attempt {
	a := &attempt{record: d.spool.Record(k), version: link.Current, listening: make(chan struct{})}
	a.report = link.Report{Key: k, Phase: backends.Placed}
	d.attempts[k] = a
	if start == nil {
		// Every adopted attempt holds its run folder before any can let go of it.
		if traces, err := a.record.Traces(); err == nil && traces.RunDir != "" {
			a.runDir, a.version = d.runDirs.hold(d.spool.RunDir(traces.RunDir)), traces.Link
		}
	}
	d.watching.Go(func() {
		var w *worker
		var err error
		if start != nil {
			w, err = d.launch(a, start)
		} else if conn, err := dialSupervisor(a, supervisor.Greeting{Key: k}); err == nil {
			w = newWorker(conn, a.version)
		}
		close(a.listening)
		if err != nil {
			d.Log.Error().Err(err).Str("job", start.Job.ID).Msg("A job cannot be started on this node.")
			failed := link.Report{Key: k}
			failed.Fail(d.Name, err)
			d.tell(a, failed)
			return
		}
		d.watch(a, k, w)
		d.monitor.JobEnded()
	})
	return a
}

func (d *daemon) tell(a *attempt, r link.Report) {
	if r.Phase == backends.Failed && d.spool.IsFull() {
		// That is no fault of the job's, so it must not count towards a hold.
		r.Phase = backends.Withdrawn
		d.setFull(true)
	}
	d.takeKept(&r)
	d.mu.Lock()
	defer d.mu.Unlock()
	a.report = r
	d.server.Send(link.FromNode{Report: &r})
	if !r.Phase.Open() {
		// An attempt that never began has no record, and a disk that fails the sync still has the result in its cache.
		a.syncing = time.AfterFunc(syncDelay, func() { _ = a.record.Sync() })
	}
}

// forget removes an attempt whose end the server has stored. It needs the lock.
func (d *daemon) forget(a *attempt) {
	delete(d.attempts, a.report.Key)
	a.syncing.Stop()
	if err := a.record.Remove(); err != nil {
		d.Log.Error().Err(err).Msg("A finished job's record cannot be removed. Remove it by hand.")
	}
	d.runDirs.release(a.runDir)
}

// launch hands the attempt to a supervisor.
func (d *daemon) launch(a *attempt, start *link.Start) (*worker, error) {
	if d.closing.Load() {
		return nil, errors.New("it is shutting down")
	}
	if err := start.Unpack(); err != nil {
		return nil, link.NodesFault.For(err)
	}
	if !start.Sister && d.spool.IsShort() {
		return nil, errors.New("its spool is full")
	}
	spec, _ := start.Job.Unpack()
	user, err := d.accounts.Owner(spec.User, spec.UID, spec.Group)
	if err != nil {
		return nil, link.Doubtful.For(err)
	}
	if err := d.monitor.JobStarts(); err != nil {
		return nil, link.NodesFault.For(err)
	}
	config := d.config.Load()
	traces := spool.Traces{Cookie: jobenv.Cookie(spec), Cgroup: d.groupFor(start), UID: &user.UID, Sister: start.Sister}
	traces.TmpDir = jobenv.TmpDir(config.Jobs.TmpDir, spec, backends.Key(start.Key))
	w := d.pool.take()
	if w == nil {
		w, err = d.startWorker()
		if err != nil {
			return nil, link.NodesFault.For(fmt.Errorf("cannot start a supervisor: %w", err))
		}
	}
	if err := a.record.Offer(w.runDir, traces); err != nil {
		w.close()
		return nil, link.NodesFault.For(err)
	}
	a.runDir = d.runDirs.hold(w.runDir)
	// A write that fails shows as a supervisor that has gone.
	_ = codec.NewEncoder(w.conn).Encode(supervisor.Request{Brief: &supervisor.Brief{
		Start: *start, User: user, Host: d.Name, Home: d.Home, Joined: d.Joined, Spool: d.spool, RunDir: w.runDir,
		Program: d.Program, Shims: d.Shims, OffPath: d.OffPath, Language: os.Getenv("LANG"),
		Cgroup: traces.Cgroup, PrologueTimeout: config.PrologueTimeout, GPUs: d.gpus,
		JoinTimeout: config.JoinLimit(),
		SpoolLimit:  config.SpoolLimit, Settings: config.Jobs, KeptBytes: d.kept.RoomOf(user.UID),
	}})
	return w, nil
}

func dialSupervisor(a *attempt, greeting supervisor.Greeting) (net.Conn, error) {
	if a.runDir == "" {
		return nil, errors.New("the attempt has no supervisor")
	}
	conn, err := unixsock.Dial(a.runDir.Socket())
	if err != nil {
		return nil, err
	}
	if err := codec.WriteSized(conn, a.version.Wrap(&greeting)); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// watch relays the reports of the attempt's supervisor, if it has one, and at last its result.
func (d *daemon) watch(a *attempt, k link.Key, w *worker) {
	if w != nil {
		d.mu.Lock()
		a.supervisor = w.orders
		for _, o := range a.early {
			a.order(o)
		}
		d.mu.Unlock()
		for {
			var reply supervisor.Reply
			if w.replies.Decode(a.version.Wrap(&reply)) != nil {
				break
			}
			if reply.Report.Phase.Open() {
				d.tell(a, reply.Report)
				continue
			}
			d.mu.Lock()
			a.supervisor = nil
			d.mu.Unlock()
			d.pool.put(w, reply.Ready)
			d.tell(a, reply.Report)
			return
		}
		w.close()
	}
	result, err := a.record.Result()
	if err != nil {
		result = d.salvage(a, k)
	}
	d.tell(a, result)
}

func (d *daemon) acceptTasks(session *yamux.Session) {
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return
		}
		go d.serveStream(stream)
	}
}

func (d *daemon) serveStream(stream *yamux.Stream) {
	defer stream.Close()
	var opening link.Opening
	if codec.ReadSized(stream, &opening) != nil {
		return
	}
	d.mu.Lock()
	err := d.accept(opening.Term)
	d.mu.Unlock()
	if err != nil {
		return
	}
	if opening.Diagnose {
		_ = codec.WriteSized(stream, d.diagnose()) // The server reports an answer that broke off.
		return
	}
	if opening.Peek != nil {
		d.servePeek(stream, opening.Key, *opening.Peek)
		return
	}
	if opening.Undelivered {
		// The server tells whoever asked of a stream that broke.
		_ = d.kept.Serve(stream)
		return
	}
	d.relayTask(stream, opening.Start)
}

// relayTask joins a task's stream to the attempt's supervisor. It starts one on a sister that has none, because the
// node has lost its spool or the lead is of the last release.
func (d *daemon) relayTask(stream *yamux.Stream, start link.Start) {
	d.mu.Lock()
	a := d.attempts[start.Key]
	if a == nil && start.Sister {
		a = d.track(start.Key, &start)
		// The server must know of the sister before any task ends, and with it perhaps the job.
		d.server.Send(link.FromNode{Report: new(a.report)})
	}
	open := a != nil && a.report.Phase.Open()
	d.mu.Unlock()
	if !open {
		return
	}
	<-a.listening
	dial := func() (net.Conn, error) { return dialSupervisor(a, supervisor.Greeting{Key: start.Key, Task: true}) }
	reader := bufio.NewReader(stream)
	first, err := reader.ReadByte()
	if err != nil {
		return
	}
	if first == frame.LastingMark {
		d.relayLasting(frame.Buffered(stream, reader), stream.Session().IsClosed, start.Key, dial)
		return
	}
	_ = reader.UnreadByte() // It has just been read.
	if conn, err := dial(); err == nil {
		frame.Splice(frame.Buffered(stream, reader), conn)
	}
}
