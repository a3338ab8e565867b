package gateway

import (
	"fmt"
	"slices"
	"sync"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// exitDropped is the status that Torque gives a job whose dependency can never be met.
const exitDropped = backends.ExitSignalled + int(syscall.SIGTERM)

// tally returns what has become of a job, also of one that has left qstat.
func (t *tx) tally(id pbs.ID) (tally pbs.Tally, known bool) {
	if job := t.Job(id); job != nil {
		return job.Tally(), true
	}
	outcome, known := t.outcome(id)
	return outcome.Tally(), known
}

// outcome returns that of a job that has left qstat.
func (t *tx) outcome(id pbs.ID) (store.Outcome, bool) {
	outcome, known := t.change.Outcomes[id]
	if !known {
		var err error
		outcome, known, err = t.g.opts.Store.Outcome(id)
		if err != nil {
			t.g.opts.Log.Error().Err(err).Stringer("job", id).
				Msg("A stored outcome cannot be read, so the job counts as unknown.")
			return store.Outcome{}, false
		}
	}
	return outcome, known
}

// wakeDependents decides the dependencies on a job that its tally now decides. It does not look at the others, so its
// cost is in step with what changes.
func (t *tx) wakeDependents(parent pbs.ID) {
	e, found := t.EdgeFrom(snapshot.FirstEdge(pbs.Dependency{Job: parent}))
	if !found || e.Job != parent {
		return
	}
	tally, known := t.tally(parent)
	for ; found && e.Job == parent; e, found = t.EdgeFrom(e) {
		if e.Count == pbs.Paired {
			// The child sees to it; see [tx.pair].
			t.touch(e.Child)
			e.Place++
			continue
		}
		met, possible := e.Judge(tally)
		if known && possible && !met {
			// Those that follow are open too, up to the first that asks for more elements than can come.
			_, most := tally.Reach(e.Event)
			next := e.Dependency
			next.Count = most + 1
			if e.Count == 0 {
				next.Count = 1
			}
			e = snapshot.FirstEdge(next)
			continue
		}
		t.decide(e, known && met && t.hasExitCode(e.Dependency))
		if t.isSpent() {
			t.touch(parent)
			return
		}
	}
}

// hasExitCode reports whether a job that has ended has one of the exit codes that a dependency names, if it names any.
// As in a shell, a signal counts as 128 and its number. An end by a limit counts as SIGKILL.
func (t *tx) hasExitCode(d pbs.Dependency) bool {
	least, most, named := d.Event.ExitCodes()
	if !named {
		return true
	}
	outcome, _ := t.outcome(d.Job)
	if job := t.Job(d.Job); job != nil {
		outcome = store.OutcomeOf(job)
	}
	if outcome.ExitStatus == nil || outcome.Tally().Started == 0 {
		return false
	}
	code := *outcome.ExitStatus
	if code < 0 {
		code = backends.ExitSignalled + int(syscall.SIGKILL)
	}
	if code > backends.ExitSignalled {
		code -= backends.ExitSignalled - 128
	}
	return least <= code && code <= most
}

// decide marks a dependency as met, or drops the job that has it. Either way its edge goes.
func (t *tx) decide(e snapshot.Edge, met bool) {
	child := *t.Row(e.Child)
	if met {
		child.Depends.Meet(e.Place)
		t.put(child)
		return
	}
	unmet := pbs.Depends{After: []pbs.Dependency{e.Dependency}}
	child.Dropped, child.Depends = true, pbs.Depends{}
	t.abort(child, exitDropped, fmt.Sprintf("Not run: the dependency %s can never be met", unmet.Format(child.Suffixed)))
}

func badDependency(format string, args ...any) error {
	return pbs.Refuse(pbs.BadDependency).WithHint(format, args...)
}

// maxSuccessorRows bounds the rows that one job's before dependencies change.
const maxSuccessorRows = 1000

// wanted is the dependencies that a caller asks for, as one state sees them.
type wanted struct {
	pbs.Depends
	// ancestry is that of the jobs in After.
	ancestry func() ancestry
}

// resolve finds the jobs that a request names, and has them looked at, since they may have ended already.
func (t *tx) resolve(asked pbs.Depends) (*wanted, error) {
	w := &wanted{Depends: asked}
	w.After, w.Before = slices.Clone(asked.After), slices.Clone(asked.Before)
	for i := range w.After {
		d := &w.After[i]
		if d.IsForeign() {
			continue
		}
		d.Job = t.meaning(d.Job)
		tally, known := t.tally(d.Job)
		_, _, namesCodes := d.Event.ExitCodes()
		switch {
		case d.Event == pbs.OnGone && !known:
			continue
		case d.Event == pbs.OnGone:
			d.Event = pbs.OnEnd
		case !known:
			return nil, badDependency("there is no job %s", d.Job)
		case d.Count == pbs.Paired && d.Job.Index != pbs.WholeArray:
			return nil, badDependency("%s is no array, so it has no elements to wait for one by one", d.Job)
		case namesCodes && d.Job.Index == pbs.WholeArray:
			return nil, badDependency("%s is an array, which has no exit code; name an element", d.Job)
		case d.Count > tally.Total:
			return nil, badDependency("%s has only %d elements", d.Job, tally.Total)
		}
		t.touch(d.Job)
	}
	w.After = slices.DeleteFunc(w.After, func(d pbs.Dependency) bool { return d.Event == pbs.OnGone })
	for i := range w.Before {
		w.Before[i].Job = t.meaning(w.Before[i].Job)
	}
	w.ancestry = sync.OnceValue(func() ancestry { return t.ancestryOf(w.After) })
	return w, nil
}

// addDependencies merges what a caller asks for into the job's own. The jobs that are to wait for this one stay in
// job.Depends.Before, for [tx.holdSuccessors].
func (t *tx) addDependencies(c access.Caller, job *pbs.Job, w *wanted) error {
	job.Depends.On = max(job.Depends.On, w.On)
	if len(w.After)+len(w.Cleared) > 0 {
		if parent, found := t.cycleThrough(job, w); found {
			return badDependency("%s and this job would wait for each other", parent)
		}
		job.Depends.After, job.Depends.Met = merged(&job.Depends, w), ""
	}
	if len(job.Depends.After) > pbs.MaxDependencies {
		return badDependency("%v", pbs.ErrTooManyDependencies)
	}
	if err := checkPaired(job); err != nil {
		return err
	}
	job.Depends.Before = w.Before
	return t.checkSuccessors(c, job)
}

func merged(own *pbs.Depends, w *wanted) (after []pbs.Dependency) {
	kept := slices.DeleteFunc(slices.Collect(own.Unmet()), func(d pbs.Dependency) bool {
		return slices.Contains(w.Cleared, d.Event)
	})
	listed := map[pbs.Dependency]bool{}
	for _, d := range slices.Concat(kept, w.After) {
		if !listed[d] {
			after = append(after, d)
		}
		listed[d] = true
	}
	return after
}

// cycleThrough returns a wanted parent that is, is part of, or waits for the job.
func (t *tx) cycleThrough(job *pbs.Job, w *wanted) (parent pbs.ID, found bool) {
	if t.IsAwaited(job.ID.Seq) {
		return w.ancestry().leadsTo(job.ID)
	}
	// Nothing waits for the job, however long the chains ahead of its parents are.
	for _, d := range w.After {
		if !d.IsForeign() && (d.Job == job.ID || d.Job.Array() == job.ID || d.Job == job.ID.Array()) {
			return d.Job, true
		}
	}
	return parent, false
}

// checkSuccessors checks the job's before dependencies.
func (t *tx) checkSuccessors(c access.Caller, job *pbs.Job) error {
	itself := pbs.Dependency{Job: job.ID}
	ahead := sync.OnceValue(func() ancestry { return t.ancestryOf(append(slices.Collect(job.Depends.Unmet()), itself)) })
	named, rows := map[pbs.ID]bool{}, 0
	for _, d := range job.Depends.Before {
		successor := t.Row(d.Job)
		switch {
		case successor == nil || successor.Completed != 0 || successor.Depends.On == 0 || named[d.Job]:
			return badDependency("%s does not wait for another job; submit it with -W depend=on:COUNT", d.Job)
		case !c.MayControl(t.Config, successor):
			return access.NotPermitted()
		case len(successor.Depends.After) >= pbs.MaxDependencies:
			return badDependency("%s: %v", d.Job, pbs.ErrTooManyDependencies)
		}
		if _, found := ahead().leadsTo(d.Job); found {
			return badDependency("%s and this job would wait for each other", d.Job)
		}
		named[d.Job] = true
		rows += len(t.successorRows(d.Job))
		if rows > maxSuccessorRows {
			return badDependency("a job may come before at most %d jobs and altered elements; "+
				"give those an after dependency", maxSuccessorRows)
		}
	}
	return nil
}

// successorRows returns the rows of a job or an array, or enough of them to show that they are too many.
func (t *tx) successorRows(id pbs.ID) []*pbs.Job {
	rows := []*pbs.Job{t.Row(id)}
	if id.Index != pbs.WholeArray {
		return rows
	}
	for element := range t.ElementRows(id.Seq) {
		if len(rows) > maxSuccessorRows {
			break
		}
		rows = append(rows, element)
	}
	return rows
}

// meaning reads a bare number as the array's if there is no plain job of that number, since tools keep only the digits.
func (t *tx) meaning(id pbs.ID) pbs.ID {
	if id.Index == pbs.Plain && t.Row(id) == nil {
		if _, isArray := t.tally(id.Array()); isArray {
			return id.Array()
		}
	}
	return id
}

// ancestry holds some jobs and all that they wait for, each with the one of the former that leads to it.
type ancestry struct {
	jobs map[pbs.ID]pbs.ID
	// arrays has the arrays of the elements in jobs.
	arrays map[pbs.ID]pbs.ID
}

func (t *tx) ancestryOf(parents []pbs.Dependency) ancestry {
	a := ancestry{map[pbs.ID]pbs.ID{}, map[pbs.ID]pbs.ID{}}
	for _, parent := range parents {
		if parent.IsForeign() {
			continue
		}
		for open := []pbs.ID{parent.Job}; len(open) > 0; {
			id := open[0]
			open = open[1:]
			if _, seen := a.jobs[id]; seen {
				continue
			}
			a.jobs[id] = parent.Job
			if id.IsElement() {
				a.arrays[id.Array()] = parent.Job
			}
			for d := range snapshot.WaitingOf(t.Job(id)).Unmet() {
				if !d.IsForeign() {
					open = append(open, d.Job)
				}
			}
		}
	}
	return a
}

// leadsTo returns a job of the ancestry's own that is, is part of, or depends on the given one.
func (a ancestry) leadsTo(id pbs.ID) (start pbs.ID, found bool) {
	start, found = a.jobs[id]
	if !found {
		start, found = a.jobs[id.Array()]
	}
	if !found {
		start, found = a.arrays[id]
	}
	return start, found
}

// holdSuccessors turns the job's before dependencies into after dependencies of the jobs that they name.
func (t *tx) holdSuccessors(job *pbs.Job) {
	for _, d := range job.Depends.Before {
		for _, successor := range t.successorRows(d.Job) {
			if next := *successor; next.Completed == 0 && next.Depends.On > 0 {
				next.Depends.On--
				next.Depends.After = append(slices.Clip(next.Depends.After), pbs.Dependency{Event: d.Event, Job: job.ID})
				t.put(next)
			}
		}
	}
	job.Depends.Before = nil
}
