package tm

import (
	"io"
	"slices"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

// startLine runs a task's program. If that cannot be done, the shell says why and exits with Torque's 254. Only with
// execfail does bash get as far as its trap.
const startLine = `trap 'exit 254' EXIT; [ -z "$BASH_VERSION" ] || shopt -s execfail
cd -- "${PBS_O_INITDIR:-.}" && unset OLDPWD && exec "$@"`

// statusLost is that of a task whose node has lost it. An error would make pbsdsh ask again for ever.
const statusLost = backends.ExitSignalled + int(syscall.SIGKILL)

// spawn needs the lock.
func (j *job) spawn(r request) answer {
	if len(r.argv) == 0 {
		return atOnce(r.refused(systemError))
	}
	if len(j.tasks) >= maxTasks || j.running >= maxRunning {
		go j.say("a job may have %d tasks at a time, and %d in all", maxRunning, maxTasks)
		return atOnce(r.refused(systemError))
	}
	slot := j.slots[r.slot]
	t := &jobTask{
		id: scriptTask + len(j.tasks), slot: slot, parent: j.find(r.caller),
		settled: make(chan struct{}), ended: make(chan struct{}), process: j.processOn(slot.Host),
	}
	j.tasks = append(j.tasks, t)
	j.running++
	process := t.process
	j.busy.run(func() {
		status, err := j.runTask(t, process, r)
		t.status = status
		if err != nil {
			j.say("task %d on %s: %v", t.id, slot.Host, err)
			t.status = statusLost
		}
		if !t.hasStarted {
			close(t.settled)
		}
		j.noteEnd(t)
		close(t.ended)
	})
	return answer{t.settled, func() dis.Message {
		if !t.hasStarted {
			return r.refused(systemError)
		}
		return r.granted(t.id)
	}}
}

// noteEnd takes nil for a process that is no task of the job's.
func (j *job) noteEnd(t *jobTask) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.running--
	if t != nil {
		t.process = nil
	}
}

// processOn returns a process that has yet to get its command. On Slurm a second stream would be a second step.
func (j *job) processOn(host string) *task.Detached {
	open := func() (io.ReadWriteCloser, error) { return task.Open(j.ctx, host, jobStderr{}) }
	return &task.Detached{Open: open, Reopens: !task.OnSlurm()}
}

func (j *job) runTask(t *jobTask, process *task.Detached, r request) (int, error) {
	stdout, err := openOutput(outputStream, r.environment)
	if err != nil {
		return 0, err
	}
	defer stdout.Close()
	stderr, err := openOutput(errorStream, r.environment)
	if err != nil {
		return 0, err
	}
	defer stderr.Close()
	environment := jobenv.Merge(jobenv.Merge(j.environment, r.environment...), t.slot.Variables(t.id)...)
	process.Command = task.Command{
		Argv:        slices.Concat([]string{"/bin/sh", "-c", startLine, "PBS"}, r.argv),
		Environment: task.WithGPUsOf(t.slot.Host, task.WithMPIFolderOf(t.slot.Host, environment)),
		Stdout:      stdout, Stderr: stderr,
	}
	process.Started = func() {
		t.hasStarted = true
		close(t.settled)
	}
	return process.Run()
}
