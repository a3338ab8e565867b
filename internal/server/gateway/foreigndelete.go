package gateway

import (
	"context"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/query"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// deleteAll cancels the foreign jobs among an action's in Slurm, with the caller's own rights there.
func (g *Gateway) deleteAll(ctx context.Context, a *action) ([]api.Result, error) {
	foreign := map[int]api.Result{}
	var own []string
	for i, text := range a.Jobs {
		if id, backend, isForeign := g.Query.ParseForeign(text); isForeign {
			jobID, err := g.cancelForeign(ctx, a, id, backend)
			if jobID == "" {
				foreign[i] = resultOf(id.String()+"@"+backend, err)
				continue
			}
			text = jobID
		}
		own = append(own, text)
	}
	count := len(a.Jobs)
	a.Jobs = own
	results, err := g.actOnAll(ctx, api.Delete, a, (*tx).deleteJobs)
	if err != nil {
		return nil, err
	}
	for i := range count {
		if result, isForeign := foreign[i]; isForeign {
			results = slices.Insert(results, i, result)
		}
	}
	return results, nil
}

// cancelForeign does nothing to a job that turns out to be one of the server's, and returns its id.
func (g *Gateway) cancelForeign(ctx context.Context, a *action, id pbs.ID, backend string) (jobID string, err error) {
	found, err := g.Query.FindForeign(ctx, a.caller, id, backend)
	key := a.receiptFor(0, id.String()+"@"+backend)
	_, tried := g.receipt(key)
	goesOn := slices.ContainsFunc(found, func(f backends.Foreigner) bool { return f.Phase != backends.Ended })
	switch {
	case tried && err == nil && !goesOn:
		return "", nil
	case err != nil:
		return "", err
	case found[0].JobID != "":
		return found[0].JobID, nil
	case a.Range != "" || a.Purge:
		return "", pbs.Refusef(pbs.Unsupported, "Slurm's own jobs can be neither purged nor named by a range")
	case !goesOn:
		return "", pbs.Refusef(pbs.BadState, "invalid state for job - COMPLETE")
	}
	if key != noReceipt {
		// Slurm's change and ours cannot be one, so the receipt comes first.
		if err := g.do(func(t *tx) error { t.giveReceipt(key, store.Receipt{Partial: true}); return nil }); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, editWait)
	defer cancel()
	user := a.caller.InSlurm(g.Query.State().Config)
	return "", query.ForeignRefusal(g.Query.Backends().Shared(backend).Cancel(ctx, user, id.Seq, id.Index), id, backend)
}
