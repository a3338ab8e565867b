package gateway

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/pbs"
)

// maxNewRows bounds the elements that one action on a range may give rows of their own.
const maxNewRows = 200_000

// selection is what one entry of an action names: a job, an element, a whole array, or some elements of one.
type selection struct {
	job *pbs.Job
	// indexes is nil unless a range was given.
	indexes pbs.IndexSet
}

func (g *Gateway) selectJobs(s *state, c Caller, text string, indexes pbs.IndexSet) (sel selection, full string, err error) {
	job, full, err := g.find(s, text)
	switch {
	case err != nil:
	case !s.mayControl(c, job):
		err = notPermitted()
	case indexes != nil && job.Array == nil:
		err = pbs.Refusef(pbs.BadArray, "a range goes with an array's id, such as %d[]", job.ID.Seq)
	}
	return selection{job, indexes}, full, err
}

func (sel selection) covers(index int64) bool {
	return sel.indexes == nil || sel.indexes.Contains(index)
}

// stored returns the selected jobs that have rows, other than an array's record.
func (sel selection) stored(s *state) []*pbs.Job {
	if sel.job.Array == nil {
		return []*pbs.Job{sel.job}
	}
	return slices.DeleteFunc(slices.Collect(s.elementRows(sel.job.ID.Seq)), func(e *pbs.Job) bool { return !sel.covers(e.ID.Index) })
}

// pending returns the selected elements that have no row and have not ended.
func (sel selection) pending() pbs.IndexSet {
	switch {
	case sel.job.Array == nil:
		return nil
	case sel.indexes == nil:
		return sel.job.Array.Pending
	}
	shared, _ := sel.job.Array.Pending.Split(sel.indexes)
	return shared
}

func (sel selection) nothingLeft() error {
	if sel.indexes != nil {
		return pbs.Refusef(pbs.BadArray, "the range names no element that has yet to end")
	}
	return wrongState(sel.job)
}

func wrongState(job *pbs.Job) error {
	names := map[pbs.State]string{
		pbs.Queued: "QUEUED", pbs.Held: "HELD", pbs.Waiting: "WAITING", pbs.Running: "RUNNING", pbs.Suspended: "SUSPENDED", pbs.Completed: "COMPLETE",
	}
	return pbs.Refusef(pbs.BadState, "invalid state for job - %s", names[job.State()])
}

// edit changes a copy of a job that has not ended.
type edit func(*pbs.Job) error

// edited returns changed copies of the selected jobs. A whole array's record stands for its pending elements. Elements
// whose state rules the edit out are passed over, unless that leaves none.
func (sel selection) edited(s *state, change edit) ([]*pbs.Job, error) {
	jobs := sel.stored(s)
	rows := len(jobs)
	if sel.job.Array != nil && sel.indexes == nil {
		jobs, rows = append([]*pbs.Job{sel.job}, jobs...), rows+1
	} else if pending := sel.pending(); pending.Len() > maxNewRows {
		return nil, pbs.Refusef(pbs.BadArray, "a range may change at most %d elements at once", maxNewRows)
	} else {
		for index := range pending.All() {
			jobs = append(jobs, sel.job.Element(index))
		}
	}
	var changed []*pbs.Job
	refusal := sel.nothingLeft()
	for i, job := range jobs {
		if job.Completed != 0 {
			continue
		}
		// The elements that have no rows are copies already.
		if i < rows {
			job = new(*job)
		}
		if err := change(job); err == nil {
			changed = append(changed, job)
		} else if code := pbs.AsError(err).Code; job.ID.IsElement() && (code == pbs.BadState || code == pbs.JobRunning) {
			refusal = err
		} else {
			return nil, err
		}
	}
	if changed == nil {
		return nil, refusal
	}
	return changed, nil
}

// putEdited stores what [selection.edited] returned.
func (t *tx) putEdited(sel selection, changed []*pbs.Job) {
	if sel.indexes != nil {
		// All in one go: taking scattered elements out one by one would cost the square of their number.
		record, a := *sel.job, *sel.job.Array
		indexes := make([]int64, len(changed))
		for i, job := range changed {
			indexes[i] = job.ID.Index
		}
		slices.Sort(indexes)
		_, a.Pending = a.Pending.Split(pbs.CollectIndexes(slices.Values(indexes)))
		record.Array = &a
		t.put(record)
	}
	for _, job := range changed {
		t.store(job)
	}
}

func (t *tx) applyEdit(sel selection, change edit) error {
	changed, err := sel.edited(t.state, change)
	if err == nil {
		t.putEdited(sel, changed)
	}
	return err
}
