package gateway

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// runner is a backend at work. A change to a backend's attributes replaces its runner.
type runner struct {
	backends.Backend
	settings *config.Backend
	stop     context.CancelFunc
}

// runnerSet is never changed once stored.
type runnerSet map[string]*runner

var errReplaced = errors.New("the backend has been configured anew")

// backend returns the named backend, or nil if its creation has not been committed yet.
func (g *Gateway) backend(name string) backends.Backend {
	if r := (*g.runners.Load())[name]; r != nil {
		return r.Backend
	}
	return nil
}

// tell calls a backend after the commit. One that the same commit creates or replaces learns all by adoption instead.
func (t *tx) tell(name string, call func(backends.Backend)) {
	t.after(func() {
		if b := t.g.backend(name); b != nil {
			call(b)
		}
	})
}

// reconfigure makes the running backends match the configuration.
func (g *Gateway) reconfigure(ctx context.Context, s *state) {
	g.opts.Configured(s.config)
	// The policy goes first, so that no job starts on a new node that a reservation covers.
	g.opts.Native.SetPolicy(g.nativePolicy(s.config))
	if !slices.Equal(g.nativeNodes, s.config.Nodes) {
		g.nativeNodes = s.config.Nodes
		g.opts.Native.SetNodes(s.config.NativeNodes())
	}
	old := *g.runners.Load()
	next := runnerSet{backends.Native: old[backends.Native]}
	if next[backends.Native] == nil {
		next[backends.Native] = g.startRunner(ctx, s, backends.Native, &runner{Backend: g.opts.Native})
	}
	for _, settings := range s.config.Backends {
		if r := old[settings.Name]; r != nil && reflect.DeepEqual(r.settings, settings) {
			next[settings.Name] = r
		} else {
			next[settings.Name] = g.startRunner(ctx, s, settings.Name,
				&runner{Backend: g.opts.NewBackend(*settings), settings: settings})
		}
	}
	for name, r := range old {
		if next[name] != r {
			r.stop()
		}
	}
	g.runners.Store(&next)
}

func (g *Gateway) startRunner(ctx context.Context, s *state, name string, r *runner) *runner {
	g.handBack(s, name, r.Backend)
	ctx, r.stop = context.WithCancel(ctx)
	report := func(statuses ...backends.Status) error {
		return g.do(func(t *tx) error {
			// The runner that took over has adopted the attempts as they were, so nothing may change them behind its back.
			if (*g.runners.Load())[name] != r {
				return errReplaced
			}
			for _, status := range statuses {
				t.report(status)
			}
			return nil
		})
	}
	g.working.Go(func() { r.Run(ctx, report) })
	return r
}

// handBack gives a backend that starts the attempts that were left open. It describes some while the backend takes
// others.
func (g *Gateway) handBack(s *state, name string, b backends.Backend) {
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
		for job := range s.rows() {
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

func (g *Gateway) nativePolicy(c *config.Config) backends.Policy {
	policy := c.Policy()
	if c.FairShare().Enabled {
		policy.FairShare = g.ledger.Points
	}
	return policy
}
