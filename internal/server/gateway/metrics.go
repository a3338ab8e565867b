package gateway

import (
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// CommitBounds are the upper ends, in seconds, of [Counters.CommitsWithin].
var CommitBounds = [...]float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10}

// Counters count from the server's start.
type Counters struct {
	// Submissions counts an array as one. The three ends count its elements.
	Submissions                int
	Succeeded, Failed, Dropped int
	// Commits includes those that failed.
	Commits, FailedCommits int
	CommitsWithin          [len(CommitBounds)]int
	CommitTime             time.Duration
	// Failing is set from a commit that fails until one succeeds.
	Failing bool
}

type meter struct {
	mu sync.Mutex
	Counters
	waits waitBook
}

func (m *meter) countCommit(took time.Duration, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Commits++
	m.CommitTime += took
	m.Failing = err != nil
	m.FailedCommits += countIf(m.Failing)
	for i, bound := range CommitBounds {
		m.CommitsWithin[i] += countIf(took.Seconds() <= bound)
	}
}

// countJobs takes the ends of elements from their array, since its tally has them all, with a row or without.
func (m *meter) countJobs(previous *snapshot.State, change *store.Change, now int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waits.follow(previous, change.Jobs, now)
	if change.Config != nil {
		m.waits.forgetDeletedQueues(change.Config)
	}
	for id, job := range change.Jobs {
		if job == nil || id.IsElement() {
			continue
		}
		var before pbs.Tally
		if old := previous.Row(id); old != nil {
			before = old.Tally()
		} else {
			m.Submissions++
		}
		after := job.Tally()
		m.Succeeded += max(after.Succeeded-before.Succeeded, 0)
		m.Failed += max(after.Failed-before.Failed, 0)
		m.Dropped += max(after.Dropped-before.Dropped, 0)
	}
}

// Counters returns the counts so far.
func (g *Gateway) Counters() Counters {
	g.meter.mu.Lock()
	defer g.meter.mu.Unlock()
	return g.meter.Counters
}
