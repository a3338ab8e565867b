package gateway

import (
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/fairshare"
	"github.com/pbsgate/pbsgate/internal/pbs"
	"github.com/pbsgate/pbsgate/internal/store"
)

// maxTimersPerStep keeps a flood of expiries from holding up the inputs.
const maxTimersPerStep = 5000

// tx is the next state while it is being made.
type tx struct {
	*state
	g       *Gateway
	now     int64
	change  store.Change
	effects []func()
	// handed are the new attempts by backend. Each gets its own in one call, so that it can put them in order.
	handed map[string][]backends.Attempt
	// touched lists the jobs that must be settled before the next input.
	touched   []pbs.ID
	isTouched map[pbs.ID]bool
	// allTouched stands for all jobs in touched.
	allTouched bool
	// roomFreed is set when a queue has lost a job, so that one from a routing queue may fit.
	roomFreed bool
	// requestor is who asked for the change being applied, if a job's story is to say so.
	requestor string
	// sizes holds what hostSizes has looked up.
	sizes map[string]map[string]int
}

func (g *Gateway) begin() *tx {
	t := &tx{
		state: g.published.Load().clone(), g: g, now: time.Now().Unix(), isTouched: map[pbs.ID]bool{}, handed: map[string][]backends.Attempt{}, sizes: map[string]map[string]int{},
		change: store.Change{
			Jobs: map[pbs.ID]*pbs.Job{}, Payloads: map[int64]*backends.Payload{}, Outcomes: map[pbs.ID]store.Outcome{},
			Usage: store.Usage{Charged: fairshare.Book{}},
		},
	}
	t.allTouched, g.unsettled = g.unsettled, false
	return t
}

// after queues an effect, which runs only if the change reaches the disk.
func (t *tx) after(effect func()) { t.effects = append(t.effects, effect) }

func (t *tx) touch(id pbs.ID) {
	if !t.isTouched[id] {
		t.isTouched[id] = true
		t.touched = append(t.touched, id)
	}
}

func (t *tx) settleAll() {
	for t.roomFreed || t.allTouched || len(t.touched) > 0 {
		if t.roomFreed {
			t.fillRoom()
		}
		if t.allTouched {
			t.allTouched = false
			for job := range t.clone().rows() {
				t.settle(job.ID)
			}
		}
		for i := 0; i < len(t.touched); i++ {
			delete(t.isTouched, t.touched[i])
			t.settle(t.touched[i])
		}
		t.touched = t.touched[:0]
	}
}

// write is the one place where a row changes. A nil job removes it.
func (t *tx) write(id pbs.ID, job *pbs.Job) (old *pbs.Job) {
	if old = t.replace(id, job); old != nil {
		t.g.index.remove(old)
	}
	if job != nil {
		t.g.index.add(job)
	}
	t.change.Jobs[id] = job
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
	t.narrateChanges(job)
	if t.g.lastStored != nil {
		job.Share(t.g.lastStored)
	}
	t.g.lastStored = job
	old := t.write(job.ID, job)
	t.touch(job.ID)
	before := pbs.Tally{Total: job.Tally().Total}
	if old != nil {
		before = old.Tally()
	}
	if job.Tally().Ended() > before.Ended() || (old != nil && old.Queue != job.Queue) {
		t.roomFreed = true
	}
	if job.Tally() != before {
		for child := range t.dependents(job.ID.Seq) {
			t.touch(child)
		}
	}
	if job.ID.IsElement() {
		t.recount(old, job, before)
	}
	return job
}

// recount brings an array's record up to date with a change to one of its elements.
func (t *tx) recount(old, element *pbs.Job, before pbs.Tally) {
	stored := t.row(element.ID.Array())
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
	if record.Array = new(a); a.Tally.Ended() < a.Tally.Total {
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
		if job := t.row(id); job != nil && job.Completed != 0 {
			t.forget(job)
		} else {
			t.touch(id)
		}
	}
}

// forget takes a finished job out of qstat. Its outcome stays, for the jobs that depend on it later.
func (t *tx) forget(job *pbs.Job) {
	if job.Array != nil {
		for _, element := range slices.Collect(t.elementRows(job.ID.Seq)) {
			t.forget(element)
		}
	}
	t.write(job.ID, nil)
	t.g.recent.add(job, t.now)
	t.change.Outcomes[job.ID] = store.OutcomeOf(job)
	if !job.ID.IsElement() {
		t.change.Payloads[job.ID.Seq] = nil
	}
}
