package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

const exitTerminated = backends.ExitSignalled + int(syscall.SIGTERM)

// finish closes an attempt whose job has ended. The result may be nil.
func (s *session) finish(ctx context.Context, a *attempt, job rest.Job, r *result) error {
	if r == nil && len(job.Hosts) > 0 {
		s.noteUsage(a, s.readUsage(ctx, a))
	}
	if err := s.keepOutput(ctx, a, job, r); err != nil {
		return err
	}
	s.locked(func() {
		s.stirSuccessors(a)
		s.conclude(a, job, r)
	})
	return nil
}

// conclude closes an attempt from what Slurm and the wrapper have said. The result may be nil. It needs the lock.
func (b *Backend) conclude(a *attempt, job rest.Job, r *result) {
	s := &a.status
	if s.Started.IsZero() && r == nil {
		if a.withdraw && a.refusal == "" {
			b.close(a, backends.Withdrawn, "")
		} else {
			b.close(a, backends.Refused,
				cmp.Or(a.refusal, fmt.Sprintf("Not run: job %d ended in Slurm as %s before it started", a.id, job.State)))
		}
		return
	}
	s.Ended = job.Ended
	if s.Ended.IsZero() || s.Ended.After(time.Now()) {
		s.Ended = time.Now()
	}
	var phase backends.Phase
	var reason string
	if r != nil {
		r.fill(s)
		a.remote.Measured = true
		phase, reason = r.phase, r.reason()
	} else {
		s.Usage.Walltime = max(s.Ended.Sub(s.Started)-s.Paused, 0)
		phase, s.ExitStatus, reason = fromExitCode(job, a.kill != nil)
	}
	if phase != backends.Failed && len(s.Slots) > 0 {
		b.failures.Start(a.Key, s.Slots[0].Host, time.Now())
	}
	preempted := !job.Preempted.IsZero() || job.State == rest.Preempted
	switch {
	case phase == backends.Failed:
		phase = b.judgeFailure(a, r.sickNode, reason)
	case preempted && s.ExitStatus != backends.ExitWalltime && wasDisturbed(job, r):
		// Slurm may show a job that ends within its GraceTime as if it had ended by itself.
		s.Interrupted = true
		phase, reason = backends.Lost, "The job was preempted in Slurm"
	case job.State == rest.Timeout && (r == nil || r.signalledBySlurm):
		phase, s.ExitStatus, reason = backends.Ended, backends.ExitWalltime, "Job killed: it reached its time limit in Slurm"
	case job.OutOfMemory || (r == nil && job.Signal == int(syscall.SIGKILL) && isOverMemory(job, s)):
		phase, s.ExitStatus, reason = backends.Ended, backends.ExitMemory, "Job killed: it reached its memory limit in Slurm"
	case r != nil && !r.signalledBySlurm:
	case job.State == rest.Cancelled:
		phase, reason = backends.Ended, "The job was cancelled in Slurm"
		if r == nil {
			s.ExitStatus = exitTerminated
		}
	case job.State != rest.Completed && job.State != rest.Failed && job.State != "":
		s.Interrupted = true
		phase, reason = backends.Lost, fmt.Sprintf("The job ended in Slurm as %s", job.State)
	}
	b.close(a, phase, reason)
}

// wasDisturbed reports whether a preempted job may have been cut short. At first Slurm signals only its steps, so a
// script that had none and succeeds has done its work.
func wasDisturbed(job rest.Job, r *result) bool {
	return r == nil || r.status != 0 || r.signalledBySlurm || job.StepFailed || r.stepsUntil.After(job.Preempted)
}

// isOverMemory is for Slurm's OverMemoryKill, which leaves no trace in the job's record.
func isOverMemory(job rest.Job, s *backends.Status) bool {
	const mebibyte = 1 << 20
	limit := job.MemoryPerNode
	if len(s.Slots) > 0 {
		limit = cmp.Or(limit, job.MemoryPerCPU*int64(len(s.Slots[0].Cores)))
	}
	return limit > 0 && s.Usage.Memory >= limit*mebibyte
}

// fromExitCode is the last resort. The wrapper exits with the script's status, or 128+N for any signal.
func fromExitCode(job rest.Job, killed bool) (phase backends.Phase, status int, reason string) {
	switch {
	case job.Signal != 0:
		return backends.Ended, backends.ExitSignalled + job.Signal, "The job's wrapper was killed"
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
func (s *session) recall(ctx context.Context, a *attempt) error {
	r, hung := s.readResult(ctx, a)
	job, err := s.accounted(ctx, a)
	if _, words, _ := a.cutLabel(job.Comment); r == nil {
		r = parseResult(words)
	}
	switch {
	case r != nil || job.State.Over():
	case hung != nil:
		return fmt.Errorf("%w, and %w", rest.ErrUnknownJob, hung)
	case errors.Is(err, rest.ErrUnavailable) || errors.Is(err, rest.ErrToken):
		return fmt.Errorf("%w, and its accounting does not answer", rest.ErrUnknownJob)
	default:
		if err := s.keepOutput(ctx, a, rest.Job{}, nil); err != nil {
			return err
		}
		s.locked(func() { s.giveUp(a) })
		return nil
	}
	if r != nil && len(r.hosts) > 0 {
		job.Hosts, job.Started, job.Ended = r.hosts, r.written.Add(-r.usage.Walltime), r.written
	}
	if !job.State.Over() {
		job.State = ""
	}
	if len(job.Hosts) > 0 {
		s.locked(func() { s.markStarted(a, job, nil) })
	}
	return s.finish(ctx, a, job, r)
}

// giveUp closes an attempt of which nothing can be learnt. One that was held cannot have run. It needs the lock.
func (b *Backend) giveUp(a *attempt) {
	if !a.mayRun || (a.park && a.remote.Parked) {
		b.close(a, backends.Withdrawn, "")
		return
	}
	a.status.Ended = time.Now()
	b.close(a, backends.Lost, fmt.Sprintf("Slurm has forgotten job %d, and no record of how it ended can be found", a.id))
}

// accounted returns slurmdbd's newest record of an attempt's job, or the zero value.
func (s *session) accounted(ctx context.Context, a *attempt) (rest.Job, error) {
	records, err := s.client.Accounted(ctx, a.id)
	for _, job := range slices.Backward(records) {
		if job.ID == a.id && a.is(job, a.remote.Submitted) {
			return job, nil
		}
	}
	return rest.Job{}, err
}
