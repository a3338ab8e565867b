package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// Foreigners implements [backends.Shared].
func (b *Backend) Foreigners(user string) ([]backends.Foreigner, error) {
	select {
	case <-b.started:
	default:
		return nil, errNotListed
	}
	reader := b.session.readerFor(user)
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.session.listings[reader]
	if l == nil || b.trouble != nil {
		return nil, cmp.Or(b.trouble, errNotListed)
	}
	return l.jobs, l.err
}

// Find implements [backends.Shared].
func (b *Backend) Find(ctx context.Context, user string, number int64) ([]backends.Foreigner, error) {
	s, err := b.running(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := s.recordsOf(ctx, user, number)
	return s.foreignersAmong(jobs), inGatewayTerms(err)
}

// recordsOf leaves out the other parts of a heterogeneous job, which are jobs of their own to squeue too.
func (s *session) recordsOf(ctx context.Context, user string, number int64) ([]rest.Job, error) {
	jobs, err := s.client.Records(ctx, user, number)
	return slices.DeleteFunc(jobs, func(job rest.Job) bool { return job.ID != number && job.Array.ID != number }), err
}

func inGatewayTerms(err error) error {
	switch {
	case errors.Is(err, rest.ErrUnknownJob):
		return backends.ErrNoSuchJob
	case errors.Is(err, rest.ErrRejected):
		return fmt.Errorf("%w: %w", backends.ErrDenied, err)
	}
	return err
}

// Trace implements [backends.Shared].
func (b *Backend) Trace(ctx context.Context, number int64, submitted time.Time) ([]backends.Foreigner, error) {
	s, err := b.running(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := s.recordsOf(ctx, s.self, number)
	if err != nil && !errors.Is(err, rest.ErrUnknownJob) {
		return nil, err
	}
	// The id may be another job's by now. A restart gives a job a new time.
	jobs = slices.DeleteFunc(jobs, func(job rest.Job) bool { return !job.Submitted.Equal(submitted) && job.Restarts == 0 })
	isOver := !slices.ContainsFunc(jobs, func(job rest.Job) bool { return !job.State.Over() })
	if len(jobs) == 0 || (isOver && jobs[0].Array.ID == number) {
		// The controller forgets an array's elements one by one.
		jobs, err = s.withAccounted(ctx, jobs, number, submitted)
		if err != nil {
			return nil, err
		}
	}
	if len(jobs) == 0 {
		return nil, backends.ErrNoSuchJob
	}
	return s.foreignersAmong(jobs), nil
}

// withAccounted adds slurmdbd's newest record of each ended job or element that is missing.
func (s *session) withAccounted(
	ctx context.Context, jobs []rest.Job, number int64, submitted time.Time,
) ([]rest.Job, error) {
	records, err := s.client.Accounted(ctx, number)
	if err != nil && !errors.Is(err, rest.ErrUnknownJob) {
		return nil, err
	}
	if !slices.ContainsFunc(records, func(job rest.Job) bool { return job.Submitted.Equal(submitted) }) {
		return jobs, nil
	}
	known := map[int64]bool{}
	for _, job := range jobs {
		known[job.ID] = true
	}
	for _, job := range slices.Backward(records) {
		if !known[job.ID] && job.Submitted.Equal(submitted) && job.State.Over() {
			jobs = append(jobs, job)
			known[job.ID] = true
		}
	}
	return jobs, nil
}

// Cancel implements [backends.Shared].
func (b *Backend) Cancel(ctx context.Context, user string, number, index int64) error {
	s, err := b.running(ctx)
	if err != nil {
		return err
	}
	jobs, err := s.recordsOf(ctx, user, number)
	if err != nil {
		return inGatewayTerms(err)
	}
	job, err := rest.Find(jobs, number)
	switch {
	case err != nil || (index >= 0 && job.Array.ID != number):
		return backends.ErrNoSuchJob
	case index >= 0:
		return inGatewayTerms(s.client.CancelElement(ctx, user, job, index))
	}
	return inGatewayTerms(s.client.Cancel(ctx, user, job))
}

// foreignersAmong describes jobs in the gateway's terms, in the order of their ids.
func (b *Backend) foreignersAmong(jobs []rest.Job) []backends.Foreigner {
	own := map[int64]string{}
	b.locked(func() {
		for _, a := range b.sent {
			for part := range a.parts {
				own[a.id+int64(part)] = a.Spec.ID
			}
		}
	})
	nodes := b.knownCluster()
	list := make([]backends.Foreigner, len(jobs))
	for i, job := range jobs {
		list[i] = nodes.foreigner(job)
		list[i].JobID = own[job.ID]
	}
	slices.SortFunc(list, func(x, y backends.Foreigner) int {
		return cmp.Or(cmp.Compare(x.Number, y.Number), cmp.Compare(x.Index, y.Index))
	})
	return list
}

func (c *cluster) foreigner(job rest.Job) backends.Foreigner {
	f := backends.Foreigner{
		Number: cmp.Or(job.Array.ID, job.ID), Index: -1, Waiting: job.Array.Waiting, Name: job.Name, User: job.User,
		Group: job.Group, Account: job.Account, Partition: job.Partition, WorkDir: job.Directory,
		Phase: backends.Waiting, Held: job.Held, Reason: job.Reason, Submitted: job.Submitted, Started: job.Started,
		Walltime: time.Duration(job.Minutes) * time.Minute, Cores: job.CPUs, Nodes: job.Nodes,
	}
	if job.Array.ID != 0 && job.Array.Waiting == "" {
		f.Index = job.Array.Index
	}
	for _, share := range job.Hosts {
		f.Hosts = append(f.Hosts,
			backends.Vacancy{Host: share.Host, Cores: cmp.Or(c.cpusOf(share), max(job.CPUs/len(job.Hosts), 1))})
	}
	switch {
	case job.State.Waiting():
	case job.State == rest.Suspended:
		f.Phase, f.Elapsed = backends.Suspended, job.RanBefore
	case job.State.Active():
		f.Phase, f.Elapsed = backends.Running, max(time.Since(job.Started)-job.Paused, 0)
	case len(job.Hosts) == 0:
		f.Phase, f.Started, f.Ended, f.ExitStatus = backends.Ended, time.Time{}, job.Ended, exitTerminated
	default:
		f.Phase, f.Ended, f.ExitStatus = backends.Ended, job.Ended, exitStatusOf(job)
		f.Elapsed = max(job.Ended.Sub(job.Started)-job.Paused, 0)
	}
	return f
}

// exitStatusOf is zero only for a job that has completed.
func exitStatusOf(job rest.Job) int {
	switch {
	case job.State == rest.Completed:
		return 0
	case job.State == rest.Cancelled:
		return exitTerminated
	case job.State == rest.Timeout:
		return backends.ExitWalltime
	case job.OutOfMemory:
		return backends.ExitMemory
	case job.State == rest.Failed && job.Signal != 0:
		return backends.ExitSignalled + job.Signal
	case job.State == rest.Failed:
		return max(job.ExitCode, 1)
	}
	return backends.ExitLost
}

// Openings implements [backends.Shared]. Slurm does not tell for how long its backfill would lend a node.
func (b *Backend) Openings(partition string, features []string) []backends.Opening {
	c := b.knownCluster()
	names := strings.Split(cmp.Or(partition, b.opts.Site.Partition, c.partition("").Name), ",")
	opening := backends.Opening{Duration: c.partition(names[0]).MaxTime}
	isUp := func(name string) bool {
		return c.partition(name).Up && (names[0] == "" || slices.Contains(names, name))
	}
	for _, n := range c.nodes {
		lacks := func(feature string) bool {
			return !slices.Contains(n.Features, cmp.Or(b.opts.Site.Features[feature], feature))
		}
		if n.Down || n.Drained || n.Promised || n.BusyCPUs >= n.CPUs || !slices.ContainsFunc(n.Partitions, isUp) ||
			slices.ContainsFunc(features, lacks) {
			continue
		}
		opening.Hosts = append(opening.Hosts, backends.Vacancy{
			Host: n.Name, Cores: n.CPUs - n.BusyCPUs, GPUs: n.GPUs - n.BusyGPUs, Memory: n.Memory - n.BusyMemory,
		})
	}
	if opening.Hosts == nil {
		return nil
	}
	return []backends.Opening{opening}
}
