package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/query"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

const (
	// maxForeignParents bounds the requests to Slurm that one request to the server makes.
	maxForeignParents = 100
	// Foreign parents are looked at in rounds, with these pauses after each round and each parent.
	foreignRoundPause  = 500 * time.Millisecond
	foreignParentPause = 100 * time.Millisecond
)

// foreignParents returns the function that looks up the foreign jobs which one request's dependencies name.
func (g *Gateway) foreignParents(asker access.Caller) func(pbs.ID, string) (pbs.Dependency, bool, error) {
	asked := 0
	return func(id pbs.ID, backend string) (pbs.Dependency, bool, error) {
		if g.Query.Backends().Shared(backend) == nil {
			return pbs.Dependency{}, false, nil
		}
		asked++
		if asked > maxForeignParents {
			return pbs.Dependency{}, true, fmt.Errorf("a job may wait for at most %d of Slurm's own", maxForeignParents)
		}
		found, err := g.Query.FindForeign(context.Background(), asker, id, backend)
		if err != nil {
			return pbs.Dependency{}, true, err
		}
		if own, _, isOwn := pbs.ParseID(found[0].JobID); isOwn {
			return pbs.Dependency{Job: own}, true, nil
		}
		submitted := found[0].Submitted.Unix()
		for _, f := range found {
			// An element that has been restarted has a later time.
			submitted = min(submitted, f.Submitted.Unix())
		}
		return pbs.Dependency{Job: id, Backend: backend, Submitted: submitted}, true, nil
	}
}

// foreignParent is a job that dependencies wait for.
type foreignParent struct {
	backend   string
	job       pbs.ID
	submitted int64
}

// foreignEdges returns those of each parent.
func foreignEdges(s *snapshot.State) map[foreignParent][]snapshot.Edge {
	edges := map[foreignParent][]snapshot.Edge{}
	for e := range s.ForeignEdges {
		parent := foreignParent{e.Backend, e.Job, e.Submitted}
		edges[parent] = append(edges[parent], e)
	}
	return edges
}

// watchForeignParents decides the dependencies on foreign jobs, of which no backend reports.
func (g *Gateway) watchForeignParents(ctx context.Context) {
	for daemon.Pause(ctx, foreignRoundPause) {
		for parent, edges := range foreignEdges(g.Query.State()) {
			if tally, known := g.foreignTally(ctx, parent); known {
				g.decideForeign(edges, tally)
			}
			if !daemon.Pause(ctx, foreignParentPause) {
				return
			}
		}
	}
}

// foreignTally counts a job whose outcome cannot be learnt as ended, and as neither a success nor a failure.
func (g *Gateway) foreignTally(ctx context.Context, parent foreignParent) (tally pbs.Tally, known bool) {
	ctx, cancel := context.WithTimeout(ctx, editWait)
	defer cancel()
	var found []backends.Foreigner
	err := backends.ErrNoSuchJob
	if shared := g.Query.Backends().Shared(parent.backend); shared != nil {
		found, err = shared.Trace(ctx, parent.job.Seq, time.Unix(parent.submitted, 0))
	}
	if err != nil && !errors.Is(err, backends.ErrNoSuchJob) {
		return tally, false
	}
	for _, f := range query.Named(found, parent.job) {
		tally.Total++
		tally.Started += countIf(f.Phase != backends.Waiting && len(f.Hosts) > 0)
		tally.Succeeded += countIf(f.Phase == backends.Ended && f.ExitStatus == 0)
		tally.Failed += countIf(f.Phase == backends.Ended && f.ExitStatus != 0)
	}
	if tally.Total == 0 {
		return pbs.Tally{Total: 1, Dropped: 1}, true
	}
	return tally, true
}

// decideForeign leaves to the next round what does not fit in a commit, or fails to get into it.
func (g *Gateway) decideForeign(edges []snapshot.Edge, tally pbs.Tally) {
	decided := slices.DeleteFunc(edges, func(e snapshot.Edge) bool {
		met, possible := e.Judge(tally)
		return possible && !met
	})
	if len(decided) == 0 {
		return
	}
	_ = g.offer(large, func(t *tx) error {
		for _, e := range decided[:min(len(decided), sliceEffort/rowEffort)] {
			if t.HasEdge(e) {
				met, _ := e.Judge(tally)
				t.decide(e, met)
			}
		}
		return nil
	})
}
