package gateway

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// maxNewRows bounds the elements that one action on a range may give rows of their own.
const maxNewRows = 200_000

// selection is what one entry of an action names: a job, an element, a whole array, or some elements of one.
type selection struct {
	job *pbs.Job
	// indexes is nil unless a range was given.
	indexes pbs.IndexSet
}

func (g *Gateway) selectJobs(
	s *snapshot.State, c access.Caller, text string, indexes pbs.IndexSet,
) (sel selection, full string, err error) {
	job, full, err := s.Find(text)
	switch {
	case err != nil:
	case !c.MayControl(s.Config, job):
		err = access.NotPermitted()
	case indexes != nil && job.Array == nil:
		err = pbs.Refusef(pbs.BadArray, "a range goes with an array's id, such as %d[]", job.ID.Seq)
	}
	return selection{job, indexes}, full, err
}

// stored returns the selected jobs that have rows, other than an array's record.
func (sel selection) stored(s *snapshot.State) []*pbs.Job {
	if sel.job.Array == nil {
		return []*pbs.Job{sel.job}
	}
	return slices.DeleteFunc(slices.Collect(s.ElementRows(sel.job.ID.Seq)),
		func(e *pbs.Job) bool { return sel.indexes != nil && !sel.indexes.Contains(e.ID.Index) })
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
	return sel.job.WrongState()
}

// edit changes a copy of a job that has not ended.
type edit func(*pbs.Job) error
