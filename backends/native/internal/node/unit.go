package node

import (
	"context"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
)

const (
	// askLimit bounds a question to systemd, and then the wait for the server to store the last results.
	askLimit  = 10 * time.Second
	storePoll = 20 * time.Millisecond
)

func (d *daemon) findUnit(ctx context.Context) error {
	if d.JobsUnit == "" {
		return nil
	}
	path, err := d.JobsUnit.Cgroup(ctx)
	d.unit = cgroup.Unit(path)
	return err
}

// endJobsAtShutdown does nothing when only the daemon stops. At shutdown it keeps the link while the jobs end, so that
// the server can run them elsewhere at once.
func (d *daemon) endJobsAtShutdown(ctx context.Context) {
	if d.JobsUnit == "" {
		return
	}
	asking, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	stopping, err := d.JobsUnit.WillStop(asking)
	if stopping {
		d.Log.Info().Msg("The node is shutting down, and ends its jobs.")
		d.closing.Store(true)
		d.tellFacts()
		err = d.unit.EndJobs()
		for deadline := time.Now().Add(askLimit); d.owesResults() && time.Now().Before(deadline); {
			time.Sleep(storePoll)
		}
	}
	if err != nil {
		d.Log.Warn().Err(err).Msg("If the node is shutting down, the server learns only later how its jobs ended.")
	}
}

func (d *daemon) owesResults() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.server != nil && len(d.attempts) > 0
}
