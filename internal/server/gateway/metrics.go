package gateway

import (
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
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

// countJobs passes over elements, since their array's tally has them all, with a row or without.
func (m *meter) countJobs(previous *snapshot.State, changed map[pbs.ID]*pbs.Job) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, job := range changed {
		if job == nil || id.IsElement() {
			continue
		}
		var before pbs.Tally
		if old := previous.Row(id); old != nil {
			before = old.Tally()
		} else {
			m.Submissions++
		}
		now := job.Tally()
		m.Succeeded += max(now.Succeeded-before.Succeeded, 0)
		m.Failed += max(now.Failed-before.Failed, 0)
		m.Dropped += max(now.Dropped-before.Dropped, 0)
	}
}

// Counters returns the counts so far.
func (g *Gateway) Counters() Counters {
	g.meter.mu.Lock()
	defer g.meter.mu.Unlock()
	return g.meter.Counters
}
