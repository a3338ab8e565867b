package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/config"
	"github.com/pbsgate/pbsgate/internal/pbs"
)

const (
	maxSettings = 500
	// maxArrayVisits bounds the times that one short request may have a million elements looked at.
	maxArrayVisits = 20
	// recallWait is how long qdel and qhold wait for a backend to confirm. What they asked for is stored either way.
	recallWait = 3 * time.Second
)

// action is a request to do one thing to several jobs.
type action struct {
	*api.Action
	caller  Caller
	indexes pbs.IndexSet
	// all is set if Jobs was made from [api.AllJobs].
	all bool
}

// Act does something to jobs, and returns a result for each.
func (g *Gateway) Act(ctx context.Context, c Caller, verb api.Verb, request *api.Action) ([]api.Result, error) {
	a := &action{Action: request, caller: c}
	if err := a.check(verb); err != nil {
		return nil, err
	}
	if len(a.Jobs) == 1 && (verb == api.Signal || verb == api.Message || verb == api.Rerun) {
		g.awaitStart(ctx, a.Jobs[0])
	}
	switch verb {
	case api.Delete:
		g.expandAll(a)
		return g.actAtOnce(ctx, a, (*tx).deleteJobs)
	case api.Hold:
		return g.actAtOnce(ctx, a, (*tx).hold)
	case api.Release:
		return g.actAtOnce(ctx, a, (*tx).release)
	case api.Rerun:
		return g.actAtOnce(ctx, a, (*tx).rerun)
	case api.Order:
		return g.order(ctx, a)
	default:
	}
	one := map[api.Verb]func(context.Context, *action, string) api.Result{
		api.Alter: g.alter, api.Move: g.move, api.Run: g.runNow, api.Signal: g.signal, api.Message: g.message,
	}[verb]
	results := make([]api.Result, len(a.Jobs))
	for i, text := range a.Jobs {
		results[i] = one(ctx, a, text)
	}
	return results, nil
}

// check refuses an unknown verb, and fields that the verb would not use.
func (a *action) check(verb api.Verb) (err error) {
	uses, known := map[api.Verb]string{
		api.Delete: "range kill_delay purge forget text", api.Hold: "range holds", api.Release: "range holds", api.Alter: "range settings",
		api.Move: "queue", api.Order: "", api.Signal: "signal", api.Rerun: "", api.Message: "text streams", api.Run: "hosts",
	}[verb]
	if !known {
		return pbs.Refusef(pbs.InvalidRequest, "there is no action %q", verb)
	}
	given := map[string]bool{
		"range": a.Range != "", "holds": a.Holds != "", "settings": len(a.Settings) > 0, "queue": a.Queue != "", "signal": a.Signal != "",
		"kill_delay": a.KillDelay != nil, "purge": a.Purge, "text": a.Text != "", "streams": a.Streams != "", "hosts": a.Hosts != "",
		"forget": a.Forget,
	}
	for field, isSet := range given {
		if isSet && !slices.Contains(strings.Fields(uses), field) {
			return pbs.Refusef(pbs.InvalidRequest, "%s does not take %s", verb, field)
		}
	}
	if len(a.Settings) > maxSettings || heldBytes(a.Settings, nil) > maxHeldBytes || len(a.Text) > pbs.MaxValueBytes || (a.KillDelay != nil && (*a.KillDelay < 0 || *a.KillDelay > 1<<30)) {
		return pbs.Refusef(pbs.InvalidRequest, "there are too many settings, the text is too long, or the delay is out of range")
	}
	if a.Range != "" {
		if a.indexes, err = pbs.ParseIndexSet(a.Range); err != nil {
			return pbs.Refusef(pbs.BadArray, "%v", err)
		}
	}
	return a.checkArrayVisits()
}

func (a *action) checkArrayVisits() error {
	if a.Range != "" && len(a.Jobs) > maxArrayVisits {
		return pbs.Refusef(pbs.BadArray, "a range goes with at most %d arrays at once", maxArrayVisits)
	}
	visits := map[pbs.ID]int{}
	for _, text := range a.Jobs {
		if id, _, ok := pbs.ParseID(text); ok && id.Index == pbs.WholeArray {
			if visits[id]++; visits[id] > maxArrayVisits {
				return pbs.Refusef(pbs.BadArray, "the same array, %s, is named more than %d times", id, maxArrayVisits)
			}
		}
	}
	return nil
}

func (g *Gateway) expandAll(a *action) {
	isAll := func(text string) bool { return strings.EqualFold(text, api.AllJobs) }
	if !slices.ContainsFunc(a.Jobs, isAll) {
		return
	}
	s := g.published.Load()
	a.Jobs = nil
	for job := range s.rows() {
		if job.Completed == 0 && !job.ID.IsElement() && s.mayControl(a.caller, job) {
			a.Jobs = append(a.Jobs, job.FullID())
		}
	}
	a.all = true
}

// actAtOnce applies an action to all its jobs in one commit. It then gives backends a moment to confirm what they
// were told, so that a qstat that follows shows the outcome.
func (g *Gateway) actAtOnce(ctx context.Context, a *action, apply func(*tx, *action, selection) error) ([]api.Result, error) {
	results := make([]api.Result, len(a.Jobs))
	var affected []pbs.ID
	err := g.doFor(a.caller, func(t *tx) error {
		for i, text := range a.Jobs {
			sel, full, err := g.selectJobs(t.state, a.caller, text, a.indexes)
			if err == nil {
				err = apply(t, a, sel)
				affected = append(affected, sel.job.ID)
			}
			if a.all && err != nil && slices.Contains([]pbs.Code{pbs.BadState, pbs.UnknownJob}, pbs.AsError(err).Code) {
				// A job may have ended by itself since the list was made.
				err = nil
			}
			results[i] = api.Result{ID: full, Error: api.NewError(err)}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, recallWait)
	defer cancel()
	g.awaitAttempts(ctx, affected, func(job *pbs.Job) bool {
		return job.Attempt.Intent == pbs.Rerun || (job.Attempt.Intent != pbs.Proceed && !job.IsRunning())
	})
	return results, nil
}

// awaitAttempts waits until no open attempt of the jobs, or of their elements, is outstanding, or ctx ends.
func (g *Gateway) awaitAttempts(ctx context.Context, ids []pbs.ID, outstanding func(*pbs.Job) bool) {
	g.await(ctx, func(s *state) bool {
		for ; len(ids) > 0; ids = ids[1:] {
			job := s.row(ids[0])
			if job != nil && slices.ContainsFunc(selection{job: job}.stored(s), func(j *pbs.Job) bool { return j.IsOpen() && outstanding(j) }) {
				return false
			}
		}
		return true
	})
}

func (t *tx) deleteJobs(a *action, sel selection) error {
	if a.Purge && t.role(a.caller) < config.Operator {
		return pbs.Refuse(pbs.Unauthorized)
	}
	if a.Forget {
		defer t.unlist(sel)
	}
	jobs := slices.DeleteFunc(sel.stored(t.state), func(job *pbs.Job) bool { return job.Completed != 0 })
	pending := sel.pending()
	if len(jobs) == 0 && len(pending) == 0 && !a.Forget {
		return sel.nothingLeft()
	}
	if len(pending) > 0 {
		t.discard(*sel.job, pending)
	}
	if len(pending) > 0 || slices.ContainsFunc(jobs, func(job *pbs.Job) bool { return !isBeingDeleted(job) }) {
		t.recordDeletion(sel.job, a.caller, string(a.Text))
	}
	for _, job := range jobs {
		t.deleteJob(a, *job)
	}
	return nil
}

// unlist makes the selected jobs leave qstat as soon as they have ended.
func (t *tx) unlist(sel selection) {
	jobs := sel.stored(t.state)
	if sel.job.Array != nil && sel.indexes == nil {
		jobs = append(jobs, sel.job)
	}
	for _, job := range jobs {
		if stored := t.row(job.ID); stored != nil {
			t.amend(stored, func(next *pbs.Job) { next.Unwanted, next.Expires = true, t.now })
		}
	}
}

func isBeingDeleted(job *pbs.Job) bool { return job.IsOpen() && job.Attempt.Intent == pbs.Delete }

func (t *tx) deleteJob(a *action, job pbs.Job) {
	if !job.IsOpen() {
		t.end(job)
		return
	}
	grace := killDelay(t.config, &job)
	if a.KillDelay != nil {
		grace = time.Duration(*a.KillDelay) * time.Second
	}
	t.intend(job, pbs.Delete, grace)
	if a.Purge {
		t.purge(t.row(job.ID), a.caller)
	}
}

func (a *action) holds(t *tx) (pbs.Holds, error) {
	holds, ok := pbs.ParseHolds(cmp.Or(a.Holds, string(pbs.UserHold)))
	switch {
	case !ok:
		return "", &pbs.Error{Code: pbs.BadValue, Subject: "Hold_Types", Detail: "give letters from uos, or n"}
	case holds.Without(t.settableHolds(a.caller)) != "":
		return "", pbs.Refuse(pbs.Unauthorized)
	}
	return holds, nil
}

func (t *tx) hold(a *action, sel selection) error {
	holds, err := a.holds(t)
	if err != nil {
		return err
	}
	return t.applyEdit(sel, func(job *pbs.Job) error {
		job.Holds = job.Holds.With(holds)
		return nil
	})
}

func (t *tx) release(a *action, sel selection) error {
	holds, err := a.holds(t)
	if err != nil {
		return err
	}
	return t.applyEdit(sel, func(job *pbs.Job) error {
		left := job.Holds.Without(holds)
		if pbs.SystemHold.Without(holds) == "" {
			job.Depends = pbs.Depends{}
		} else if left == job.Holds && job.Depends.Waits() && sel.job.Array == nil {
			return pbs.Refusef(pbs.BadState, "the job is held by its dependency %s; qalter -W depend changes that", job.Depends.Format(suffixed(job)))
		}
		job.Holds = left
		if strings.HasPrefix(job.Comment, heldAfterFailures) {
			job.Comment = ""
		}
		return nil
	})
}

func (t *tx) rerun(_ *action, sel selection) error {
	if sel.job.NoRerun {
		return pbs.Refuse(pbs.NotRerunnable)
	}
	err := wrongState(sel.job)
	for _, job := range sel.stored(t.state) {
		switch {
		case job.IsRunning() && !isBeingDeleted(job):
			t.intend(*job, pbs.Rerun, killDelay(t.config, job))
		case job.Completed != 0 && started(job) && sel.job.Array == nil:
			// An element brings its array back to life, and that may have been in another queue.
			record := cmp.Or(t.row(job.ID.Array()), job)
			if queue := t.config.Queue(job.Queue); queue == nil || queue.Type != config.Execution || t.config.Queue(record.Queue) == nil {
				return pbs.Refusef(pbs.UnknownQueue, "the job's queue is gone")
			}
			t.requeue(*job)
		default:
			continue
		}
		err = nil
	}
	return err
}
