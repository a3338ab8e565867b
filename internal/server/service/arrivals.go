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
	// parts counts those of its draft.
	parts uint32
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
	a := &Arrival{
		ID: job.FullID(), Interactive: job.Interactive, service: s, caller: c.Caller, job: job, ended: make(chan struct{}),
	}
	s.arrivals.mu.Lock()
	defer s.arrivals.mu.Unlock()
	if s.arrivals.underWay == nil {
		s.arrivals.underWay = map[int64]chan struct{}{}
	}
	s.arrivals.underWay[a.job.ID.Seq] = a.ended
	return a, nil
}

// Keep stores the next part of the script. If the server dies, the next one submits the request with the parts so far.
func (a *Arrival) Keep(request *api.Submission, part []byte) error {
	a.parts++
	return a.service.Gateway.KeepDraft(a.caller, request, a.job.ID.Seq, a.parts-1, part)
}

// Submit admits the job, and ends the arrival either way.
func (a *Arrival) Submit(whole *api.Submission) error {
	err := a.service.Gateway.SubmitReserved(a.caller, whole, a.job.ID.Seq)
	if err != nil {
		a.Drop()
		return err
	}
	a.end()
	return nil
}

// Drop ends the arrival without a job.
func (a *Arrival) Drop() {
	if a.parts > 0 {
		// This fails only in an outage, after which the client cannot know what became of the job.
		_ = a.service.Gateway.DropDraft(a.job.ID.Seq)
	}
	a.end()
}

func (a *Arrival) end() {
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
