package gateway

import (
	"maps"
	"time"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// WaitBounds are the upper ends, in seconds, of [Waits.Within].
var WaitBounds = [...]float64{1, 10, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400, 7 * 86400}

// Waits describes how long a queue's jobs wait. Time on hold, or behind a start time, a dependency or a slot limit,
// is no wait. All times are in seconds.
type Waits struct {
	// Starts, Within and Sum are of the jobs and elements that have started since the server did.
	Starts int
	Within [len(WaitBounds)]int
	Sum    int64
	// Longest is of those that still wait.
	Longest int64
}

// waitBook follows the waits commit by commit, so that reading them takes no walk over the jobs.
type waitBook struct {
	byQueue map[string]Waits
	// waiting counts the rows that wait, by queue and since when.
	waiting *btree.BTreeG[*cohort]
	// rejoined says since when a row waits, where that is not its etime.
	rejoined map[pbs.ID]int64
}

type cohort struct {
	queue string
	since int64
	rows  int
}

func newWaitBook() waitBook {
	less := func(a, b *cohort) bool { return a.queue < b.queue || (a.queue == b.queue && a.since < b.since) }
	return waitBook{map[string]Waits{}, btree.NewG(treeDegree, less), map[pbs.ID]int64{}}
}

// waits reports whether a job, or the rest of an array, lacks only its turn.
func waits(job *pbs.Job) bool {
	switch {
	case job == nil || job.Eligible == 0 || job.Parked:
		return false
	case job.Array != nil:
		return len(job.Array.Pending) > 0 && job.AllHolds() == "" && !job.Deferred && !job.AtSlotLimit()
	}
	return job.State() == pbs.Queued
}

func (b *waitBook) since(job *pbs.Job) int64 { return max(job.Eligible, b.rejoined[job.ID]) }

func (b *waitBook) count(queue string, since int64, rows int) {
	key := &cohort{queue, since, rows}
	known, found := b.waiting.Get(key)
	switch {
	case !found:
		b.waiting.ReplaceOrInsert(key)
	case known.rows+rows == 0:
		b.waiting.Delete(key)
	default:
		known.rows += rows
	}
}

func (b *waitBook) join(job *pbs.Job, since int64) {
	if since > job.Eligible {
		b.rejoined[job.ID] = since
	}
	b.count(job.Queue, b.since(job), 1)
}

// load takes in a stored job. One that has run before was queued again by its last change at the latest.
func (b *waitBook) load(job *pbs.Job) {
	switch {
	case !waits(job):
	case job.Starts > 0:
		b.join(job, job.Modified)
	default:
		b.join(job, job.Eligible)
	}
}

func (b *waitBook) follow(previous *snapshot.State, changed map[pbs.ID]*pbs.Job, now int64) {
	// A new element has waited as long as its array had before this change, so the arrays come last.
	var arrays []pbs.ID
	for id, job := range changed {
		if id.Index == pbs.WholeArray {
			arrays = append(arrays, id)
		} else {
			b.followJob(previous, id, job, now)
		}
	}
	for _, id := range arrays {
		b.followJob(previous, id, changed[id], now)
	}
}

func (b *waitBook) followJob(previous *snapshot.State, id pbs.ID, job *pbs.Job, now int64) {
	old, since := previous.Row(id), now
	if waits(old) && waits(job) && old.Queue == job.Queue && old.Eligible == job.Eligible {
		return
	}
	if waits(old) {
		since = b.since(old)
		b.count(old.Queue, since, -1)
		delete(b.rejoined, id)
	} else if old == nil && id.IsElement() && waits(previous.Row(id.Array())) {
		since = b.since(previous.Row(id.Array()))
	}
	if waits(job) {
		b.join(job, since)
	} else if job != nil && job.HasStarted() && old != nil && (waits(old) || !old.HasStarted()) {
		// The start is by a node's clock, which may be wrong.
		b.countStart(job.Queue, max(min(job.Attempt.Started.Unix(), now)-since, 0))
	}
}

func (b *waitBook) countStart(queue string, wait int64) {
	w := b.byQueue[queue]
	w.Starts++
	w.Sum += wait
	for i, bound := range WaitBounds {
		w.Within[i] += countIf(float64(wait) <= bound)
	}
	b.byQueue[queue] = w
}

func (b *waitBook) forgetDeletedQueues(c *config.Config) {
	maps.DeleteFunc(b.byQueue, func(name string, _ Waits) bool { return c.Queue(name) == nil })
}

func (b *waitBook) of(queue string, now time.Time) Waits {
	w := b.byQueue[queue]
	b.waiting.AscendGreaterOrEqual(&cohort{queue: queue}, func(first *cohort) bool {
		if first.queue == queue {
			w.Longest = max(now.Unix()-first.since, 0)
		}
		return false
	})
	return w
}

// Waits returns those of each execution queue.
func (g *Gateway) Waits() map[string]Waits {
	byQueue := map[string]Waits{}
	g.meter.mu.Lock()
	defer g.meter.mu.Unlock()
	for _, q := range g.Query.State().Config.Queues {
		if q.Type == config.Execution {
			byQueue[q.Name] = g.meter.waits.of(q.Name, g.opts.Now())
		}
	}
	return byQueue
}
