package slurm

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// Revise implements [backends.Reviser].
func (b *Backend) Revise(revised backends.Attempt) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a := b.sent[revised.Key]; a != nil {
		a.revised = &revised
		a.wake.ring()
	}
}

// Park implements [backends.Reviser].
func (b *Backend) Park(k backends.Key, parked bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a := b.sent[k]; a != nil {
		a.park = parked
		a.wake.ring()
		b.toDispatch.ring()
	}
}

// Unhold implements [backends.Reviser]. It only makes the hold the gateway's own, which is lifted unless the job is
// parked.
func (b *Backend) Unhold(ctx context.Context, k backends.Key, isAdministrator bool) error {
	return b.withJob(ctx, k, func(s *session, a *attempt, job rest.Job) error {
		var parked bool
		s.locked(func() { parked = a.park })
		switch byAdministrator := holderOf(job) == backends.ByAdministrator; {
		case !job.Held:
			return nil
		case byAdministrator && (!isAdministrator || parked):
			return backends.ErrHeldByAdministrator
		case byAdministrator:
			if err := s.hold(ctx, a, s.self, false); err != nil {
				return err
			}
		}
		s.locked(func() {
			a.remote.Hold = ""
			a.remote.Parked = true
			s.tell(a)
		})
		a.wake.ring()
		return s.flush()
	})
}

// revise puts a new revision in force. Where that cannot be done in place, or may have been half done, the job is taken
// back instead.
func (s *session) revise(ctx context.Context, a *attempt, job rest.Job, revised *backends.Attempt) error {
	err := s.amend(ctx, a, job, revised)
	s.mu.Lock()
	defer s.mu.Unlock()
	defer a.wake.ring()
	if a.revised == revised {
		a.revised = nil
	}
	if err != nil {
		s.opts.Log.Debug().Err(err).Str("job", a.Spec.ID).Msg("A job cannot be changed in Slurm, and is submitted anew.")
		a.withdraw = true
		return nil
	}
	a.Attempt = *revised
	s.count(a, a.counted)
	a.remote.Revision = revised.Revision
	s.stir(a)
	s.tell(a)
	return nil
}

func (s *session) amend(ctx context.Context, a *attempt, job rest.Job, revised *backends.Attempt) error {
	m, err := s.amendment(a, job, revised)
	if err != nil || (m.Comment == "" && reflect.DeepEqual(m.From, m.To)) {
		return err
	}
	if m.NeedsHold() && !job.Held {
		// The next step releases it.
		s.locked(func() { a.remote.Released = false })
		if pinned, err := s.pin(ctx, a, job); !pinned {
			return errors.Join(err, errors.New("it has started"))
		}
		job.Held = true
	}
	if job.Held && m.From.Nice != m.To.Nice {
		return errors.New("a new priority would lift its hold")
	}
	if err := s.client.Amend(ctx, a.Spec.User, a.id, m); err != nil {
		return err
	}
	// A plugin may have had its say.
	job, _, err = s.read(ctx, a)
	if err == nil && m.Comment != "" && (!strings.Contains(job.Comment, m.Comment) || job.Output != m.Output) {
		err = errors.New("the comment or the output is not what was asked for")
	}
	if err == nil {
		s.locked(func() {
			a.parts = m.To.Parts
			if m.From.Minutes != m.To.Minutes {
				s.noteOwnLimit(a, job.Minutes)
			}
		})
	}
	return err
}

// amendment works out what must change in Slurm's job, and in the wrapper.
func (s *session) amendment(a *attempt, job rest.Job, revised *backends.Attempt) (m rest.Amendment, err error) {
	before, after := a.Spec, revised.Spec
	if s.needsNewPlace(before, after) {
		return m, errors.New("it counts against other limits")
	}
	nodes := s.knownCluster()
	m.From, _ = s.translate(before, nodes)
	m.To, _ = s.translate(after, nodes)
	old, oldErr := s.headOf(&a.Attempt, m.From)
	next, nextErr := s.headOf(revised, m.To)
	if err := errors.Join(oldErr, nextErr); err != nil {
		return m, err
	}
	m.From, m.To = withValidName(m.From), withValidName(m.To)
	m.From.Minutes, m.To.Minutes = job.Minutes, job.Minutes
	chosenThere := max(a.remote.Walltime, 0) == after.Request.Walltime && a.remote.Walltime != 0
	sameTimes := before.Request.Walltime == after.Request.Walltime && before.KillDelay == after.KillDelay
	if !chosenThere && (!sameTimes || m.From.Partition != m.To.Partition) {
		m.To.Minutes = nodes.timeLimit(m.To.Partition, after.Request.Walltime, after.KillDelay)
	}
	changes, err := next.changesSince(old)
	if err != nil || changes == "" {
		return m, err
	}
	if a.remote.Wrapper < wrapperAmends {
		return m, errors.New("its wrapper reads no amendments")
	}
	earlier := ""
	if isAmended(job) {
		earlier, err = openAmendments(job.Comment, after)
		if err != nil {
			return m, err
		}
	}
	m.Comment = s.label(&a.Attempt) + " " + sealAmendments(earlier+changes, after)
	m.Output = nextAmendedOutput(job)
	if len(m.Comment) > maxCommentBytes {
		return m, fmt.Errorf("the change takes %d bytes", len(m.Comment))
	}
	return m, nil
}
