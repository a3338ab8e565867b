package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/translate"
)

// editWait is how long an edit waits for a backend to hand a job back, or to start one.
const editWait = 15 * time.Second

// plan checks the next slice of an edit against tx without changing it. It returns the function that makes the change,
// which reports whether more slices follow.
type plan func(*tx) (commit func() (more bool), err error)

// whileRecalled carries out a plan while no backend holds one of the jobs that has not started, so that none starts
// with its old attributes. Those that their backend can change in place stay there; see [Gateway.confirmRevisions].
// A plan whose first slice is refused recalls nothing.
func (g *Gateway) whileRecalled(ctx context.Context, a *action, ids []pbs.ID, p plan) error {
	if settled, err := a.settledBy(g.receipt(a.receipt)); settled {
		return err
	}
	p = a.withReceipts(p)
	size := ordinary
	isPlain := func(id pbs.ID) bool { return id.Index == pbs.Plain }
	if !isPlain(ids[0]) || !isPlain(ids[len(ids)-1]) || len(a.depends.After)+len(a.depends.Before) > fewJobs {
		size = large
	}
	pinned, recalling := false, false
	err := g.doSized(size, a.caller, func(t *tx) error {
		commit, err := p(t)
		if err != nil {
			return err
		}
		recalling = t.pin(ids, 1)
		pinned = recalling || commit()
		if !pinned {
			t.pin(ids, -1)
		}
		return nil
	})
	if err == nil && recalling {
		ctx, cancel := context.WithTimeout(ctx, editWait)
		defer cancel()
		g.awaitAttempts(ctx, ids, g.needsRecall)
	}
	changed := !recalling && err == nil
	for pinned && !errors.Is(err, snapshot.ErrStopping) {
		failed := err
		err = g.doSized(size, a.caller, func(t *tx) error {
			more, err := t.nextOfPlan(ids, p, failed)
			pinned = more
			if !pinned {
				t.pin(ids, -1)
			}
			return err
		})
		changed = changed || err == nil
	}
	if err != nil && changed {
		return partlyDone(err)
	}
	return err
}

// nextOfPlan carries out a slice of a plan whose jobs are pinned, unless an earlier commit has failed.
func (t *tx) nextOfPlan(ids []pbs.ID, p plan, failed error) (more bool, err error) {
	if failed != nil {
		return false, failed
	}
	for _, id := range ids {
		if slices.ContainsFunc(t.OpenJobs(id), t.g.needsRecall) {
			return false, pbs.Refusef(pbs.Unavailable,
				"the job's backend has not handed it back, so nothing was changed; try again")
		}
	}
	commit, err := p(t)
	return err == nil && commit(), err
}

func isWaiting(job *pbs.Job) bool { return job.IsOpen() && !job.IsRunning() }

// pin adds n to the pins of the jobs, and reports whether a backend still has one of them that has not started.
func (t *tx) pin(ids []pbs.ID, n int) (outstanding bool) {
	for _, id := range ids {
		t.g.pins[id] += n
		if t.g.pins[id] == 0 {
			delete(t.g.pins, id)
		}
		t.touch(id)
		if id.IsElement() {
			t.touch(id.Array())
		}
		for _, job := range t.OpenJobs(id) {
			if t.g.needsRecall(job) {
				t.touch(job.ID)
				outstanding = true
			}
		}
	}
	return outstanding
}

// target is one job of an action, with the look-ups that the gateway's goroutine must not make.
type target struct {
	selection
	// state is the one that the selection was made in.
	state   *snapshot.State
	result  api.Result
	owner   account.User
	vacancy admit.Vacancy
}

func (g *Gateway) target(a *action, text string) (*target, error) {
	s := g.Query.State()
	sel, full, err := g.selectJobs(s, a.caller, text, a.indexes)
	t := &target{selection: sel, state: s, result: api.Result{ID: full}}
	if err == nil {
		t.owner, err = g.opts.Accounts.Submitter(sel.job.Owner, sel.job.UID)
	}
	return t, err
}

func (t *target) finish(err error) api.Result {
	t.result.Error = api.NewError(err)
	return t.result
}

// planEdit is the plan that applies a change to the target as it then is. prepare makes the change for one slice.
func planEdit(a *action, text string, prepare func(*tx) (edit, error)) plan {
	e := &entry{text: text}
	nothing := func() bool { return false }
	return func(t *tx) (func() bool, error) {
		if e.done {
			return nothing, nil
		}
		s, err := t.nextSlice(a, e, sliceEffort)
		if s == nil {
			return nothing, err
		}
		change, err := prepare(t)
		if err != nil {
			return nil, err
		}
		changed, err := t.edit(a, s, change)
		return func() bool {
			for _, job := range changed {
				t.holdSuccessors(job)
				if job.ID == s.job.ID && job.Queue != s.job.Queue {
					t.recordQueued(job, []string{job.Queue})
				}
			}
			t.storeEdits(a, s, changed)
			s.close(err)
			return !e.done
		}, s.verdict(err)
	}
}

func (g *Gateway) alter(ctx context.Context, a *action, text string) api.Result {
	target, err := g.target(a, text)
	if err := cmp.Or(err, a.dependsErr); err != nil {
		return target.finish(err)
	}
	if a.indexes != nil && len(a.depends.Before) > 0 {
		return target.finish(badDependency("a range cannot come before a job; name one element or the whole array"))
	}
	target.vacancy = g.siteOf(target.state).VacancyFor(a.settings, target.job.Extra().Slots, target.job.Queue)
	p := planEdit(a, text, func(t *tx) (edit, error) {
		w, err := t.resolve(a.depends)
		return func(job *pbs.Job) error { return t.alterJob(a, target, job, *w) }, err
	})
	if err := cmp.Or(g.whileRecalled(ctx, a, []pbs.ID{target.job.ID}, p), g.confirmRevisions(ctx, a, target)); err != nil {
		return target.finish(err)
	}
	if a.settings.Has(pbs.ResourcePrefix + "walltime") {
		err = g.conveyWalltime(ctx, a, target)
	}
	return target.finish(err)
}

func (t *tx) alterJob(a *action, target *target, job *pbs.Job, w wanted) error {
	old, settings, needed := *job, a.settings, pbs.BeforeStart
	if job.IsRunning() {
		needed = pbs.WhileRunning
	}
	if err := cmp.Or(settings.CheckRole(t.Config, a.caller), settings.ApplyTo(job, needed)); err != nil {
		return err
	}
	if err := settings.LayOutSlots(job, target.vacancy); err != nil {
		return err
	}
	if settings.Has(pbs.ResourcePrefix+"qos") && !settings.Has(pbs.AttrExtensions) {
		// An earlier -W x=QOS: would go before the new one.
		job.Extensions = translate.WithoutExtension(job.Extensions, "qos")
	}
	if settings.Has(pbs.AttrComment) {
		job.CommentOnHold = false
	}
	settable := a.caller.SettableHolds(t.Config)
	lengthens := old.Walltime() != 0 && (job.Walltime() > old.Walltime() || job.Walltime() == 0)
	switch {
	case job.Holds.Without(settable+old.Holds) != "",
		job.IsRunning() && lengthens && a.caller.Role(t.Config) < config.Operator:
		return pbs.Refuse(pbs.Unauthorized).WithHint("only an operator may set that hold, or lengthen a running job")
	case settings.Has(pbs.AttrSlotLimit) && (target.job.Array == nil || target.indexes != nil):
		return pbs.Refusef(pbs.BadArray, "only a whole array has a slot limit")
	}
	job.Holds = job.Holds.With(old.Holds.Without(settable))
	job.NoRerun = job.NoRerun || job.Interactive
	if settings.Has(pbs.AttrGroupList) || settings.Has(pbs.AttrUserList) {
		if err := settings.ChooseIdentity(job, target.owner); err != nil {
			return err
		}
	}
	if job.ID != target.job.ID {
		// An array comes before a job as a whole.
		w.Before = nil
	}
	if err := t.addDependencies(a.caller, job, &w); err != nil {
		return err
	}
	findings, err := t.site().Readmit(&old, job, a.caller, target.owner)
	findings = append(settings.InertSettings(job), findings...)
	job.Findings, target.result.Findings = admit.MergeFindings(job.Findings, findings), findings
	job.Findings = job.Findings[max(len(job.Findings)-maxFindings, 0):]
	return err
}

// maxFindings bounds the findings that one qalter after another leaves on a job. The newest are kept.
const maxFindings = admit.MaxSettings + admit.MaxClientFindings

// conveyWalltime passes the stored limit to the target's running attempts. Where a backend refuses, the old one is
// put back.
func (g *Gateway) conveyWalltime(ctx context.Context, a *action, target *target) error {
	s := g.Query.State()
	sel, _, err := g.selectJobs(s, a.caller, target.result.ID, a.indexes)
	if err != nil {
		return err
	}
	for _, job := range sel.stored(s) {
		if !job.IsRunning() {
			continue
		}
		failure := g.control(ctx, job, backends.Order{Walltime: cmp.Or(job.Walltime(), backends.NoWalltime)})
		if failure == nil {
			continue
		}
		err = cmp.Or(g.doSized(ordinary, a.caller, func(t *tx) error {
			if before, now := target.state.Job(job.ID), t.Row(job.ID); before != nil && now != nil {
				t.amend(now, func(next *pbs.Job) { next.Resources = before.Resources })
			}
			return nil
		}), failure)
	}
	return err
}

func (g *Gateway) move(ctx context.Context, a *action, text string) api.Result {
	target, err := g.target(a, text)
	if err != nil {
		return target.finish(err)
	}
	name, server, _ := strings.Cut(a.Queue, "@")
	if !g.Query.State().IsLocal(server) {
		return target.finish(pbs.Refusef(pbs.Unsupported, "jobs cannot move to another server"))
	}
	p := planEdit(a, text, func(t *tx) (edit, error) {
		return func(job *pbs.Job) (err error) {
			target.result.Findings, err = t.moveJob(job, name, target.owner)
			return err
		}, nil
	})
	return target.finish(cmp.Or(g.whileRecalled(ctx, a, []pbs.ID{target.job.ID}, p), g.confirmRevisions(ctx, a, target)))
}

func (t *tx) moveJob(job *pbs.Job, name string, owner account.User) ([]translate.Finding, error) {
	if job.IsRunning() {
		return nil, job.WrongState()
	}
	queue, err := t.site().Destination(name)
	if err != nil || queue.Name == job.Queue {
		return nil, err
	}
	_, findings, err := t.site().Enter(job, queue, admit.Applicant{User: owner})
	job.Findings = admit.MergeFindings(job.Findings, findings)
	return findings, err
}

// order swaps the places of two jobs, their queues included.
func (g *Gateway) order(ctx context.Context, a *action) ([]api.Result, error) {
	if len(a.Jobs) != 2 {
		return nil, pbs.Refusef(pbs.InvalidRequest, "order takes two jobs")
	}
	first, firstErr := g.target(a, a.Jobs[0])
	second, secondErr := g.target(a, a.Jobs[1])
	if cmp.Or(firstErr, secondErr) == nil {
		swapErr := g.swap(ctx, a, first, second)
		firstErr = cmp.Or(swapErr, g.confirmRevisions(ctx, a, first), g.confirmRevisions(ctx, a, second))
	}
	return []api.Result{g.excuse(a, first.finish(firstErr)), g.excuse(a, second.finish(secondErr))}, nil
}

func (g *Gateway) swap(ctx context.Context, a *action, first, second *target) error {
	if first.job.ID.Seq == second.job.ID.Seq {
		return pbs.Refusef(pbs.InvalidRequest, "name two jobs that are not of one array")
	}
	// Both places are read until the first slice has changed them.
	swapping := false
	takePlace := func(mover, other *target) plan {
		var place *pbs.Job
		return planEdit(a, mover.result.ID, func(t *tx) (edit, error) {
			if !swapping {
				place = t.Job(other.job.ID)
			}
			if place == nil {
				return nil, &pbs.Error{Code: pbs.UnknownJob, Subject: other.result.ID}
			}
			return func(job *pbs.Job) error {
				job.Order = place.Order
				_, err := t.moveJob(job, place.Queue, mover.owner)
				return err
			}, nil
		})
	}
	planFirst, planSecond := takePlace(first, second), takePlace(second, first)
	return g.whileRecalled(ctx, a, []pbs.ID{first.job.ID, second.job.ID}, func(t *tx) (func() bool, error) {
		commitFirst, firstErr := planFirst(t)
		commitSecond, secondErr := planSecond(t)
		return func() bool {
			swapping = true
			moreOfFirst, moreOfSecond := commitFirst(), commitSecond()
			return moreOfFirst || moreOfSecond
		}, cmp.Or(firstErr, secondErr)
	})
}

// runNow starts a job ahead of its turn, whether or not scheduling is on.
func (g *Gateway) runNow(ctx context.Context, a *action, text string) api.Result {
	target, err := g.target(a, text)
	if err != nil {
		return target.finish(err)
	}
	// A long host list is costly to read, so the role comes first.
	if a.caller.Role(g.Query.State().Config) < config.Operator {
		return target.finish(pbs.Refuse(pbs.Unauthorized))
	}
	seats, err := parseSeats(a.Hosts)
	if err != nil {
		return target.finish(err)
	}
	id := target.job.ID
	err = g.whileRecalled(ctx, a, []pbs.ID{id}, func(t *tx) (func() bool, error) {
		job := t.Job(id)
		switch {
		case job == nil || job.Array != nil:
			return nil, pbs.Refusef(pbs.InvalidRequest, "name a job or one element of an array")
		case job.State() != pbs.Queued || !isEligible(t.State, job):
			return nil, job.WrongState()
		case t.SlotHeld(job):
			return nil, pbs.Refusef(pbs.BadState, "the array is at its slot limit")
		case !t.Config.Queue(job.Queue).Started.Value:
			return nil, pbs.Refusef(pbs.BadState, "the job's queue is stopped")
		}
		force, err := t.force(job, seats)
		if err == nil && job.IsOpen() && t.g.reviser(job) != nil {
			// It has to skip the limits, which only a new attempt can.
			t.intend(*job, pbs.Recall, 0)
		}
		return func() bool {
			t.dispatch(job, force)
			return false
		}, err
	})
	if err != nil {
		return target.finish(err)
	}
	ctx, cancel := context.WithTimeout(ctx, editWait)
	defer cancel()
	g.awaitAttempts(ctx, []pbs.ID{id}, func(job *pbs.Job) bool { return job.Attempt.Terms.Now && !job.IsRunning() })
	if job := g.Query.State().Row(id); job != nil && (job.Attempt == nil || !job.Attempt.Terms.Now) {
		err = pbs.Refusef(pbs.Unavailable, "%s", job.Comment)
	}
	return target.finish(err)
}
