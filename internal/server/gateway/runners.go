package gateway

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// runner is a backend at work. A change to a backend's attributes replaces its runner.
type runner struct {
	backends.Backend
	settings *config.Backend
	stop     context.CancelFunc
}

var errReplaced = errors.New("the backend has been configured anew")

// tell calls a backend after the commit. One that the same commit creates or replaces learns all by adoption instead.
func (t *tx) tell(name string, call func(backends.Backend)) {
	t.effects = append(t.effects, func() {
		if b := t.g.Query.Backends()[name]; b != nil {
			call(b)
		}
	})
}

// reconfigure makes the running backends match the configuration.
func (g *Gateway) reconfigure(ctx context.Context, s *snapshot.State) {
	g.opts.Configured(s.Config)
	g.informPlanners(s.Config)
	old, set := g.runners, backends.Set{}
	g.runners = map[string]*runner{}
	var starts []func()
	ensure := func(name string, settings *config.Backend, build func() backends.Backend) {
		r := old[name]
		if r == nil || !reflect.DeepEqual(r.settings, settings) {
			r = &runner{Backend: build(), settings: settings}
			g.watchNodes(name, r.Backend)
			g.handBack(s, name, r.Backend)
			starts = append(starts, func() { g.startRunner(ctx, name, r) })
		}
		g.runners[name], set[name] = r, r.Backend
	}
	for name, b := range g.opts.BuiltIn {
		ensure(name, nil, func() backends.Backend { return b })
	}
	for _, settings := range s.Config.Backends {
		ensure(settings.Name, settings, func() backends.Backend { return g.opts.NewBackend(*settings) })
	}
	// The limits hold across the backends, so none may start a job until all have counted theirs.
	for _, start := range starts {
		start()
	}
	for name, r := range old {
		if g.runners[name] != r {
			r.stop()
		}
	}
	g.Query.SetBackends(set)
}

func (g *Gateway) informPlanners(c *config.Config) {
	policy := c.Policy()
	if c.FairShare().Enabled {
		policy.FairShare = g.ledger.Points
	}
	for _, planner := range g.opts.BuiltIn.Planners() {
		// The policy goes first, so that no job starts on a new node that a reservation covers.
		planner.SetPolicy(policy)
		if !slices.Equal(g.plannedNodes, c.Nodes) {
			planner.SetNodes(c.NativeNodes())
		}
	}
	g.plannedNodes = c.Nodes
}

func (g *Gateway) startRunner(ctx context.Context, name string, r *runner) {
	ctx, r.stop = context.WithCancel(ctx)
	report := func(statuses ...backends.Status) error {
		g.Query.Series.Sweep(g.isShown)
		g.Query.Series.Note(statuses)
		return g.do(func(t *tx) error {
			// The runner that took over has adopted the attempts as they were, so nothing may change them behind its back.
			if g.runners[name] != r {
				return errReplaced
			}
			for _, status := range statuses {
				t.report(status)
			}
			return nil
		})
	}
	g.working.Go(func() { r.Run(ctx, report) })
}

// isShown reports whether qstat shows the attempt.
func (g *Gateway) isShown(k backends.Key) bool {
	job := g.Query.State().Row(pbs.ID{Seq: k.Job, Index: k.Index})
	return job != nil && job.Attempt != nil && job.Attempt.Key == k
}
