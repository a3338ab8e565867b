package gateway

import (
	"cmp"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// defaultIdleElements is how many of an array's elements wait at a backend at a time.
	defaultIdleElements = 256
	// maxIdleElements bounds that number whatever the job asks for. More would not keep a cluster any busier.
	maxIdleElements = 1024
	// defaultKeepCompleted is in seconds.
	defaultKeepCompleted = 300
)

// settle takes one step towards what the job's attributes and the configuration call for. It is safe to repeat, and
// each step touches the job again, so the job ends up where it should be whatever changed.
func (t *tx) settle(job *pbs.Job) {
	if job == nil || job.Completed != 0 {
		return
	}
	id := job.ID
	if (!id.IsElement() && !job.IsOpen() && t.g.isUnreached(id)) || t.reroute(job) || t.pair(job) {
		return
	}
	switch deferred := job.StartTime > t.now; {
	case deferred != job.Deferred:
		t.amend(job, func(next *pbs.Job) { next.Deferred = deferred })
	case (job.Eligible == 0 || job.Order.Since == 0) && isEligible(t.State, job):
		t.amend(job, func(next *pbs.Job) {
			next.Eligible, next.Order.Since = cmp.Or(job.Eligible, t.now), cmp.Or(job.Order.Since, t.now)
		})
	case job.Parked != (id.IsElement() && !job.IsOpen() && t.isReady(job)):
		t.amend(job, func(next *pbs.Job) { next.Parked = !job.Parked })
	case job.Array != nil:
		t.settleArray(job)
	case job.IsOpen():
		t.reviewAttempt(job)
	case !id.IsElement() && t.isReady(job):
		t.dispatch(job, nil)
	}
}

// isEligible reports whether nothing of the job's own keeps it from running.
func isEligible(s *snapshot.State, job *pbs.Job) bool {
	return job.AllHolds() == "" && !job.Deferred && s.Config.Queue(job.Queue).Type == config.Execution
}

func (t *tx) isReady(job *pbs.Job) bool {
	return t.g.pins[job.ID] == 0 && mayStart(t.State, job)
}

func mayStart(s *snapshot.State, job *pbs.Job) bool {
	return isEligible(s, job) && s.Config.Server.Scheduling.Value && s.Config.Queue(job.Queue).Started.Value
}

// settleArray ends the array when its elements have ended, and otherwise lets go as many as its limits allow.
func (t *tx) settleArray(record *pbs.Job) {
	if tally := record.Array.Tally; tally.Ended() == tally.Total {
		t.end(*record)
		return
	}
	for hasRoom(record) && t.g.pins[record.ID] == 0 {
		var next *pbs.Job
		t.g.index.parked.AscendRange(record.ID, pbs.ID{Seq: record.ID.Seq + 1, Index: pbs.WholeArray}, func(id pbs.ID) bool {
			next = t.Row(id)
			return false
		})
		if pending := record.Array.Pending; len(pending) > 0 && t.isReady(record) &&
			(next == nil || pending[0].First < next.ID.Index) {
			next = record.Element(pending[0].First)
		}
		// An element that is parked but not ready has been touched. Its own step will touch the array again.
		if next == nil || !t.isReady(next) {
			return
		}
		t.dispatch(next, nil)
		if t.isSpent() {
			t.touch(record.ID)
			return
		}
		record = t.Row(record.ID)
	}
}

func hasRoom(record *pbs.Job) bool {
	return !record.AtSlotLimit() && int64(record.Array.Open-record.Array.Running) < windowOf(record)
}

func windowOf(record *pbs.Job) int64 {
	return min(cmp.Or(record.IdleSlotLimit, defaultIdleElements), maxIdleElements)
}

// forced is a start by qrun.
type forced struct {
	hosts []string
	// groups, unless nil, are the job's own, tied to hosts.
	groups []translate.Group
}

// dispatch hands the job to its queue's backend.
func (t *tx) dispatch(job *pbs.Job, force *forced) {
	next := *job
	next.Tries++
	next.Parked = false
	queue := t.Config.Queue(job.Queue)
	next.Attempt = &pbs.Attempt{
		Backend: t.Config.BackendOf(queue),
		Terms:   admit.TermsOf(t.Config, job),
		Status: backends.Status{
			Key:   backends.Key{Job: job.ID.Seq, Index: job.ID.Index, Try: next.Tries},
			Phase: backends.Waiting,
		},
	}
	next.Attempt.Terms.Now = force != nil
	if err := t.hand(&next, force); err != nil {
		t.holdUnreadable(job, err)
		return
	}
	t.put(next)
}

// reviewAttempt takes back an attempt that has not started and should not, at least not on its present terms. Where its
// backend can, the attempt is held or changed in place instead.
func (t *tx) reviewAttempt(job *pbs.Job) {
	a, queue := job.Attempt, t.Config.Queue(job.Queue)
	if job.IsRunning() || (a.Intent != pbs.Proceed && a.Intent != pbs.Park) || (a.Terms.Now && isEligible(t.State, job)) ||
		a.Inherited {
		return
	}
	if t.g.reviser(job) != nil && a.Backend == t.Config.BackendOf(queue) && queue.Type == config.Execution {
		t.reviewInPlace(job)
		return
	}
	isReady := t.isReady(job) && t.g.pins[job.ID.Array()] == 0
	if !isReady || a.Intent == pbs.Park || queue.Type != config.Execution || a.Backend != t.Config.BackendOf(queue) ||
		a.Terms != admit.TermsOf(t.Config, job) {
		t.intend(*job, pbs.Recall, 0)
	}
}

// intend stores what is to become of the job's open attempt, and tells its backend.
func (t *tx) intend(job pbs.Job, intent pbs.Intent, grace time.Duration) {
	a := *job.Attempt
	a.Intent, a.Grace = intent, grace
	job.Attempt = &a
	t.put(job)
	t.tell(a.Backend, func(b backends.Backend) { conveyIntent(b, &a) })
}

func conveyIntent(b backends.Backend, a *pbs.Attempt) {
	switch a.Intent {
	case pbs.Recall:
		b.Withdraw(a.Key)
	case pbs.Delete, pbs.Rerun:
		b.Kill(a.Key, a.Grace)
	case pbs.Proceed, pbs.Park:
		if reviser, revises := b.(backends.Reviser); revises {
			reviser.Park(a.Key, a.Intent == pbs.Park)
		}
	}
}

// end completes a job, whose copy already says how it ended.
func (t *tx) end(job pbs.Job) *pbs.Job {
	keep := t.Config.Queue(job.Queue).KeepCompleted.Or(t.Config.Server.KeepCompleted.Or(defaultKeepCompleted))
	if job.Unwanted {
		keep = 0
	}
	job.Completed, job.Expires, job.Parked = t.now, t.now+int64(keep), false
	ended := t.put(job)
	t.recordInHistory(ended)
	return ended
}

// abort ends a job that will never run, or all pending elements of an array, and says why.
func (t *tx) abort(job pbs.Job, exitStatus int, reason string) {
	job.SetComment(text.OneLine(reason))
	if job.Array != nil {
		t.discard(job, job.Array.Pending)
	} else {
		job.ExitStatus = &exitStatus
		t.end(job)
	}
	t.recordAbort(&job)
}

// discard ends some of an array's pending elements without giving them rows.
func (t *tx) discard(record pbs.Job, indexes pbs.IndexSet) {
	a := *record.Array
	var gone pbs.IndexSet
	gone, a.Pending = a.Pending.Split(indexes)
	a.Discarded = a.Discarded.Union(gone)
	if record.Dropped {
		a.Tally.Dropped += gone.Len()
	} else {
		a.Tally.Failed += gone.Len()
	}
	record.Array = &a
	t.put(record)
	for id := range t.Awaited(pbs.ID{Seq: record.ID.Seq}, record.ID.Seq) {
		if gone.Contains(id.Index) {
			t.touch(id)
		}
	}
}
