package slurm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// The pause between looks at a job starts short after anything has happened to it, and grows while nothing does.
const (
	briskLook = 100 * time.Millisecond
	// stirTime is for how long a job is looked at briskly.
	stirTime = 2 * time.Second
	// The longest pause is calmLook, or detailLook where a change of state is noticed without a look.
	calmLook   = time.Second
	detailLook = 5 * time.Second
	// manyToWatch is the number of jobs from which looks at each are slower than a short list of all.
	manyToWatch = 30
)

// follow looks after one job in Slurm until its attempt is closed.
func (s *session) follow(ctx context.Context, a *attempt) {
	for failures := 0; s.awaitSlurm(ctx) && s.isFollowed(a); {
		err := s.inTurn(ctx, a, func() error { return s.look(ctx, a) })
		if err == nil {
			failures = 0
			s.pause(ctx, a)
			continue
		}
		failures++
		s.suspect(err)
		s.locked(func() { a.waiting = err.Error() })
		sleep(ctx, backoff(failures), a.wake)
	}
	s.clearAway(ctx, a)
}

func (s *session) isFollowed(a *attempt) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isOpen(a)
}

func (s *session) inTurn(ctx context.Context, a *attempt, work func() error) error {
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
		return work()
	case <-ctx.Done():
		return fmt.Errorf("an earlier request about the job has not been answered: %w", ctx.Err())
	}
}

// pause waits until the next look is due, or there is a cause for one.
func (s *session) pause(ctx context.Context, a *attempt) {
	s.mu.Lock()
	calm := time.Since(a.stirred)
	longest, pacer := calmLook, s.pacers.pending
	if s.batched.Load() && a.kill == nil {
		longest = detailLook
	}
	switch {
	case calm < stirTime || a.kill != nil:
		pacer = s.pacers.stirred
	case a.status.Phase.Started():
		pacer = s.pacers.running
	}
	s.mu.Unlock()
	if await(ctx, time.After(min(max(calm/8, briskLook), longest)), a.wake) {
		await(ctx, pacer.C, a.wake)
	}
}

// stir notes that something has happened to a job, so more may. It needs the lock.
func (b *Backend) stir(a *attempt) {
	a.stirred = time.Now()
	b.toWatch.ring()
}

// stirSuccessors has a look at the jobs that may have started along with one, or in its place. It needs the lock.
func (s *session) stirSuccessors(a *attempt) {
	if s.batched.Load() {
		return
	}
	var oldest, next *attempt
	for _, other := range s.sent {
		if other == a || other.status.Phase != backends.Waiting || !other.remote.Released || other.park {
			continue
		}
		if oldest == nil || other.id < oldest.id {
			oldest = other
		}
		if other.id > a.id && (next == nil || other.id < next.id) {
			next = other
		}
	}
	for _, successor := range []*attempt{oldest, next} {
		if successor != nil {
			s.stir(successor)
			successor.wake.ring()
		}
	}
}

// read returns an attempt's job, and all its parts. It fails with [rest.ErrUnknownJob] also if the id is another's now.
func (s *session) read(ctx context.Context, a *attempt) (rest.Job, []rest.Job, error) {
	parts, err := s.client.Records(ctx, s.self, a.id)
	if err != nil {
		return rest.Job{}, nil, err
	}
	job, err := rest.Find(parts, a.id)
	var submitted time.Time
	s.locked(func() { submitted = a.remote.Submitted })
	if err == nil && !a.is(job, submitted) {
		err = rest.ErrUnknownJob
	}
	return job, parts, err
}

func (s *session) look(ctx context.Context, a *attempt) error {
	job, parts, err := s.read(ctx, a)
	switch {
	case errors.Is(err, rest.ErrUnknownJob):
		return s.recall(ctx, a)
	case err != nil:
		return err
	}
	return s.meet(ctx, a, job, parts)
}

// meet brings an attempt up to date with its job, and then the job with what is wanted of it.
func (s *session) meet(ctx context.Context, a *attempt, job rest.Job, parts []rest.Job) error {
	if err := s.observe(ctx, a, job, parts); err != nil {
		return err
	}
	return s.tend(ctx, a, job)
}

// watchStates reads the states of all our jobs in one request, where the API has that.
func (s *session) watchStates(ctx context.Context) {
	stirred := time.Now()
	for s.awaitSlurm(ctx) {
		began := time.Now()
		err := s.readStates(ctx)
		if errors.Is(err, errors.ErrUnsupported) {
			s.batched.Store(false)
			// Slurm may be upgraded meanwhile.
			sleep(ctx, listInterval, nil)
			continue
		}
		s.suspect(err)
		const duty = 10
		sleep(ctx, min(max(briskLook, duty*time.Since(began)), detailLook), nil)
		if !await(ctx, time.After(min(time.Since(stirred)/8, calmLook/2)), s.toWatch) {
			stirred = time.Now()
		}
	}
}

func (s *session) readStates(ctx context.Context) error {
	var ids []int64
	s.locked(func() {
		for _, a := range s.sent {
			if a.status.Handle != "" {
				ids = append(ids, a.id)
			}
		}
	})
	if len(ids) == 0 {
		sleep(ctx, healthInterval, s.toWatch)
		return nil
	}
	states, err := s.client.States(ctx, ids)
	s.batched.Store(err == nil)
	s.wakeChanged(states)
	return err
}

// wakeChanged has a look at each of the jobs whose state is not the one that was last seen.
func (b *Backend) wakeChanged(states map[int64]rest.State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.sent {
		if state, asked := states[a.id]; asked && a.state != "" && state != a.state {
			// A job that Slurm has forgotten differs each time, and must keep to its pauses.
			a.state = state
			a.wake.ring()
		}
	}
}

// clearAway removes what a closed attempt leaves behind: a held job in Slurm, or else the wrapper's files. It may fail
// quietly, since a sweep cancels a held job, and later wrappers remove old files.
func (s *session) clearAway(ctx context.Context, a *attempt) {
	// Nothing is cleared away before the report that allows it is on disk.
	for ctx.Err() == nil && s.flush() != nil {
		sleep(ctx, reportInterval, nil)
	}
	if ctx.Err() != nil {
		return
	}
	var ran, pinned bool
	s.locked(func() { ran, pinned = !a.status.Started.IsZero(), a.pinned })
	if ran {
		s.removeFiles(ctx, a)
	}
	if ran && !pinned {
		return
	}
	job, _, err := s.read(ctx, a)
	if err == nil && job.State.Waiting() {
		err = s.client.Cancel(ctx, s.stopperOf(a), job)
	}
	if err != nil && !errors.Is(err, rest.ErrUnknownJob) {
		s.locked(s.doubt)
	}
}
