package gateway

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// A paired dependency holds an array's record, and with it the elements that have no row. An element gets a row when
// its partners do, and then has ordinary dependencies on them.

func isPaired(d pbs.Dependency) bool { return d.Count == pbs.Paired }

func checkPaired(job *pbs.Job) error {
	count := 0
	for _, d := range job.Depends.After {
		count += countIf(isPaired(d))
	}
	switch {
	case count > 0 && job.ID.Index == pbs.Plain:
		return badDependency("only an array can wait for another element by element")
	case count > pbs.MaxPaired:
		return badDependency("an array may wait for at most %d others element by element", pbs.MaxPaired)
	}
	return nil
}

// pair takes a step for a job with paired dependencies, and reports whether it has changed anything.
func (t *tx) pair(job *pbs.Job) bool {
	if job.ID.Index == pbs.Plain || !slices.ContainsFunc(job.Depends.After, isPaired) {
		return false
	}
	if job.Array == nil {
		t.putWithPartners(*job)
		return true
	}
	due, changed := job.Array.Pending, false
	for place, d := range job.Depends.After {
		if job.Depends.IsMet(place) {
			continue
		}
		if !isPaired(d) {
			return false
		}
		parent := t.Row(d.Job)
		if parent == nil || len(job.Array.Pending) == 0 || (parent.Completed != 0 && d.Event == pbs.OnEnd) {
			t.unpair(*job, place)
			return true
		}
		_, due = due.Split(parent.Array.Pending)
	}
	for index := range due.All() {
		t.putWithPartners(*job.Element(index))
		changed = true
		if t.isSpent() {
			break
		}
	}
	return changed
}

// unpair has what is left of an array wait for the other as a whole.
func (t *tx) unpair(record pbs.Job, place int) {
	if len(record.Array.Pending) == 0 {
		record.Depends.Meet(place)
	} else {
		record.Depends.After = slices.Clone(record.Depends.After)
		record.Depends.After[place].Count = 0
		t.touch(record.Depends.After[place].Job)
	}
	t.put(record)
}

// putWithPartners has an element wait for those of its own index. An array that has none is no reason to wait.
func (t *tx) putWithPartners(element pbs.Job) {
	var after []pbs.Dependency
	for d := range element.Depends.Unmet() {
		if isPaired(d) {
			array := d.Job
			d.Job.Index, d.Count = element.ID.Index, 0
			if _, known := t.tally(d.Job); !known && (d.Event == pbs.OnEnd || t.Row(array) != nil) {
				continue
			}
			t.touch(d.Job)
		}
		after = append(after, d)
	}
	element.Depends.After, element.Depends.Met = after, ""
	t.put(element)
}
