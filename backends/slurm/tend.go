package slurm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// cancelMargin is how long after the kill delay a wrapper that has not obeyed is cancelled by Slurm.
const cancelMargin = 30 * time.Second

// tend does the next thing that is wanted of a job which has just been read.
func (s *session) tend(ctx context.Context, a *attempt, job rest.Job) error {
	s.mu.Lock()
	open, withdraw, park, kill, revised, remote := s.isOpen(a), a.withdraw, a.park, a.kill, a.revised, a.remote
	limitTold := a.limitTold
	s.mu.Unlock()
	switch {
	case !open:
	case job.State != rest.Pending && kill != nil:
		return s.pressKill(ctx, a, job, kill)
	case job.State == rest.Running && remote.Walltime != 0 && !limitTold && !a.Inherited:
		return s.tellLimit(ctx, a, job, remote.Walltime)
	case job.State != rest.Pending:
	case withdraw:
		return s.takeBack(ctx, a, job)
	case park && !remote.Parked && remote.ReleaseInDoubt:
		s.locked(func() { a.withdraw = true })
		return s.takeBack(ctx, a, job)
	case park && (!job.Held || !remote.Parked):
		return s.parkJob(ctx, a, job)
	case revised != nil:
		return s.revise(ctx, a, job, revised)
	case !park && remote.Hold == "" && (remote.Parked || (!remote.Released && !a.Inherited)):
		return s.release(ctx, a)
	case lacksRoomForMargin(a, job):
		return s.setTimeLimit(ctx, a, a.Spec.User, minutesIn(a.Spec.Request.Walltime))
	}
	return nil
}

// release lets a job start, once its id is on disk.
func (s *session) release(ctx context.Context, a *attempt) error {
	s.locked(func() { s.announceRelease(a) })
	if err := s.flush(); err != nil {
		return err
	}
	s.mu.Lock()
	if !a.counted && s.isOpen(a) && !s.take(a) {
		// It has to wait in line with those that have not been sent.
		s.close(a, backends.Withdrawn, "")
	}
	open := s.isOpen(a)
	if open {
		a.mayRun = true
		s.count(a, true)
	}
	s.mu.Unlock()
	if !open {
		return nil
	}
	if err := s.hold(ctx, a, a.Spec.User, false); err != nil {
		return err
	}
	s.locked(func() { s.markReleased(a) })
	return nil
}

// markReleased needs the lock.
func (b *Backend) markReleased(a *attempt) {
	if a.remote.Parked {
		defer b.toReport.ring()
	}
	a.remote.Released = true
	a.remote.Parked = false
	b.count(a, b.isOpen(a))
	b.stir(a)
	b.note(a)
}

func (s *session) hold(ctx context.Context, a *attempt, user string, held bool) error {
	for part := range a.parts {
		if err := s.client.Hold(ctx, user, a.id+int64(part), held); err != nil {
			return err
		}
	}
	return nil
}

// stopperOf returns in whose name a job is stopped. Only root can stop that of an account which has gone.
func (s *session) stopperOf(a *attempt) string {
	if _, err := s.accounts.Submitter(a.Spec.User, a.Spec.UID); err != nil && s.self == "root" {
		return s.self
	}
	return a.Spec.User
}

// pin holds a job and then looks. It reports whether the job is still pending, and so can no longer start.
func (s *session) pin(ctx context.Context, a *attempt, job rest.Job) (bool, error) {
	if job.Held {
		return true, nil
	}
	holdErr := s.hold(ctx, a, s.stopperOf(a), true)
	if errors.Is(holdErr, rest.ErrUnavailable) {
		return false, holdErr
	}
	job, _, err := s.read(ctx, a)
	switch {
	case err != nil:
		return false, err
	case job.State != rest.Pending:
		a.wake.ring()
		return false, nil
	case holdErr != nil && !job.Held:
		return false, fmt.Errorf("the job cannot be held in Slurm: %w", holdErr)
	}
	return true, nil
}

func (s *session) takeBack(ctx context.Context, a *attempt, job rest.Job) error {
	pinned, err := s.pin(ctx, a, job)
	// A plugin may forbid every change.
	cannotHold := errors.Is(err, rest.ErrRejected) || errors.Is(err, rest.ErrUnexplained)
	var holdMayBeLifted bool
	s.locked(func() { holdMayBeLifted = pinned && a.remote.ReleaseInDoubt })
	if cannotHold || holdMayBeLifted {
		// The next look tells whether the job had started.
		a.wake.ring()
		return s.client.Cancel(ctx, s.stopperOf(a), job)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a.pinned = pinned
	switch {
	case pinned && a.refusal != "":
		s.close(a, backends.Refused, a.refusal)
	case pinned:
		s.close(a, backends.Withdrawn, "")
	}
	return err
}

func (s *session) parkJob(ctx context.Context, a *attempt, job rest.Job) error {
	// From here on a hold is taken for ours, even if the reply to it is lost.
	s.locked(func() { a.remote.Released = false })
	pinned, err := s.pin(ctx, a, job)
	if pinned {
		s.locked(func() {
			a.remote.Parked = true
			s.count(a, false)
			s.tell(a)
		})
		a.wake.ring()
	}
	return err
}

// pressKill has the wrapper end the job, since Slurm's own kill knows only the site's KillWait. It rings again at
// each turn, as a wrapper that had not started yet will have missed it.
func (s *session) pressKill(ctx context.Context, a *attempt, job rest.Job, kill *killing) error {
	overdue := !kill.posted.IsZero() && time.Since(kill.posted) > kill.grace+cancelMargin
	switch {
	case kill.cancelled || job.State == rest.Completing:
		return nil
	case kill.posted.IsZero() && job.State == rest.Running:
		s.locked(func() { s.stir(a) })
		err := s.post(ctx, a, job, fmt.Sprintf("kill:%d", int(kill.grace.Seconds())))
		if errors.Is(err, rest.ErrUnavailable) && !errors.Is(err, rest.ErrUnexplained) {
			return err
		}
		kill.posted = time.Now()
		if !errors.Is(err, errUnreachable) {
			return nil
		}
	case job.State == rest.Running && !overdue:
		return s.ringAgain(ctx, a, job)
	}
	// A wrapper that is suspended, or has not been started, obeys no letter.
	err := s.client.Cancel(ctx, s.stopperOf(a), job)
	kill.cancelled = err == nil
	return err
}
