package gateway

import (
	"math"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// maxTimersPerStep keeps a flood of expiries from holding up the inputs.
const maxTimersPerStep = 512

// tx is the next state while it is being made.
type tx struct {
	*snapshot.State
	g *Gateway
	// clock is the time of the step, and now the same in seconds since the epoch.
	clock  time.Time
	now    int64
	change store.Change
	// effects run only if the change reaches the disk.
	effects []func()
	// handed are the new attempts by backend. Each gets its own in one call, so that it can put them in order.
	handed map[string]handover
	// touched lists the jobs that must be settled before the next input.
	touched   []pbs.ID
	isTouched map[pbs.ID]bool
	// allTouched stands for all jobs in touched.
	allTouched bool
	// roomFreed is set when a queue has lost a job, so that one from a routing queue may fit.
	roomFreed bool
	// requestor is who asked for the change being applied, if a job's story is to say so.
	requestor string
	// effort is the work done so far. Settling goes on until it reaches effortLimit.
	effort, effortLimit int
}

func (g *Gateway) begin() *tx {
	clock := g.opts.Now()
	t := &tx{
		State:     g.Query.State().Clone(),
		g:         g,
		now:       clock.Unix(),
		clock:     clock,
		isTouched: map[pbs.ID]bool{},
		handed:    map[string]handover{},
		change: store.Change{
			Jobs: map[pbs.ID]*pbs.Job{}, Payloads: map[int64]*backends.Payload{}, Outcomes: map[pbs.ID]store.Outcome{},
			Usage: store.Usage{Charged: fairshare.Book{}},
		},
	}
	t.allTouched, g.unsettled = g.unsettled, false
	return t
}

func (t *tx) touch(id pbs.ID) {
	if !t.isTouched[id] {
		t.isTouched[id] = true
		t.touched = append(t.touched, id)
	}
}

// settleAll settles the touched jobs as far as its allowance goes, and puts off the others. A job that a backend has is
// never put off, since it may have to be recalled.
func (t *tx) settleAll() {
	for t.roomFreed || t.allTouched || len(t.touched) > 0 {
		if t.roomFreed {
			t.fillRoom()
		}
		if t.allTouched {
			t.sweep()
		}
		for i := 0; i < len(t.touched); i++ {
			id := t.touched[i]
			delete(t.isTouched, id)
			if !t.isSpent() {
				t.effort++
				t.settle(t.Row(id))
				t.wakeDependents(id)
				continue
			}
			if job := t.Row(id); job != nil && job.IsOpen() {
				t.reviewAttempt(job)
			}
			t.putOff(id)
		}
		t.touched = t.touched[:0]
	}
}

// sweep settles all jobs in one commit, so that a start or a new configuration holds for all of them at once.
func (t *tx) sweep() {
	t.allTouched = false
	t.allow(unboundedEffort)
	before := t.Clone()
	for id := range before.Awaited(pbs.ID{Index: pbs.WholeArray}, math.MaxInt64) {
		t.wakeDependents(id)
	}
	scratch, settled := new(pbs.Scratch), likeJobs[bool]{}
	for packed := range before.Packed() {
		if job, isChanged := t.change.Jobs[packed.ID]; isChanged {
			t.settle(job)
			continue
		}
		if settled.find(packed) {
			continue
		}
		job, effort := packed.UnpackInto(scratch), t.effort
		t.settle(job)
		if t.effort != effort {
			// What was written may point into the scratch.
			scratch = new(pbs.Scratch)
		} else if t.standsForItsLike(job) {
			settled.put(packed, true)
		}
	}
}

// standsForItsLike reports whether a job that needs no settling shows that its like need none.
func (t *tx) standsForItsLike(job *pbs.Job) bool {
	return len(t.g.pins)+len(t.g.underWay) == 0 && (job.Completed != 0 || t.Config.Queue(job.Queue).Type != config.Route)
}

// write is the one place where a row changes. A nil job removes it.
func (t *tx) write(id pbs.ID, job *pbs.Job) (old *pbs.Job) {
	old = t.Replace(id, job)
	if old != nil {
		t.g.index.remove(old)
	}
	if job != nil {
		t.g.index.add(job)
	}
	t.change.Jobs[id] = job
	t.effort += effortOf(job)
	if before, after := snapshot.WaitingOf(old).After, snapshot.WaitingOf(job).After; !pbs.SameList(before, after) {
		t.effort += len(before) + len(after)
	}
	return old
}

// put stores a changed copy of a job, and touches whatever may follow from that.
func (t *tx) put(job pbs.Job) *pbs.Job { return t.store(&job) }

// amend stores a copy of a job with one change.
func (t *tx) amend(job *pbs.Job, change func(next *pbs.Job)) {
	next := *job
	change(&next)
	t.store(&next)
}

// store is put for a copy that the caller gives up.
func (t *tx) store(job *pbs.Job) *pbs.Job {
	job.Modified = t.now
	if len(job.Comment) > pbs.MaxValueBytes {
		job.Comment = strings.Clone(job.Comment[:pbs.MaxValueBytes])
	}
	t.narrateChanges(job)
	if t.g.lastStored != nil {
		job.Share(t.g.lastStored)
	}
	// An array's record comes between its elements, which have more in common with each other.
	if job.Array == nil {
		t.g.lastStored = job
	}
	old := t.write(job.ID, job)
	t.touch(job.ID)
	t.conveyRerunnable(old, job)
	before := pbs.Tally{Total: job.Tally().Total}
	if old != nil {
		before = old.Tally()
	}
	if job.Tally().Ended() > before.Ended() || (old != nil && old.Queue != job.Queue) {
		t.roomFreed = true
	}
	if job.ID.IsElement() {
		t.recount(old, job, before)
	}
	return job
}

// recount brings an array's record up to date with a change to one of its elements.
func (t *tx) recount(old, element *pbs.Job, before pbs.Tally) {
	stored := t.Row(element.ID.Array())
	a, now := *stored.Array, element.Tally()
	a.Tally.Started += now.Started - before.Started
	a.Tally.Succeeded += now.Succeeded - before.Succeeded
	a.Tally.Failed += now.Failed - before.Failed
	a.Tally.Dropped += now.Dropped - before.Dropped
	a.Open += countIf(element.IsOpen()) - countIf(old != nil && old.IsOpen())
	a.Running += countIf(element.IsRunning()) - countIf(old != nil && old.IsRunning())
	if old == nil && a.Pending.Contains(element.ID.Index) {
		a.Pending = a.Pending.Without(element.ID.Index)
	} else if now == before && a.Open == stored.Array.Open && a.Running == stored.Array.Running {
		t.touch(stored.ID)
		return
	}
	record := *stored
	record.Array = new(a)
	if a.Tally.Ended() < a.Tally.Total {
		record.Completed = 0
	}
	t.store(&record)
}

func countIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func (t *tx) fireTimers() {
	var fired []pbs.ID
	t.g.index.timers.Ascend(func(next timer) bool {
		if next.at <= t.now {
			fired = append(fired, next.id)
		}
		return next.at <= t.now && len(fired) < maxTimersPerStep
	})
	for _, id := range fired {
		switch job := t.Row(id); {
		case t.isSpent():
			return
		case job == nil || job.Completed == 0:
			t.touch(id)
		case job.Array == nil || t.forgetElements(job):
			t.forget(job)
		}
	}
}

// forgetElements reports whether it got through all that stands on a finished array. If not, the array stays due.
func (t *tx) forgetElements(record *pbs.Job) bool {
	seq := record.ID.Seq
	// Nothing remains of an element that never had a row, so whatever waits for one is decided first.
	for id := range t.Awaited(record.ID, seq) {
		t.wakeDependents(id)
		if t.isSpent() {
			return false
		}
	}
	for element := range t.Clone().ElementRows(seq) {
		t.forget(element)
		if t.isSpent() {
			return false
		}
	}
	return true
}

// forget takes a finished job out of qstat. Its outcome stays, for the jobs that depend on it later.
func (t *tx) forget(job *pbs.Job) {
	t.write(job.ID, nil)
	t.keepSubmissionKey(job)
	t.change.Outcomes[job.ID] = store.OutcomeOf(job)
	if !job.ID.IsElement() {
		t.change.Payloads[job.ID.Seq] = nil
	}
}
