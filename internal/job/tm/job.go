package tm

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

const (
	// scriptTask is the id of the job's script.
	scriptTask = 1
	// The bounds on a job's tasks in all and at a time, and on what they publish.
	maxTasks          = 1_000_000
	maxRunning        = 1 << 14
	maxPublishedBytes = 16 << 20
	// maxSignal is the last of Linux's.
	maxSignal = 64
)

// job is the state that a job's clients share.
type job struct {
	ctx        context.Context
	id, cookie string
	// resources is the job's list for -l, and environment its variables as submitted.
	resources   string
	environment []string
	slots       []task.Slot
	busy        *activity

	// mu guards all below, and each task's process. tasks has the task with the id 1 first.
	mu             sync.Mutex
	tasks          []*jobTask
	running        int
	published      map[topic]string
	publishedBytes int
}

// topic is a name under which a task has published.
type topic struct {
	task int
	name string
}

// jobTask is a task that has been asked for. It stays after its end, which may be asked about at any time.
type jobTask struct {
	id     int
	slot   task.Slot
	parent *jobTask
	// settled is closed once the task has started or cannot, and ended once it has its status.
	settled, ended chan struct{}
	hasStarted     bool
	status         int
	// process is nil for the script, and after the end.
	process *task.Detached
}

// answer is a reply that can be made once ready is closed.
type answer struct {
	ready <-chan struct{}
	reply func() dis.Message
}

func atOnce(reply dis.Message) answer {
	ready := make(chan struct{})
	close(ready)
	return answer{ready, func() dis.Message { return reply }}
}

// answer carries out a request, or begins to. It does not wait, so requests take effect in the order of their arrival.
func (j *job) answer(r request) answer {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r.slot < 0 || r.slot >= len(j.slots) {
		return atOnce(r.refused(notFound))
	}
	switch r.command {
	case commandInit:
		return atOnce(j.describe(r))
	case commandTasks:
		return atOnce(j.listTasks(r))
	case commandSpawn:
		return j.spawn(r)
	case commandSignal:
		return atOnce(j.signal(r))
	case commandObit:
		return j.obit(r)
	case commandResources:
		return j.describeHost(r)
	case commandPublish:
		return atOnce(j.publish(r))
	default:
		return atOnce(j.subscribe(r))
	}
}

// find returns the task with the id, or nil.
func (j *job) find(id int) *jobTask {
	if id < scriptTask || id > len(j.tasks) {
		return nil
	}
	return j.tasks[id-scriptTask]
}

func (j *job) describe(r request) dis.Message {
	reply := r.granted(len(j.slots))
	for _, slot := range j.slots {
		reply.Int(slot.Number)
	}
	reply.Text(j.id)
	if caller := j.find(r.caller); caller != nil && caller.parent != nil {
		reply.Int(caller.parent.slot.Number, caller.parent.id)
	} else {
		reply.Int(-1, 0)
	}
	return reply
}

func (j *job) listTasks(r request) dis.Message {
	reply := r.granted()
	for _, t := range j.tasks {
		if t.slot.Node == j.slots[r.slot].Node {
			reply.Int(t.id)
		}
	}
	reply.Int(0)
	return reply
}

func (j *job) signal(r request) dis.Message {
	t := j.find(r.task)
	switch {
	case t == nil:
		return r.refused(notFound)
	case t.id == scriptTask:
		return r.refused(notImplemented)
	case r.signal < 0 || r.signal > maxSignal:
		return r.refused(systemError)
	case t.process != nil:
		t.process.Signal(syscall.Signal(r.signal))
	}
	return r.granted()
}

func (j *job) obit(r request) answer {
	t := j.find(r.task)
	if t == nil {
		return atOnce(r.refused(notFound))
	}
	return answer{t.ended, func() dis.Message { return r.granted(t.status) }}
}

// describeHost asks the host itself, since a job's nodes may differ.
func (j *job) describeHost(r request) answer {
	host, ready := j.slots[r.slot].Host, make(chan struct{})
	reply := r.refused(systemError)
	if j.running >= maxRunning {
		return atOnce(reply)
	}
	j.running++
	j.busy.run(func() {
		defer close(ready)
		defer j.noteEnd(nil)
		var system strings.Builder
		uname := j.processOn(host)
		uname.Command = task.Command{Argv: []string{"uname", "-snrvm"}, Stdout: &system, Stderr: io.Discard}
		uname.Started = func() {}
		if status, err := uname.Run(); err == nil && status == 0 {
			reply = r.granted()
			reply.Text(strings.TrimSpace(system.String()) + ":" + j.resources)
		}
	})
	return answer{ready, func() dis.Message { return reply }}
}

func (j *job) publish(r request) dis.Message {
	// Each entry counts for something, however short it is.
	const overhead = 64
	key := topic{r.caller, r.name}
	growth := overhead + len(r.name) + len(r.value)
	if old, replaces := j.published[key]; replaces {
		growth = len(r.value) - len(old)
	}
	if j.publishedBytes+growth > maxPublishedBytes {
		return r.refused(systemError)
	}
	j.published[key] = r.value
	j.publishedBytes += growth
	return r.granted()
}

func (j *job) subscribe(r request) dis.Message {
	value, found := j.published[topic{r.task, r.name}]
	if !found {
		return r.refused(notFound)
	}
	reply := r.granted()
	reply.Text(value)
	return reply
}

// say adds a line to the job's error stream.
func (j *job) say(format string, args ...any) {
	stderr, err := openJobStream(errorStream)
	if err == nil {
		defer stderr.Close()
		fmt.Fprintf(stderr, "PBS: TM: "+format+"\n", args...)
	}
}

// loadJob reads the job's files, and makes its variables those of this process, which then calls as the script would.
func loadJob(ctx context.Context, environmentFile, resources string, busy *activity) (*job, error) {
	environment, err := task.ReadEnvironment(environmentFile)
	if err != nil {
		return nil, err
	}
	os.Clearenv()
	for _, entry := range environment {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // A variable that has no name means nothing to this process.
	}
	slots, err := task.ReadSlots()
	if err != nil {
		return nil, err
	}
	return &job{
		ctx: ctx, id: os.Getenv("PBS_JOBID"), cookie: os.Getenv(jobenv.CookieVariable), resources: resources,
		environment: environment, slots: slots, busy: busy,
		tasks: []*jobTask{{id: scriptTask}}, published: map[topic]string{},
	}, nil
}
