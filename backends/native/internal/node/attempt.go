package node

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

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
	// listening is closed once the supervisor can be dialled, or never will be.
	listening chan struct{}
	report    link.Report
	// early holds the orders that came before there was a supervisor to send them to.
	early      []link.Order
	supervisor *link.Sender[link.Order]
}

func (a *attempt) order(o link.Order) {
	if a.supervisor == nil {
		a.early = append(a.early, o)
	}
	a.supervisor.Send(o)
}

// track follows an attempt to its end. With a start it launches it, and without one it adopts it. It needs the lock.
func (d *daemon) track(k backends.Key, start *link.Start) *attempt {
	a := &attempt{folder: d.spool.Folder(k), listening: make(chan struct{}), report: link.Report{Key: k, Phase: backends.Placed}}
	d.attempts[k] = a
	d.watching.Go(func() {
		var err error
		if start != nil {
			err = d.launch(a, start)
		}
		close(a.listening)
		if err != nil {
			d.Log.Error().Err(err).Str("job", start.Spec.ID).Msg("A job cannot be started on this node.")
			d.tell(a, link.Report{Key: k, Phase: backends.Failed, Reason: fmt.Sprintf("node %s: %v", d.Name, err)})
			return
		}
		d.watch(a, k)
		d.monitor.JobEnded()
	})
	return a
}

func (d *daemon) tell(a *attempt, r link.Report) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a.report = r
	d.server.Send(link.FromNode{Report: &r})
}

// launch listens on the supervisor's behalf, so that nobody can dial too early.
func (d *daemon) launch(a *attempt, start *link.Start) error {
	user, err := d.accounts.ForJob(start.Spec.User, start.Spec.Group)
	if err != nil {
		return err
	}
	traces := spool.Traces{Cookie: jobenv.Cookie(start.Spec), Cgroup: d.groupFor(start)}
	if !start.Sister {
		if err := d.monitor.JobStarts(); err != nil {
			return err
		}
		traces.TmpDir = jobenv.TmpDir(start.Spec, start.Key)
	}
	if err := errors.Join(a.folder.Create(), a.folder.Mark(traces)); err != nil {
		return err
	}
	listener, err := unixsock.Listen(a.folder.Socket(), 0o600)
	if err != nil {
		return err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	brief, err := codec.Marshal(supervisor.Brief{
		Start: *start, User: user, Host: d.Name, Home: d.Home, Joined: d.Joined, Spool: d.spool, Program: d.Program, Shims: d.Shims, OffPath: d.OffPath, Language: os.Getenv("LANG"),
		Cgroup: traces.Cgroup, PrologueTimeout: d.config.PrologueTimeout, GPUs: d.gpus,
	})
	if err != nil {
		return err
	}
	// The link still leads to this build after an upgrade has replaced the file.
	cmd := exec.Command("/proc/self/exe", append(d.SuperviseArgs[:len(d.SuperviseArgs):len(d.SuperviseArgs)], start.Spec.ID)...)
	cmd.Args[0] = d.Program
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, []*os.File{socket}
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{"GOMAXPROCS=2"}, &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// A supervisor that has not read all of its brief runs nothing.
	if d.cgroups != nil {
		err = d.cgroups.Shelter(cmd.Process.Pid)
	}
	if err == nil {
		_, err = stdin.Write(brief)
	}
	_ = stdin.Close()
	go cmd.Wait() //nolint:errcheck // The outcome is in the spool.
	return err
}

func dialSupervisor(a *attempt, purpose supervisor.Purpose) (net.Conn, error) {
	conn, err := unixsock.Dial(a.folder.Socket())
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write([]byte{byte(purpose)}); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// watch relays the supervisor's reports until it has gone, and then its result.
func (d *daemon) watch(a *attempt, k backends.Key) {
	if conn, err := dialSupervisor(a, supervisor.Watch); err == nil {
		d.mu.Lock()
		// A write that fails must not close the connection: the last report may still be unread.
		a.supervisor = link.NewSender[link.Order](keepOpen{conn})
		for _, o := range a.early {
			a.supervisor.Send(o)
		}
		d.mu.Unlock()
		defer conn.Close()
		for decoder := codec.NewDecoder(conn); ; {
			var r link.Report
			if decoder.Decode(&r) != nil {
				break
			}
			if d.tell(a, r); !r.Phase.Open() {
				return
			}
		}
	}
	result, err := a.folder.Result()
	if err != nil {
		result = d.salvage(a, k)
	}
	d.tell(a, result)
}

type keepOpen struct{ net.Conn }

func (keepOpen) Close() error { return nil }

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
	d.mu.Unlock()
	if a == nil {
		return
	}
	<-a.listening
	if conn, err := dialSupervisor(a, supervisor.Task); err == nil {
		frame.Splice(stream, conn)
	}
}
