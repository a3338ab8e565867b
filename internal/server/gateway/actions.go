package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// maxArrayVisits bounds the times that one short request may have a million elements looked at.
	maxArrayVisits = 20
	// recallWait is how long qdel and qhold wait for a backend to confirm. What they asked for is stored either way.
	recallWait = 3 * time.Second
)

// action is a request to do one thing to several jobs.
type action struct {
	*api.Action
	caller  access.Caller
	indexes pbs.IndexSet
	// settings and depends are Settings, once those have been read.
	settings   admit.Asked
	depends    pbs.Depends
	dependsErr error
	// links counts the dependencies that the action has given to elements.
	links int
	// all is set if Jobs was made from [api.AllJobs].
	all bool
	// onlyOnce is set if to do it twice is not the same as to do it once.
	onlyOnce bool
	// receipt names the job that is at hand, of an action that takes one after another.
	receipt store.ReceiptKey
}

func resultOf(id string, err error) api.Result { return api.Result{ID: id, Error: api.NewError(err)} }

// Act does something to jobs, and returns a result for each.
func (g *Gateway) Act(ctx context.Context, c access.Caller, verb api.Verb, request *api.Action) ([]api.Result, error) {
	results, err := g.act(ctx, c, verb, request)
	// A job's refusal may stand for a commit that the next leader has, so it must not be given as an answer.
	if g.leadLost.Load() && slices.ContainsFunc(results, func(r api.Result) bool { return r.Error != nil }) {
		return nil, store.ErrInDoubt
	}
	return results, err
}

func (g *Gateway) act(ctx context.Context, c access.Caller, verb api.Verb, request *api.Action) ([]api.Result, error) {
	a := &action{Action: request, caller: c, onlyOnce: verb == api.Rerun || verb == api.Order}
	if err := a.check(verb); err != nil {
		return nil, err
	}
	if len(a.Jobs) == 1 && (verb == api.Signal || verb == api.Message || verb == api.Rerun) {
		g.Query.AwaitStart(ctx, a.Jobs[0])
	}
	switch verb {
	case api.Delete:
		g.expandAll(a)
		return g.deleteAll(ctx, a)
	case api.Hold:
		return g.actOnAll(ctx, verb, a, (*tx).hold)
	case api.Release:
		return g.release(ctx, a)
	case api.Rerun:
		return g.actOnAll(ctx, verb, a, (*tx).rerun)
	case api.Alter:
		a.settings, a.depends, a.dependsErr = admit.Asked(a.Settings).TakeDependencies(g.dependReader(c, c))
	case api.Order:
		a.receipt = a.receiptFor(0, strings.Join(a.Jobs, " "))
		return g.order(ctx, a)
	default:
	}
	one := map[api.Verb]func(context.Context, *action, string) api.Result{
		api.Alter: g.alter, api.Move: g.move, api.Run: g.runNow, api.Signal: g.signal, api.Message: g.message,
	}[verb]
	results := make([]api.Result, len(a.Jobs))
	for i, text := range a.Jobs {
		a.receipt = a.receiptFor(i, text)
		results[i] = g.excuse(a, one(ctx, a, text))
	}
	return results, nil
}

// check refuses an unknown verb, and fields that the verb would not use.
func (a *action) check(verb api.Verb) (err error) {
	uses, known := map[api.Verb]string{
		api.Delete: "range kill_delay purge forget text", api.Hold: "range holds", api.Release: "range holds",
		api.Alter: "range settings",
		api.Move:  "queue", api.Order: "", api.Signal: "signal", api.Rerun: "", api.Message: "text streams", api.Run: "hosts",
	}[verb]
	if !known {
		return pbs.Refusef(pbs.InvalidRequest, "there is no action %q", verb)
	}
	given := map[string]bool{
		"range":      a.Range != "",
		"holds":      a.Holds != "",
		"settings":   len(a.Settings) > 0,
		"queue":      a.Queue != "",
		"signal":     a.Signal != "",
		"kill_delay": a.KillDelay != nil,
		"purge":      a.Purge,
		"text":       a.Text != "",
		"streams":    a.Streams != "",
		"hosts":      a.Hosts != "",
		"forget":     a.Forget,
	}
	if a.Key != "" && (verb == api.Signal || verb == api.Message) {
		return pbs.Refusef(pbs.InvalidRequest, "%s does not take key: it cannot be made safe to repeat", verb)
	}
	for field, isSet := range given {
		if isSet && !slices.Contains(strings.Fields(uses), field) {
			return pbs.Refusef(pbs.InvalidRequest, "%s does not take %s", verb, field)
		}
	}
	if len(a.Settings) > admit.MaxSettings || admit.HeldBytes(a.Settings, nil) > admit.MaxHeldBytes ||
		len(a.Text) > pbs.MaxValueBytes || (a.KillDelay != nil && (*a.KillDelay < 0 || *a.KillDelay > 1<<30)) {
		return pbs.Refusef(pbs.InvalidRequest,
			"there are too many settings, the text is too long, or the delay is out of range")
	}
	if a.Range != "" {
		a.indexes, err = pbs.ParseIndexSet(a.Range)
		if err != nil {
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
			visits[id]++
			if visits[id] > maxArrayVisits {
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
	s := g.Query.State()
	a.Jobs = nil
	isMeant := func(kind *pbs.Job) bool { return kind.Completed == 0 && a.caller.MayControl(s.Config, kind) }
	for job := range s.Scan(isMeant) {
		if !job.ID.IsElement() {
			a.Jobs = append(a.Jobs, job.FullID())
		}
	}
	a.all = true
}

// awaitAttempts waits until no open attempt of the jobs, or of their elements, is outstanding, or ctx ends.
func (g *Gateway) awaitAttempts(ctx context.Context, ids []pbs.ID, outstanding func(*pbs.Job) bool) {
	g.awaitEach(ctx, ids, func(s *snapshot.State, id pbs.ID) bool {
		return !slices.ContainsFunc(s.OpenJobs(id), outstanding)
	})
}

// awaitEach waits until each of the jobs has met a condition, or ctx ends.
func (g *Gateway) awaitEach(ctx context.Context, ids []pbs.ID, met func(*snapshot.State, pbs.ID) bool) {
	g.Query.Await(ctx, func(s *snapshot.State) bool {
		for len(ids) > 0 && met(s, ids[0]) {
			ids = ids[1:]
		}
		return len(ids) == 0
	})
}

func (t *tx) deleteJobs(a *action, s *slice) error {
	if a.Purge && a.caller.Role(t.Config) < config.Operator {
		return pbs.Refuse(pbs.Unauthorized)
	}
	var pending pbs.IndexSet
	if s.isFirst() {
		if err := t.checkSpans(s); err != nil {
			return err
		}
		pending = s.pending()
	}
	if len(pending) > 0 {
		t.discard(*s.job, pending)
	}
	jobs := slices.DeleteFunc(slices.Clone(s.rows), func(job *pbs.Job) bool { return job.Completed != 0 })
	isNew := len(pending) > 0 || slices.ContainsFunc(jobs, func(job *pbs.Job) bool { return !isBeingDeleted(job) })
	if isNew && !s.entry.recorded {
		t.recordDeletion(s.job, a.caller, string(a.Text))
		s.entry.recorded = true
	}
	for _, job := range jobs {
		t.deleteJob(a, *job)
	}
	if a.Forget {
		t.unlist(s)
	} else if len(jobs) == 0 && len(pending) == 0 {
		return errNoneApplies
	}
	return nil
}

// unlist makes the slice's jobs leave qstat as soon as they have ended. A whole array takes its elements along.
func (t *tx) unlist(s *slice) {
	jobs := s.rows
	if s.job.Array != nil && s.indexes == nil {
		jobs = []*pbs.Job{s.job}
	}
	for _, job := range jobs {
		if stored := t.Row(job.ID); stored != nil && !stored.Unwanted {
			t.amend(stored, func(next *pbs.Job) { next.Unwanted, next.Expires = true, t.now })
			t.unlistInHistory(job.ID)
		}
	}
}

func isBeingDeleted(job *pbs.Job) bool { return job.IsOpen() && job.Attempt.Intent == pbs.Delete }

func (t *tx) deleteJob(a *action, job pbs.Job) {
	if !job.IsOpen() {
		t.end(job)
		return
	}
	grace := admit.KillDelay(t.Config, &job)
	if a.KillDelay != nil {
		grace = time.Duration(*a.KillDelay) * time.Second
	}
	t.intend(job, pbs.Delete, grace)
	if a.Purge {
		t.purge(t.Row(job.ID), a.caller)
	}
}

func (a *action) holds(t *tx) (pbs.Holds, error) {
	holds, ok := pbs.ParseHolds(cmp.Or(a.Holds, string(pbs.UserHold)))
	switch {
	case !ok:
		return "", &pbs.Error{Code: pbs.BadValue, Subject: pbs.AttrHoldTypes, Detail: "give letters from uos, or n"}
	case holds.Without(a.caller.SettableHolds(t.Config)) != "":
		return "", pbs.Refuse(pbs.Unauthorized)
	}
	return holds, nil
}

func (t *tx) hold(a *action, s *slice) error {
	holds, err := a.holds(t)
	if err != nil {
		return err
	}
	return t.editSlice(a, s, func(job *pbs.Job) error {
		job.Holds = job.Holds.With(holds)
		return nil
	})
}

func (t *tx) release(a *action, s *slice) error {
	if a.Holds == pbs.ErrorHold {
		return t.editSlice(a, s, func(job *pbs.Job) error {
			clearFault(job)
			return nil
		})
	}
	holds, err := a.holds(t)
	if err != nil {
		return err
	}
	return t.editSlice(a, s, func(job *pbs.Job) error {
		left := job.Holds.Without(holds)
		if pbs.SystemHold.Without(holds) == "" {
			job.Depends = pbs.Depends{}
		} else if left == job.Holds && job.Depends.Waits() && s.job.Array == nil && job.RemoteHolds() == "" {
			return pbs.Refusef(pbs.BadState, "the job is held by its dependency %s; qalter -W depend changes that",
				job.Depends.Format(job.Suffixed))
		}
		job.Holds = left
		clearFault(job)
		if job.CommentOnHold {
			job.SetComment("")
		}
		return nil
	})
}

func (t *tx) rerun(_ *action, s *slice) error {
	if s.job.NoRerun {
		return pbs.Refuse(pbs.NotRerunnable)
	}
	err := errNoneApplies
	for _, job := range s.rows {
		switch {
		case job.IsRunning() && !isBeingDeleted(job):
			t.intend(*job, pbs.Rerun, admit.KillDelay(t.Config, job))
		case job.Completed != 0 && job.HasStarted() && s.job.Array == nil:
			// An element brings its array back to life, and that may have been in another queue.
			record := cmp.Or(t.Row(job.ID.Array()), job)
			if queue := t.Config.Queue(job.Queue); queue == nil || queue.Type != config.Execution ||
				t.Config.Queue(record.Queue) == nil {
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
