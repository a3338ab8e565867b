package gateway

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/pbs"
)

// exitDropped is the status that Torque gives a job whose dependency can never be met.
const exitDropped = backends.ExitSignalled + int(syscall.SIGTERM)

// tally returns what has become of a job, also of one that has left qstat.
func (t *tx) tally(id pbs.ID) (tally pbs.Tally, known bool) {
	if job := t.job(id); job != nil {
		return job.Tally(), true
	}
	outcome, known := t.change.Outcomes[id]
	if !known {
		var err error
		if outcome, known, err = t.g.opts.Store.Outcome(id); err != nil {
			t.g.opts.Log.Error().Err(err).Stringer("job", id).Msg("A stored outcome cannot be read, so the job counts as unknown.")
			return tally, false
		}
	}
	return outcome.Tally(), known
}

// judgeDependencies removes the met dependencies, or drops the job if one can never be met. It reports whether it
// changed the job.
func (t *tx) judgeDependencies(job *pbs.Job) bool {
	if job.IsOpen() || len(job.Depends.After) == 0 {
		return false
	}
	next := *job
	next.Depends.After = nil
	for _, d := range job.Depends.After {
		tally, known := t.tally(d.Job)
		met, possible := d.Judge(tally)
		if !known || !possible {
			unmet := pbs.Depends{After: []pbs.Dependency{d}}
			next.Dropped, next.Depends = true, pbs.Depends{}
			t.abort(next, exitDropped, fmt.Sprintf("Not run: the dependency %s can never be met", unmet.Format(suffixed(job))))
			return true
		}
		if !met {
			next.Depends.After = append(next.Depends.After, d)
		}
	}
	if len(next.Depends.After) == len(job.Depends.After) {
		return false
	}
	t.put(next)
	return true
}

func suffixed(job *pbs.Job) func(pbs.ID) string {
	return func(id pbs.ID) string { return id.On(job.Suffix) }
}

func badDependency(format string, args ...any) error {
	return pbs.Refuse(pbs.BadDependency).WithHint(format, args...)
}

// addDependencies checks what a caller asks for, and merges it into the job's own. The jobs that are to wait for
// this one stay in job.Depends.Before, for [tx.holdSuccessors].
func (t *tx) addDependencies(c Caller, job *pbs.Job, asked pbs.Depends) error {
	after := slices.DeleteFunc(slices.Clone(job.Depends.After), func(d pbs.Dependency) bool { return slices.Contains(asked.Cleared, d.Event) })
	for _, d := range asked.After {
		d.Job = t.meaning(d.Job)
		tally, known := t.tally(d.Job)
		switch {
		case !known:
			return badDependency("there is no job %s", d.Job)
		case d.Count > tally.Total:
			return badDependency("%s has only %d elements", d.Job, tally.Total)
		case t.waitsFor(d.Job, job.ID, map[pbs.ID]bool{}):
			return badDependency("%s and this job would wait for each other", d.Job)
		case !slices.Contains(after, d):
			after = append(after, d)
		}
	}
	before := slices.Clone(asked.Before)
	for i := range before {
		id := t.meaning(before[i].Job)
		before[i].Job = id
		successor := t.row(id)
		earlier := slices.ContainsFunc(before[:i], func(d pbs.Dependency) bool { return d.Job == id })
		switch {
		case successor == nil || successor.Completed != 0 || successor.Depends.On == 0 || earlier:
			return badDependency("%s does not wait for another job; submit it with -W depend=on:COUNT", id)
		case !t.mayControl(c, successor):
			return notPermitted()
		case t.waitsFor(job.ID, id, map[pbs.ID]bool{}) || slices.ContainsFunc(after, func(d pbs.Dependency) bool { return t.waitsFor(d.Job, id, map[pbs.ID]bool{}) }):
			return badDependency("%s and this job would wait for each other", id)
		}
	}
	job.Depends = pbs.Depends{After: after, Before: before, On: max(job.Depends.On, asked.On)}
	return nil
}

// meaning reads a bare number as the array's if there is no plain job of that number, since tools keep only the digits.
func (t *tx) meaning(id pbs.ID) pbs.ID {
	if id.Index == pbs.Plain && t.row(id) == nil {
		if _, isArray := t.tally(id.Array()); isArray {
			return id.Array()
		}
	}
	return id
}

// waitsFor reports whether job is, is part of, or depends on other.
func (t *tx) waitsFor(id, other pbs.ID, seen map[pbs.ID]bool) bool {
	if id == other || id.Array() == other || id == other.Array() {
		return true
	}
	job := t.job(id)
	// Nothing waits for a job that is only now being submitted, however long the chain is.
	if job == nil || seen[id] || t.job(other) == nil {
		return false
	}
	seen[id] = true
	return slices.ContainsFunc(job.Depends.After, func(d pbs.Dependency) bool { return t.waitsFor(d.Job, other, seen) })
}

// holdSuccessors turns the job's before dependencies into after dependencies of the jobs that they name.
func (t *tx) holdSuccessors(job *pbs.Job) {
	for _, d := range job.Depends.Before {
		successors := []*pbs.Job{t.row(d.Job)}
		if d.Job.Index == pbs.WholeArray {
			successors = slices.AppendSeq(successors, t.elementRows(d.Job.Seq))
		}
		for _, successor := range successors {
			if next := *successor; next.Completed == 0 && next.Depends.On > 0 {
				next.Depends.On--
				next.Depends.After = append(slices.Clip(next.Depends.After), pbs.Dependency{Event: d.Event, Job: job.ID})
				t.put(next)
			}
		}
	}
	job.Depends.Before = nil
}
