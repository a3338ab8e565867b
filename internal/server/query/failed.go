package query

import (
	"context"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/history"
)

// FailedPart is what it takes to submit an array's failed elements again.
type FailedPart struct {
	Array   *pbs.Job
	Payload backends.Payload
	Indexes string
}

// FailedPart is for the array's owner alone. The array need not have ended.
func (r *Reader) FailedPart(ctx context.Context, c access.Caller, text string) (*FailedPart, error) {
	s := r.State()
	listed := findListed(s, text)
	array := listed
	if listed == nil {
		entry, err := r.FindPast(ctx, c, text)
		if err != nil {
			return nil, err
		}
		array = entry.Job
	}
	switch {
	case !c.Owns(array):
		return nil, access.NotPermitted()
	case array.Array == nil:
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
	var err error
	if listed != nil {
		part.Array = listed
		part.Payload, err = r.Store.Payload(listed.ID.Seq)
	}
	// The array may just have left qstat.
	if listed == nil || err != nil {
		part.Array, part.Payload, err = r.Past.Recipe(ctx, array)
	}
	if err == nil && part.Array == nil {
		err = pbs.Refusef(pbs.BadState, "the script of %s is not kept: that is for %.0f days, and not for a job from a log; "+
			"submit it again with qsub -t %s", array.FullID(), history.RecipeLifetime.Hours()/24, part.Indexes)
	}
	return part, err
}
