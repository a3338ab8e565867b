package service

import (
	"context"
	"sync"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// arrivals holds, by job number, a channel for each [Arrival], which is closed at its end.
type arrivals struct {
	mu       sync.Mutex
	underWay map[int64]chan struct{}
}

// Arrival is a job that has its id before it has its script. Until it is submitted or dropped, a request that names it
// waits, so that nobody is told that there is no such job.
type Arrival struct {
	ID          string
	Interactive bool

	service *Service
	caller  access.Caller
	job     *pbs.Job
	ended   chan struct{}
}

// Announce checks a submission that lacks its script, and sets a number aside for it, which no other job will get.
// Without an error, call [Arrival.Submit] or [Arrival.Drop].
func (s *Service) Announce(ctx context.Context, c *Caller, submission *api.Submission) (*Arrival, error) {
	if err := s.beforeSubmitting(ctx, c, submission); err != nil {
		return nil, err
	}
	job, err := s.Gateway.Reserve(c.Caller, submission)
	if err != nil {
		return nil, err
	}
	a := &Arrival{job.FullID(), job.Interactive, s, c.Caller, job, make(chan struct{})}
	s.arrivals.mu.Lock()
	defer s.arrivals.mu.Unlock()
	if s.arrivals.underWay == nil {
		s.arrivals.underWay = map[int64]chan struct{}{}
	}
	s.arrivals.underWay[a.job.ID.Seq] = a.ended
	return a, nil
}

// Submit admits the job, and ends the arrival either way.
func (a *Arrival) Submit(whole *api.Submission) error {
	defer a.Drop()
	return a.service.Gateway.SubmitReserved(a.caller, whole, a.job.ID.Seq)
}

// Drop ends the arrival.
func (a *Arrival) Drop() {
	a.service.Gateway.Unreserve(a.job)
	all := &a.service.arrivals
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.underWay, a.job.ID.Seq)
	close(a.ended)
}

// awaitArrivals returns when none of the jobs is on its way.
func (s *Service) awaitArrivals(ctx context.Context, c *Caller, jobs ...string) error {
	for _, text := range jobs {
		id, _, ok := pbs.ParseID(text)
		s.arrivals.mu.Lock()
		ended := s.arrivals.underWay[id.Seq]
		s.arrivals.mu.Unlock()
		if !ok || ended == nil {
			continue
		}
		c.Turn.Pause()
		select {
		case <-ended:
		case <-ctx.Done():
			return snapshot.ErrStopping
		}
		if err := c.Turn.Resume(ctx); err != nil {
			return err
		}
	}
	return nil
}
