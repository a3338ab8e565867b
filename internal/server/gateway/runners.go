package gateway

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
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

// AttemptOf describes the attempt of a job that has started, as its backend got it. Any goroutine may call it.
func (g *Gateway) AttemptOf(job *pbs.Job) (backends.Attempt, error) {
	before := *job
	before.Starts--
	return g.attemptOf(g.Query.State(), &before)
}

// handBack gives a backend that starts the attempts that were left open. It describes some while the backend takes
// others.
func (g *Gateway) handBack(s *snapshot.State, name string, b backends.Backend) {
	type described struct {
		job        *pbs.Job
		attempt    backends.Attempt
		unreadable bool
	}
	const lead = 1024
	open := make(chan described, lead)
	go func() {
		defer close(open)
		lastAsked := ""
		for job := range s.Rows() {
			if !job.IsOpen() || job.Attempt.Backend != name {
				continue
			}
			attempt, err := g.attemptOf(s, job)
			unreadable := err != nil
			if unreadable {
				g.opts.Log.Warn().Err(err).Str("job", job.FullID()).
					Msg("A stored job's request is no longer accepted. If it runs, it goes on; if not, it is held.")
				attempt, err = g.attemptOf(s, readable(job))
			}
			if err != nil {
				g.opts.Log.Error().Err(err).Str("job", job.FullID()).
					Msg("A stored job can no longer be read. Remove it with qdel -p.")
				continue
			}
			shareAsked(attempt.Spec, &lastAsked)
			attempt.Last = &job.Attempt.Status
			open <- described{job, attempt, unreadable}
		}
	}()
	for next := range open {
		b.Add(next.attempt)
		conveyIntent(b, next.job.Attempt)
		if next.unreadable && !next.job.IsRunning() && next.job.Attempt.Intent == pbs.Proceed {
			b.Withdraw(next.attempt.Key)
		}
	}
}

// attemptOf describes the job's open attempt to its backend.
func (g *Gateway) attemptOf(s *snapshot.State, job *pbs.Job) (backends.Attempt, error) {
	a := job.Attempt
	spec, _, err := g.siteOf(s).Spec(job, a.Terms)
	// The function outlasts this copy of the job, and must not keep it in memory.
	key, backend, submitHost := a.Key, a.Backend, job.SubmitHost
	read := func() (backends.Payload, error) {
		payload, err := g.opts.Store.Payload(key.Job)
		token := g.opts.Secret.Token(key, spec.Cookie)
		payload.Environment = append(payload.Environment, g.opts.Access(backend, token)...)
		payload.Ticket = g.opts.Secret.Issue(
			access.Ticket{Job: spec.ID, Owner: spec.User, UID: spec.UID, Group: spec.Group, SubmitHost: submitHost})
		return payload, err
	}
	return backends.Attempt{Key: key, Spec: spec, Revision: a.Revision, Inherited: a.Inherited, Payload: read}, err
}
