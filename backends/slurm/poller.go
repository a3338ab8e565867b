package slurm

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// The pause between polls starts short after anything has happened, and grows while nothing does.
const (
	briskPoll = 100 * time.Millisecond
	calmPoll  = 2 * time.Second
	idlePoll  = 15 * time.Second
	// pollDuty keeps Slurm from spending more than this part of its time on the list of jobs, however long that is.
	pollDuty = 10
	// The nodes are read at least this often, and after a change to our jobs at most this often.
	nodesMaxAge = 15 * time.Second
	nodesMinAge = time.Second
)

// poller is the goroutine that talks to Slurm.
type poller struct {
	*Backend
	client *rest.Client
	report func(...backends.Status) error
	pause  time.Duration
	// polled is when the last poll ended, and took how long it was.
	polled time.Time
	took   time.Duration
	// nodesStale is set when one of our jobs has started or ended since the nodes were read.
	nodesStale bool
	// turnedAway is when to submit for a user again. One who is over a limit in Slurm must not hold up the others.
	turnedAway map[string]time.Time
	cleaning   sync.WaitGroup
}

// Run implements [backends.Backend].
func (b *Backend) Run(ctx context.Context, report func(...backends.Status) error) {
	self, err := b.accounts.ByUID(uint32(os.Geteuid()))
	for ; err != nil; self, err = b.accounts.ByUID(uint32(os.Geteuid())) {
		if b.noteTrouble(err); !sleep(ctx, calmPoll, nil) {
			return
		}
	}
	p := &poller{Backend: b, client: rest.New(b.opts.restConfig(self.Name)), report: report, pause: briskPoll, turnedAway: map[string]time.Time{}}
	defer p.client.Close()
	defer p.cleaning.Wait()
	b.locked(func() { b.client, b.self = p.client, self.Name })
	// A job that Slurm never had is reported while the poller is still stuck on a request.
	p.cleaning.Go(func() {
		for sleep(ctx, calmPoll, b.closed) {
			_ = p.flush()
		}
	})
	for sleep(ctx, time.Until(p.nextPoll()), b.wake) {
		// A new job does not wait for a poll, except for the first, which tells what an earlier server left behind.
		if !p.polled.IsZero() && !p.troubled() && p.nextUnsent(nil) != nil {
			p.act(ctx)
		}
		if !time.Now().Before(p.nextPoll()) {
			p.pause = min(p.pause*3/2, calmPoll)
			p.noteTrouble(p.poll(ctx))
			p.polled = time.Now()
		}
		if !p.troubled() && ctx.Err() == nil {
			p.act(ctx)
		}
	}
}

// sleep reports whether ctx is still going after the time has passed or something has arrived.
func sleep(ctx context.Context, d time.Duration, early <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-early:
	}
	return ctx.Err() == nil
}

func (p *poller) nextPoll() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	pause := p.pause
	if len(p.attempts) == 0 && p.trouble == nil && !p.nodesStale {
		pause = idlePoll
	}
	if p.trouble == nil {
		pause = max(pause, pollDuty*p.took)
	}
	return p.polled.Add(pause)
}

func (b *Backend) troubled() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trouble != nil
}

// noteTrouble logs when Slurm stops answering, and when it answers again.
func (b *Backend) noteTrouble(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case errors.Is(err, context.Canceled):
	case err != nil && b.trouble == nil:
		b.troubleSince = time.Now()
		b.opts.Log.Warn().Err(err).Msg("Slurm does not answer. Jobs are still accepted and wait for it. Run pbsgate doctor.")
	case err == nil && b.trouble != nil:
		b.opts.Log.Info().Msg("Slurm answers again.")
	}
	b.trouble = err
}

// flush stores the reports that are waiting. When it returns nil, so are all that were queued before it was called.
func (p *poller) flush() error {
	p.reporting.Lock()
	defer p.reporting.Unlock()
	var statuses []backends.Status
	p.locked(func() { statuses, p.unreported = p.unreported, nil })
	if len(statuses) == 0 {
		return nil
	}
	err := p.report(statuses...)
	if err != nil {
		p.locked(func() { p.unreported = append(statuses, p.unreported...) })
	}
	return err
}

// poll reads all jobs in one request, whatever their number and however many users ask about them.
func (p *poller) poll(ctx context.Context) error {
	if err := p.readCluster(ctx); err != nil {
		return err
	}
	began := time.Now()
	list, err := p.client.Jobs(ctx)
	if err != nil {
		return err
	}
	// One slow reply, from a controller that was busy, says little about the next.
	p.took = min(time.Since(began), 2*p.took+briskPoll)
	jobs := make(map[int64]rest.Job, len(list))
	for _, job := range list {
		jobs[job.ID] = job
	}
	var sent []*attempt
	p.locked(func() { sent = p.sentInOrder() })
	ours := map[int64]bool{}
	for _, a := range sent {
		for part := range a.parts {
			ours[a.id+int64(part)] = true
		}
		if err := p.observe(ctx, a, jobs); err != nil {
			return err
		}
	}
	if p.flush() == nil {
		p.sweep(ctx, list, ours)
	}
	return nil
}

func (p *poller) readCluster(ctx context.Context) error {
	if age := time.Since(p.knownCluster().read); age < nodesMinAge || (age < nodesMaxAge && !p.nodesStale) {
		return nil
	}
	return p.readNodes(ctx)
}

func (p *poller) readNodes(ctx context.Context) error {
	nodes, err := p.client.Nodes(ctx)
	if err != nil {
		return err
	}
	partitions, err := p.client.Partitions(ctx)
	if err != nil {
		return err
	}
	p.locked(func() { p.cluster, p.nodesStale = newCluster(nodes, partitions), false })
	return nil
}

// sweep cancels the pending jobs with our tag that belong to no open attempt: those whose ids were never stored,
// and withdrawn ones that a controller has brought back after a crash.
func (p *poller) sweep(ctx context.Context, list []rest.Job, ours map[int64]bool) {
	for _, job := range list {
		if !ours[job.ID] && job.State == rest.Pending && strings.HasPrefix(job.Comment, p.tagPrefix()) {
			err := p.client.Cancel(ctx, job.User, job.ID)
			p.opts.Log.Info().Err(err).Int64("slurm_job", job.ID).Msg("A job that was left in Slurm by a lost reply or a crash is cancelled.")
		}
	}
}

const heldByUser = "JobHeldUser"

func isHeld(job rest.Job) bool {
	return job.State == rest.Pending && strings.HasPrefix(job.Reason, "JobHeld")
}
