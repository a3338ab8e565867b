package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// fewJobs is the most jobs, or dependencies, of a request that is an ordinary input.
const fewJobs = 8

// bulk is an action that changes its jobs as they are, without taking them back from their backends first.
type bulk struct {
	*action
	apply func(*tx, *action, *slice) error
	// left are the entries that are not done, in the order of work.
	left []*entry
	// unreached counts those entries by job number, if their jobs must not go ahead meanwhile.
	unreached map[int64]int
	size      inputSize
}

// actOnAll applies an action to its jobs, in one commit if they are few and otherwise a slice at a time. It then gives
// backends a moment to confirm what they were told, so that a qstat that follows shows the outcome.
func (g *Gateway) actOnAll(
	ctx context.Context, verb api.Verb, a *action, apply func(*tx, *action, *slice) error,
) ([]api.Result, error) {
	entries := make([]*entry, len(a.Jobs))
	for i, text := range a.Jobs {
		entries[i] = &entry{text: text, receipt: a.receiptFor(i, text)}
	}
	b := &bulk{action: a, apply: apply, left: slices.Clone(entries)}
	g.prepare(b, verb)
	for first := true; len(b.left) > 0; first = false {
		if err := g.doSized(b.size, a.caller, b.advance); err != nil {
			return nil, g.abandon(b, err, first)
		}
	}
	results := make([]api.Result, len(entries))
	var affected []pbs.ID
	for i, e := range entries {
		if e.err != nil && g.isAlreadySo(a, e) {
			e.err = nil
		}
		results[i] = resultOf(e.full, e.err)
		if e.begun {
			affected = append(affected, e.id)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, recallWait)
	defer cancel()
	g.awaitAttempts(ctx, affected, func(job *pbs.Job) bool {
		return job.Attempt.Intent == pbs.Rerun || (!job.IsRunning() && !isAsIntended(job.Attempt))
	})
	if a.Forget {
		g.awaitEach(ctx, affected, func(s *snapshot.State, id pbs.ID) bool {
			job := s.Row(id)
			return job == nil || job.Completed == 0 || !job.Unwanted
		})
	}
	return results, nil
}

// prepare looks at the jobs as they are published, to choose how and in which order to go through them.
func (g *Gateway) prepare(b *bulk, verb api.Verb) {
	s := g.Query.State()
	jobs := make(map[*entry]*pbs.Job, len(b.left))
	for _, e := range b.left {
		sel, _, err := g.selectJobs(s, b.caller, e.text, b.indexes)
		if err == nil {
			jobs[e] = sel.job
		}
		if len(b.left) > fewJobs || (err == nil && sel.job.ID.Index != pbs.Plain) {
			b.size = large
		}
	}
	if b.size != large || (verb != api.Delete && verb != api.Hold) {
		return
	}
	b.unreached = map[int64]int{}
	for e, job := range jobs {
		e.id = job.ID
		e.counted = true
		b.unreached[job.ID.Seq]++
	}
	if verb == api.Delete && len(b.left) > sliceEffort/rowEffort/2 {
		// Jobs that wait go first, and the newest of those, so that none starts in the place of one that has gone.
		runs := func(e *entry) int { return countIf(jobs[e] != nil && jobs[e].State() == pbs.Running) }
		slices.SortFunc(b.left, func(x, y *entry) int { return cmp.Or(runs(x)-runs(y), y.id.Compare(x.id)) })
	}
}

// advance does one commit's worth of the action.
func (b *bulk) advance(t *tx) error {
	for room := sliceEffort; len(b.left) > 0 && (room > 0 || b.size != large); {
		e := b.left[0]
		room -= b.advanceEntry(t, e, room)
		if e.done {
			b.left = b.left[1:]
			b.reach(t, e)
		}
	}
	t.g.underWay[b] = true
	if len(b.left) == 0 {
		delete(t.g.underWay, b)
	}
	return nil
}

// advanceEntry does an entry's next slice, and returns the effort.
func (b *bulk) advanceEntry(t *tx, e *entry, room int) int {
	if b.passOver(t, e) {
		return 1
	}
	s, err := t.nextSlice(b.action, e, room)
	effort := 1
	if s == nil {
		e.done, e.err = true, err
	} else {
		s.close(b.apply(t, b.action, s))
		effort = s.effort
	}
	if e.applied && e.err == nil {
		t.giveReceipt(e.receipt, store.Receipt{Job: e.full, Partial: !e.done})
	}
	return effort
}

// reach lets the entry's job go ahead, if the action has nothing more to do with it.
func (b *bulk) reach(t *tx, e *entry) {
	if !e.counted {
		return
	}
	b.unreached[e.id.Seq]--
	if e.id.IsElement() {
		t.touch(e.id.Array())
	} else {
		t.touch(e.id)
	}
}

// isUnreached reports whether a qhold or qdel that is under way has yet to finish with the job or array.
func (g *Gateway) isUnreached(id pbs.ID) bool {
	for b := range g.underWay {
		if b.unreached[id.Seq] > 0 {
			return true
		}
	}
	return false
}

// abandon gives up an action whose commit has failed, and returns what its caller is told.
func (g *Gateway) abandon(b *bulk, cause error, unchanged bool) error {
	// The function takes effect also if its commit fails, since all jobs are then settled again.
	_ = g.do(func(t *tx) error {
		delete(g.underWay, b)
		t.allTouched = true
		return nil
	})
	if unchanged {
		return cause
	}
	return partlyDone(cause)
}

func partlyDone(cause error) error {
	refusal := *pbs.AsError(cause)
	refusal.Hint = "some of the jobs were changed before that; the command may be repeated"
	return &refusal
}

// isAlreadySo reports whether an entry was refused only because there is nothing left to do.
func (g *Gateway) isAlreadySo(a *action, e *entry) bool {
	code := pbs.AsError(e.err).Code
	if a.all {
		// A job may have ended by itself since the list was made.
		return code == pbs.BadState || code == pbs.UnknownJob
	}
	if !a.Forget || code != pbs.UnknownJob {
		return false
	}
	id, _, _, err := g.Query.History(a.caller, e.text)
	return err == nil && g.do(func(t *tx) error {
		t.unlistInHistory(id)
		return nil
	}) == nil
}
