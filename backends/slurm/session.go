package slurm

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

const (
	// healthInterval is the time between checks of a Slurm that gives no cause for one, and recheckPause the least.
	healthInterval = 15 * time.Second
	recheckPause   = time.Second
	// reportInterval is how long a report that nobody waits for may wait for others.
	reportInterval = time.Second
)

// session is a backend at work.
type session struct {
	*Backend
	client *rest.Client
	// self is the user as whom the backend reads.
	self   string
	report func(...backends.Status) error
	tasks  sync.WaitGroup
	pacers pacers
	// batched is set while the states of all our jobs are read in one request.
	batched atomic.Bool

	// The backend's lock guards the rest.
	// relays has the last submission of each user who has one under way.
	relays   map[string]*relay
	nodes    survey
	listings map[string]*listing
	// doubtUntil is how long a submission whose reply was lost may still turn up as a job.
	doubtUntil time.Time
}

// Run implements [backends.Backend].
func (b *Backend) Run(ctx context.Context, report func(...backends.Status) error) {
	defer b.book.Close()
	self, err := b.accounts.ByUID(uint32(os.Geteuid()))
	for ; err != nil; self, err = b.accounts.ByUID(uint32(os.Geteuid())) {
		b.noteTrouble(err)
		if !sleep(ctx, recheckPause, nil) {
			return
		}
	}
	s := &session{
		Backend: b, self: self.Name, report: report,
		pacers: newPacers(), relays: map[string]*relay{}, listings: map[string]*listing{},
	}
	config := b.opts.restConfig(self.Name)
	config.Resubmitted = func() { s.locked(s.doubt) }
	s.client = rest.New(config)
	defer s.client.Close()
	defer s.tasks.Wait()
	b.session = s
	close(b.started)
	b.locked(func() {
		for _, a := range b.sent {
			s.tasks.Go(func() { s.follow(ctx, a) })
		}
	})
	tasks := []func(context.Context){s.keepReporting, s.watchHealth, s.watchStates, s.keepListing, s.keepDispatching}
	for _, task := range tasks {
		s.tasks.Go(func() { task(ctx) })
	}
}

// running returns the session, which a backend that has only just been made does not have yet.
func (b *Backend) running(ctx context.Context) (*session, error) {
	select {
	case <-b.started:
		return b.session, nil
	case <-ctx.Done():
		return nil, errors.New("the backend has not started")
	}
}

func (s *session) keepReporting(ctx context.Context) {
	for sleep(ctx, reportInterval, s.toReport) {
		// What is not stored stays queued.
		_ = s.flush()
	}
}

// flush stores the reports that are waiting. When it returns nil, so are all that were queued before it was called.
func (s *session) flush() error {
	s.reporting.Lock()
	defer s.reporting.Unlock()
	var statuses []backends.Status
	s.locked(func() { statuses, s.unreported = s.unreported, nil })
	if len(statuses) == 0 {
		return nil
	}
	err := s.report(statuses...)
	if err != nil {
		s.locked(func() { s.unreported = append(statuses, s.unreported...) })
	}
	return err
}

// watchHealth alone decides whether Slurm is away. A request about one job may fail for reasons of its own.
func (s *session) watchHealth(ctx context.Context) {
	for ctx.Err() == nil {
		var err error
		if s.knownCluster().read.IsZero() {
			// Nothing can be submitted without the nodes.
			err = s.readNodes(ctx)
		} else {
			_, err = s.client.Partitions(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		s.noteTrouble(err)
		if sleep(ctx, recheckPause, nil) && err == nil {
			sleep(ctx, healthInterval, s.toCheck)
			s.refreshNodes(healthInterval)
		}
	}
}

// suspect has Slurm's health checked, if an error may mean that it is away.
func (b *Backend) suspect(err error) {
	if errors.Is(err, rest.ErrUnavailable) || errors.Is(err, rest.ErrToken) {
		b.toCheck.ring()
	}
}

// noteTrouble logs when Slurm stops answering, and when it answers again.
func (b *Backend) noteTrouble(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err != nil && b.trouble == nil:
		b.troubleSince = time.Now()
		b.answering = make(chan struct{})
		b.opts.Log.Warn().Err(err).Msg("Slurm does not answer. Jobs are still accepted and wait for it. Run pbsgate doctor.")
	case err == nil && b.trouble != nil:
		close(b.answering)
		b.opts.Log.Info().Msg("Slurm answers again.")
		b.reopenLanes("")
	}
	b.trouble = err
	b.toDispatch.ring()
}

// awaitSlurm waits out an outage, and reports whether ctx is still going.
func (b *Backend) awaitSlurm(ctx context.Context) bool {
	var answering chan struct{}
	b.locked(func() { answering = b.answering })
	select {
	case <-answering:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
