package node

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/backends/native/internal/supervisor"
	"github.com/pbsgate/pbsgate/internal/codec"
	"github.com/pbsgate/pbsgate/internal/frame"
	"github.com/pbsgate/pbsgate/internal/jobenv"
	"github.com/pbsgate/pbsgate/internal/unixsock"
)

// attempt is an attempt in the spool. The daemon's lock guards report, early and supervisor.
type attempt struct {
	folder spool.Folder
	// adopted is set if an earlier daemon launched it.
	adopted bool
	// listening is closed once the supervisor can be dialled, or never will be.
	listening chan struct{}
	report    link.Report
	// early holds the orders that came before there was a supervisor to send them to.
	early      []link.Order
	supervisor *link.Sender[supervisor.Request]
}

func (a *attempt) order(o link.Order) {
	if a.supervisor == nil {
		a.early = append(a.early, o)
	}
	a.supervisor.Send(supervisor.Request{Key: a.report.Key, Order: o})
}

// track follows an attempt to its end. With a start it launches it, and without one it adopts it. It needs the lock.
func (d *daemon) track(k backends.Key, start *link.Start) *attempt {
	a := &attempt{folder: d.spool.Folder(k), adopted: start == nil, listening: make(chan struct{}), report: link.Report{Key: k, Phase: backends.Placed}}
	d.attempts[k] = a
	d.watching.Go(func() {
		var w *worker
		var err error
		if start != nil {
			w, err = d.launch(a, start)
		} else if conn, err := dialSupervisor(a, supervisor.Greeting{Key: k}); err == nil {
			w = newWorker(conn, "")
		}
		close(a.listening)
		if err != nil {
			d.Log.Error().Err(err).Str("job", start.Spec.ID).Msg("A job cannot be started on this node.")
			d.tell(a, link.Report{Key: k, Phase: backends.Failed, Reason: fmt.Sprintf("node %s: %v", d.Name, err)})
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
		d.declineWhileFull()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	a.report = r
	d.server.Send(link.FromNode{Report: &r})
}

// launch hands the attempt to a supervisor.
func (d *daemon) launch(a *attempt, start *link.Start) (*worker, error) {
	user, err := d.accounts.ForJob(start.Spec.User, start.Spec.Group)
	if err != nil {
		return nil, err
	}
	traces := spool.Traces{Cookie: jobenv.Cookie(start.Spec), Cgroup: d.groupFor(start)}
	if !start.Sister {
		if err := d.monitor.JobStarts(); err != nil {
			return nil, err
		}
		traces.TmpDir = jobenv.TmpDir(start.Spec, start.Key)
	}
	w := d.pool.take()
	if w == nil {
		if w, err = d.startWorker(); err != nil {
			return nil, err
		}
	}
	if err := a.folder.Create(traces, w.socket); err != nil {
		w.close()
		return nil, err
	}
	// A write that fails shows as a supervisor that has gone.
	_ = codec.NewEncoder(w.conn).Encode(supervisor.Request{Brief: &supervisor.Brief{
		Start: *start, User: user, Host: d.Name, Home: d.Home, Joined: d.Joined, Spool: d.spool, Program: d.Program, Shims: d.Shims, OffPath: d.OffPath, Language: os.Getenv("LANG"),
		Cgroup: traces.Cgroup, PrologueTimeout: d.config.PrologueTimeout, GPUs: d.gpus,
	}})
	return w, nil
}

func dialSupervisor(a *attempt, greeting supervisor.Greeting) (net.Conn, error) {
	conn, err := unixsock.Dial(a.folder.Socket())
	if err != nil {
		return nil, err
	}
	if err := codec.WriteSized(conn, greeting); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// watch relays the reports of the attempt's supervisor, if it has one, and at last its result.
func (d *daemon) watch(a *attempt, k backends.Key, w *worker) {
	if w != nil {
		d.mu.Lock()
		a.supervisor = w.orders
		for _, o := range a.early {
			a.order(o)
		}
		d.mu.Unlock()
		for reply := (supervisor.Reply{}); w.replies.Decode(&reply) == nil; reply = (supervisor.Reply{}) {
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
	result, err := a.folder.Result()
	if err != nil {
		result = d.salvage(a, k)
	}
	d.tell(a, result)
}

func (d *daemon) acceptTasks(session *yamux.Session) {
	for {
		stream, err := session.Accept()
		if err != nil {
			return
		}
		go d.relayTask(stream)
	}
}

// relayTask joins a task's stream to the attempt's supervisor. On a sister node, the first task starts that.
func (d *daemon) relayTask(stream net.Conn) {
	defer stream.Close()
	var start link.Start
	if codec.ReadSized(stream, &start) != nil {
		return
	}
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
	if conn, err := dialSupervisor(a, supervisor.Greeting{Key: start.Key, Task: true}); err == nil {
		frame.Splice(stream, conn)
	}
}
