package query

import (
	"context"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// FailedPart is what it takes to submit an array's failed elements again.
type FailedPart struct {
	Array   *pbs.Job
	Payload backends.Payload
	Indexes string
	Depends pbs.Depends
}

// FailedPart is for the array's owner alone. The array need not have ended.
func (r *Reader) FailedPart(ctx context.Context, c access.Caller, text string) (*FailedPart, error) {
	s := r.State()
	array, err := r.FindOwn(ctx, c, text)
	if err != nil {
		return nil, err
	}
	if array.Array == nil {
		return nil, pbs.Refusef(pbs.InvalidRequest, "%s is not an array; name one as in '%s'", array.FullID(),
			array.ID.Array())
	}
	var detail api.FinishedDetail
	if err := r.summarize(ctx, s, array, &detail); err != nil {
		return nil, err
	}
	part := &FailedPart{Indexes: detail.Array.Failed}
	tally := array.Array.Tally
	indexes, _ := pbs.ParseIndexSet(part.Indexes) // It fails only if there are none.
	switch {
	case indexes.Len() < tally.Failed+tally.Dropped:
		return nil, pbs.Refusef(pbs.BadState, "not all failures of %s are known: %s", array.FullID(), detail.Incomplete)
	case len(indexes) == 0:
		return nil, pbs.Refusef(pbs.BadState, "no element of %s has failed", array.FullID())
	}
	if !array.FromHistory {
		part.Array = array
		part.Payload, err = r.Store.Payload(array.ID.Seq)
	}
	// The array may just have left qstat.
	if array.FromHistory || err != nil {
		part.Array, part.Payload, err = r.Past.Recipe(ctx, array)
	}
	if err == nil && part.Array == nil {
		err = pbs.Refusef(pbs.BadState, "the script of %s is not kept: that is for %.0f days, and not for a job from a log; "+
			"submit it again with qsub -t %s", array.FullID(), history.RecipeLifetime.Hours()/24, part.Indexes)
	}
	part.Depends = undecided(s, array)
	return part, err
}

// undecided returns an array's dependencies on jobs that have yet to end.
func undecided(s *snapshot.State, array *pbs.Job) (depends pbs.Depends) {
	for d := range array.Depends.Unmet() {
		parent := s.Job(d.Job)
		isOpen := parent != nil && parent.Completed == 0
		if d.IsForeign() {
			// Slurm's own jobs are followed only while a job waits for them.
			isOpen = array.Completed == 0
		}
		if isOpen {
			depends.After = append(depends.After, d)
		}
	}
	return depends
}
