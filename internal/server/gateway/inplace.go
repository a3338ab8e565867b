package gateway

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/translate"
)

const startedUnchanged = "The job started in Slurm before its last change got there, and runs as it was before"

// reviser returns the backend that can change a waiting attempt where it is, or nil.
func (g *Gateway) reviser(job *pbs.Job) backends.Reviser {
	a := job.Attempt
	if !isWaiting(job) || a.Handle == "" || a.Terms.Now || (a.Intent != pbs.Proceed && a.Intent != pbs.Park) {
		return nil
	}
	reviser, _ := g.Query.Backends()[a.Backend].(backends.Reviser)
	return reviser
}

// needsRecall reports whether a job must come back from its backend before it can be changed.
func (g *Gateway) needsRecall(job *pbs.Job) bool { return isWaiting(job) && g.reviser(job) == nil }

// isBehind reports whether the backend has yet to confirm the job's last change.
func isBehind(job *pbs.Job) bool { return job.Attempt.Revision != job.Attempt.There().Revision }

// isAsIntended reports whether the backend of an attempt that has not started has done what it was told.
func isAsIntended(a *pbs.Attempt) bool {
	if a.Intent != pbs.Proceed && a.Intent != pbs.Park {
		return false
	}
	there := a.There()
	return there.Parked == (a.Intent == pbs.Park) || there.Hold != ""
}

// reviewInPlace parks an attempt that must not start, lets go one that may, and passes on new terms.
func (t *tx) reviewInPlace(job *pbs.Job) {
	intent := pbs.Proceed
	if !mayStart(t.State, job) {
		intent = pbs.Park
	}
	switch {
	case intent == pbs.Park && !mayPark(t.State, job):
		t.intend(*job, pbs.Recall, 0)
	case intent != job.Attempt.Intent:
		t.intend(*job, intent, 0)
	case job.Attempt.Terms != admit.TermsOf(t.Config, job):
		next := *job
		t.revise(&next)
		t.put(next)
	}
}

// mayPark keeps a held element from taking a place that another of its array could use.
func mayPark(s *snapshot.State, job *pbs.Job) bool {
	if !job.ID.IsElement() {
		return true
	}
	record := s.Row(job.ID.Array())
	return record.SlotLimit == 0 && int64(unendedOf(record)) <= windowOf(record)
}

// revise has the backend take on the attributes of a job that is about to be stored.
func (t *tx) revise(job *pbs.Job) {
	a := *job.Attempt
	a.Revision++
	a.Terms = admit.TermsOf(t.Config, job)
	job.Attempt = &a
	revised, err := t.g.attemptOf(t.State, job)
	if err != nil {
		a.Intent = pbs.Recall
	}
	t.tell(a.Backend, func(b backends.Backend) {
		if err != nil {
			b.Withdraw(a.Key)
		} else {
			b.(backends.Reviser).Revise(revised)
		}
	})
}

// reviseEdited follows an action on a job that is about to be stored. Much that can be changed means nothing to a
// backend.
func (t *tx) reviseEdited(job *pbs.Job) {
	if t.g.reviser(job) == nil {
		return
	}
	a := *job.Attempt
	a.Inherited = false
	job.Attempt = &a
	queue := t.Config.Queue(job.Queue)
	if queue.Type != config.Execution || t.Config.BackendOf(queue) != a.Backend {
		// Settling recalls it. Until then, it counts as not confirmed.
		a.Revision++
		return
	}
	before, _, beforeErr := t.site().Spec(t.Row(job.ID), a.Terms)
	after, _, afterErr := t.site().Spec(job, admit.TermsOf(t.Config, job))
	if cmp.Or(beforeErr, afterErr) != nil || !reflect.DeepEqual(before, after) {
		t.revise(job)
	}
}

// adoptWalltime gives a job that is about to be stored the limit that somebody has chosen for it in Slurm.
func (t *tx) adoptWalltime(old, job *pbs.Job) {
	chosen := job.Attempt.There().Walltime
	if chosen == 0 || chosen == old.Attempt.There().Walltime {
		return
	}
	job.Resources = job.Resources.Without("walltime")
	limit := "none"
	if chosen != backends.NoWalltime {
		limit = translate.FormatTime(chosen)
		job.Resources = old.Resources.With(pbs.Resource{Resource: translate.Resource{Name: "walltime", Value: limit}})
	}
	t.narrate(job, "Its time limit was changed in Slurm to "+limit)
	if t.g.reviser(job) != nil && !job.Attempt.Inherited {
		t.revise(job)
	}
}

// confirmRevisions waits until backends have taken on a change to the target, or given its attempts back. A job that
// has started first, or whose backend does not answer, gets its old attributes again.
func (g *Gateway) confirmRevisions(ctx context.Context, a *action, target *target) error {
	ctx, cancel := context.WithTimeout(ctx, editWait)
	defer cancel()
	id := target.job.ID
	isUnconfirmed := func(job *pbs.Job) bool {
		before := target.state.Row(job.ID)
		changed := before != nil && before.Attempt != nil && job.Attempt != nil && before.Attempt.Key == job.Attempt.Key
		return changed && job.Attempt.Revision > before.Attempt.Revision && isBehind(job)
	}
	g.awaitAttempts(ctx, []pbs.ID{id}, func(job *pbs.Job) bool {
		return !job.IsRunning() && (isUnconfirmed(job) || (job.Attempt.Intent == pbs.Park && !isAsIntended(job.Attempt)))
	})
	var failed []pbs.ID
	for _, job := range target.stored(g.Query.State()) {
		if isUnconfirmed(job) {
			failed = append(failed, job.ID)
		}
	}
	if failed == nil {
		return nil
	}
	var refusal error
	err := g.doSized(large, a.caller, func(t *tx) error {
		for _, id := range failed {
			if job := t.Row(id); job != nil && isUnconfirmed(job) {
				refusal = cmp.Or(t.undo(*job, target), refusal)
			}
		}
		return nil
	})
	if refusal != nil && target.job.Array != nil {
		refusal = partlyDone(refusal)
	}
	return cmp.Or(err, refusal)
}

// undo puts back the attributes that a job had before an action, and returns what its caller is told.
func (t *tx) undo(job pbs.Job, target *target) error {
	before := target.state.Row(job.ID)
	holds := job.Holds
	job.Settings, job.Group, job.Findings = before.Settings, before.Group, before.Findings
	job.CommentOnHold = before.CommentOnHold
	job.Holds = holds
	if t.Config.Queue(before.Queue) != nil {
		job.Queue = before.Queue
	}
	if !isWaiting(&job) {
		a := *job.Attempt
		a.Revision = a.There().Revision
		job.Attempt = &a
		t.put(job)
		if target.job.Array != nil {
			// Like the elements that were running before, it is passed over.
			return nil
		}
		return pbs.Refusef(pbs.BadState, "the job started before it could be changed")
	}
	if t.g.reviser(&job) != nil {
		t.revise(&job)
	}
	t.put(job)
	return pbs.Refusef(pbs.Unavailable, "the job's backend has not taken the change, so nothing was changed; try again")
}

// release also lifts the holds that were put on in Slurm, or says that it cannot.
func (g *Gateway) release(ctx context.Context, a *action) ([]api.Result, error) {
	results, err := g.actOnAll(ctx, api.Release, a, (*tx).release)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, editWait)
	defer cancel()
	for i, text := range a.Jobs {
		if results[i].Error == nil {
			results[i].Error = api.NewError(g.unhold(ctx, a, text))
		}
	}
	return results, nil
}

func (g *Gateway) unhold(ctx context.Context, a *action, text string) error {
	s := g.Query.State()
	sel, _, err := g.selectJobs(s, a.caller, text, a.indexes)
	if err != nil || len(s.Config.Backends) == 0 {
		return nil //nolint:nilerr // The job has gone since it was released.
	}
	holds, _ := pbs.ParseHolds(cmp.Or(a.Holds, string(pbs.UserHold)))
	asManager := pbs.SystemHold.Without(holds) == ""
	for _, job := range sel.stored(s) {
		// A single job is looked at in any case, since its hold may be too new to be known.
		reviser, known := g.reviser(job), job.RemoteHolds() != ""
		if reviser == nil || (!known && (sel.job.Array != nil || len(a.Jobs) > fewJobs)) ||
			(!asManager && pbs.UserHold.Without(holds) != "") {
			continue
		}
		switch err := reviser.Unhold(ctx, job.Attempt.Key, asManager); {
		case errors.Is(err, backends.ErrHeldByAdministrator):
			return pbs.Refusef(pbs.Unauthorized, "%v", err).
				WithHint("a manager can lift that with qrls -h s, once the job has no other hold")
		case err != nil && known:
			return pbs.Refusef(pbs.Unavailable, "the job's hold in Slurm cannot be lifted: %v", err)
		}
	}
	g.awaitAttempts(ctx, []pbs.ID{sel.job.ID}, func(job *pbs.Job) bool {
		before := s.Row(job.ID)
		return before != nil && before.RemoteHolds() != "" && !job.IsRunning() && !isAsIntended(job.Attempt)
	})
	return nil
}
