package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

const exitTerminated = backends.ExitSignalled + int(syscall.SIGTERM)

// observe brings an attempt up to date with the jobs that Slurm has listed. It fails only if Slurm does not answer.
func (p *poller) observe(ctx context.Context, a *attempt, jobs map[int64]rest.Job) error {
	job, listed := jobs[a.id]
	if !listed {
		// The list may leave out what the reader is not allowed to see.
		var err error
		if job, err = p.client.Job(ctx, a.id); err != nil && !errors.Is(err, rest.ErrUnknownJob) {
			return err
		}
		listed = err == nil
	}
	if !listed || !p.belongsTo(job, a) {
		return p.recall(ctx, a)
	}
	if job.State == rest.Pending || job.State == rest.Configuring {
		p.locked(func() {
			a.waiting = describeWait(job)
			// After a restart, only Slurm knows whether the job was released. An administrator's hold is left alone.
			a.released = a.released || job.Reason != heldByUser
			if a.released {
				a.pending = pending{job.Reason, job.Started}
			}
			// Slurm does not check a held submission. This is its word for one that sbatch would have refused.
			if job.Reason == "BadConstraints" && !a.withdraw {
				a.withdraw, a.refusal = true, "Not run: Slurm has no nodes with the memory, cores and features asked for (BadConstraints)"
			}
		})
		return nil
	}
	result := parseResult(strings.TrimPrefix(job.Comment, p.tag(a)+" "))
	active := job.State == rest.Running || job.State == rest.Suspended || job.State == rest.Completing
	if !active && result == nil {
		result = p.readResult(a)
	}
	if !active && result == nil {
		host, err := p.failedProlog(ctx, job)
		if err != nil {
			return err
		}
		if host != "" {
			p.locked(func() { p.close(a, backends.Failed, "node "+host+": Slurm's Prolog failed") })
			return nil
		}
	}
	if len(job.Hosts) > 0 {
		p.locked(func() { p.markStarted(a, job, jobs) })
	}
	// A result stands by itself, unless it was Slurm that ended the job: then only Slurm knows why.
	if !active || (result != nil && !result.signalledBySlurm) {
		p.keepOutput(a, result)
		p.locked(func() { p.conclude(a, job, result) })
	}
	return nil
}

// belongsTo guards against a controller that has lost its state and given the id to another job. A plugin or the
// owner may have replaced the comment.
func (p *poller) belongsTo(job rest.Job, a *attempt) bool {
	if strings.Contains(job.Comment, "pbsgate:") {
		return strings.Contains(job.Comment, p.tag(a))
	}
	return job.User == a.Spec.User && job.Name == strings.ToValidUTF8(a.Spec.Name, "_")
}

func describeWait(job rest.Job) string {
	text := "pending in Slurm"
	switch {
	case job.State == rest.Configuring:
		text = "Slurm is preparing its nodes"
	case job.Reason != "":
		text += ", for the reason " + job.Reason
	}
	if job.State == rest.Pending && job.Started.After(time.Now()) {
		text += ", and expected to start at " + job.Started.Local().Format(time.DateTime)
	}
	return text
}

// markStarted needs the lock.
func (p *poller) markStarted(a *attempt, job rest.Job, jobs map[int64]rest.Job) {
	s, phase := &a.status, backends.Running
	if job.State == rest.Suspended {
		phase = backends.Suspended
	}
	if (s.Phase == phase && s.Paused == job.Paused) || !p.isOpen(a) {
		return
	}
	// Slurm does not tell the script's process id, so its own id stands in.
	s.Phase, s.Session, s.Started, s.Slots = phase, int(a.id), cmp.Or(s.Started, job.Started, time.Now()), nil
	s.Paused, s.Usage.Walltime = job.Paused, max(time.Since(s.Started)-job.Paused, 0)
	if phase == backends.Suspended {
		s.Usage.Walltime = job.RanBefore
	}
	for i, part := range a.parts {
		if i > 0 {
			job = jobs[a.id+int64(i)]
		}
		for _, host := range job.Hosts {
			cores := part.TasksPerNode * part.CPUsPerTask
			if cores == 0 || part.WholeHost {
				cores = cmp.Or(host.CPUs, max(part.Tasks*part.CPUsPerTask/len(job.Hosts), 1))
			}
			s.Slots = append(s.Slots, backends.Slot{Host: host.Host, Cores: firstNumbers(cores), GPUs: firstNumbers(part.GPUs)})
		}
	}
	a.retryAt, p.pause, p.nodesStale = time.Time{}, briskPoll, true
	p.unreported = append(p.unreported, *s)
}

func firstNumbers(count int) []int {
	var numbers []int
	for n := range count {
		numbers = append(numbers, n)
	}
	return numbers
}

// conclude closes an attempt from what Slurm and the wrapper have said. The result may be nil. It needs the lock.
func (p *poller) conclude(a *attempt, job rest.Job, r *result) {
	s := &a.status
	p.pause, p.nodesStale = briskPoll, true
	if s.Started.IsZero() && r == nil {
		if a.withdraw {
			p.close(a, backends.Withdrawn, "")
		} else {
			p.close(a, backends.Refused, fmt.Sprintf("Not run: job %d ended in Slurm as %s before it started", a.id, job.State))
		}
		return
	}
	if s.Ended = job.Ended; s.Ended.IsZero() || s.Ended.After(time.Now()) {
		s.Ended = time.Now()
	}
	var phase backends.Phase
	var reason string
	if r != nil {
		r.fill(s)
		phase, reason = r.phase, r.reason()
	} else {
		s.Usage.Walltime = max(s.Ended.Sub(s.Started)-s.Paused, 0)
		phase, s.ExitStatus, reason = fromExitCode(job, a.kill != nil)
	}
	if phase != backends.Failed && len(s.Slots) > 0 {
		p.failures.Start(a.Key, s.Slots[0].Host, time.Now())
	}
	switch {
	case phase == backends.Failed:
		phase = p.judgeFailure(a, reason)
	case job.State == rest.Timeout && (r == nil || r.signalledBySlurm):
		phase, s.ExitStatus, reason = backends.Ended, backends.ExitWalltime, "Job killed: it reached its time limit in Slurm"
	case job.State == rest.OutOfMemory && (r == nil || r.status != 0):
		phase, s.ExitStatus, reason = backends.Ended, backends.ExitMemory, "Job killed: it reached its memory limit in Slurm"
	case r != nil && !r.signalledBySlurm:
	case job.State == rest.Cancelled:
		phase, reason = backends.Ended, "The job was cancelled in Slurm"
		if r == nil {
			s.ExitStatus = exitTerminated
		}
	case job.State != rest.Completed && job.State != rest.Failed && job.State != "":
		phase, s.Interrupted, reason = backends.Lost, true, fmt.Sprintf("The job ended in Slurm as %s", job.State)
	}
	p.close(a, phase, reason)
}

// fromExitCode is the last resort. The wrapper exits with the script's status, or 128+N for any signal.
func fromExitCode(job rest.Job, killed bool) (phase backends.Phase, status int, reason string) {
	switch {
	case job.Signal != 0:
		return backends.Ended, backends.ExitSignalled + job.Signal, "The job's wrapper was killed, so its output may not have been delivered"
	case job.State == rest.Completed && job.ExitCode == 0:
		return backends.Ended, 0, ""
	case job.ExitCode == 0:
		// Some releases' accounting has 0 for every job that failed.
		return backends.Lost, 0, "The job failed, and Slurm does not say with what status"
	case killed && job.ExitCode > 128:
		return backends.Ended, backends.ExitSignalled + job.ExitCode - 128, ""
	}
	return backends.Ended, job.ExitCode, ""
}

// recall finds out what became of a job that the controller has forgotten: from the wrapper's file if this host
// shares the folder, or else from Slurm's accounting.
func (p *poller) recall(ctx context.Context, a *attempt) error {
	r := p.readResult(a)
	job, err := p.client.Accounted(ctx, a.id)
	switch {
	case err != nil && r == nil && (errors.Is(err, rest.ErrUnavailable) || errors.Is(err, rest.ErrToken)):
		p.locked(func() { a.waiting = "Slurm has forgotten the job, and its accounting does not answer" })
		return ctx.Err()
	case err != nil || job.User != a.Spec.User || (job.Comment != "" && !p.belongsTo(job, a)):
		job = rest.Job{}
	case r == nil:
		r = parseResult(strings.TrimPrefix(job.Comment, p.tag(a)+" "))
	}
	p.keepOutput(a, r)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !a.mayRun:
		p.close(a, backends.Withdrawn, "")
		return nil
	case r == nil && (job.State == "" || job.State == rest.Pending || job.State == rest.Running):
		a.status.Ended = time.Now()
		p.close(a, backends.Lost, fmt.Sprintf("Slurm has forgotten job %d, and no record of how it ended can be found", a.id))
		return nil
	case r != nil && len(r.hosts) > 0:
		job.Hosts, job.Started, job.Ended = r.hosts, r.written.Add(-r.usage.Walltime), r.written
	}
	if len(job.Hosts) > 0 {
		p.markStarted(a, job, nil)
	}
	p.conclude(a, job, r)
	return nil
}
