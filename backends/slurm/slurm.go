// Package slurm is the backend that runs jobs on a Slurm cluster, through slurmrestd.
//
// One goroutine talks to Slurm on a schedule of its own; everything that users ask is answered from memory.
// A job is submitted held and tagged, and released only once its id is on the server's disk. A submission whose reply
// is lost therefore leaves at worst a held job, which the next poll cancels. In Slurm, a POSIX sh wrapper gives the
// script what Torque would, and reports how it ended.
package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/internal/triage"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/account"
	"github.com/pbsgate/pbsgate/internal/quota"
	"github.com/pbsgate/pbsgate/translate"
)

const defaultMaxJobs = 1000

// Backend is one Slurm cluster. It implements [backends.Backend].
type Backend struct {
	opts     Options
	accounts account.Directory
	// wake tells the poller that there is work, and closed the reporter.
	wake, closed chan struct{}

	// reporting keeps reports in order.
	reporting sync.Mutex

	// mu guards all below, and the attempts.
	mu sync.Mutex
	// client and self are set once Run has begun.
	client   *rest.Client
	self     string
	attempts map[backends.Key]*attempt
	// unsent holds the attempts that Slurm does not have yet, and sent the others.
	unsent     *btree.BTreeG[*attempt]
	sent       map[backends.Key]*attempt
	counts     quota.Counts
	perUser    map[string]int
	unreported []backends.Status
	// leftovers are cleared away once the reports before them are on disk.
	leftovers []leftover
	cluster   *cluster
	failures  triage.Ledger
	// trouble is why Slurm last failed to answer, until it answers again.
	trouble      error
	troubleSince time.Time
}

// attempt is an open attempt.
type attempt struct {
	backends.Attempt
	status backends.Status
	// id is Slurm's, or zero. A heterogeneous job's parts have the ids that follow.
	id    int64
	parts []translate.SlurmPart
	// mayRun is set before the job is first released, and released once that is known to have worked.
	mayRun, released bool
	// waiting is why the job waits, as far as is known.
	waiting string
	pending pending
	retryAt time.Time

	withdraw bool
	// refusal is set if the job is withdrawn because Slurm will never run it.
	refusal string
	kill    *killing
	mailbox mailbox
}

// killing is a kill that has been asked for.
type killing struct {
	grace time.Duration
	// posted is when the wrapper was told.
	posted    time.Time
	cancelled bool
}

// New returns a backend. It does no I/O until Run.
func New(o Options) *Backend {
	o.MaxJobs = cmp.Or(o.MaxJobs, defaultMaxJobs)
	o.Log = o.Log.With().Str("backend", o.Name).Logger()
	return &Backend{
		opts: o, wake: make(chan struct{}, 1), closed: make(chan struct{}, 1), cluster: &cluster{},
		attempts: map[backends.Key]*attempt{}, sent: map[backends.Key]*attempt{}, counts: quota.Counts{}, perUser: map[string]int{},
		unsent: btree.NewG(16, func(a, b *attempt) bool { return quota.Ahead(&a.Attempt, &b.Attempt) }),
	}
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (b *Backend) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// Add implements [backends.Backend].
func (b *Backend) Add(attempts ...backends.Attempt) {
	defer nudge(b.wake)
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, given := range attempts {
		if b.attempts[given.Key] != nil {
			continue
		}
		a := &attempt{Attempt: given, status: backends.Status{Key: given.Key, Phase: backends.Waiting}}
		b.attempts[a.Key] = a
		if a.Last == nil || a.Last.Handle == "" {
			b.unsent.ReplaceOrInsert(a)
			continue
		}
		id, _ := strconv.ParseInt(a.Last.Handle, 10, 64)
		a.status, a.mayRun = *a.Last, true
		job, _ := b.translate(a.Spec, b.cluster)
		b.markSent(a, id, job.Parts)
	}
}

// markSent needs the lock.
func (b *Backend) markSent(a *attempt, id int64, parts []translate.SlurmPart) {
	b.unsent.Delete(a)
	a.id, a.parts, a.status.Handle, a.waiting = id, parts, strconv.FormatInt(id, 10), ""
	b.sent[a.Key] = a
	b.counts.Add(a.Spec, 1)
	b.perUser[a.Spec.User]++
}

// isOpen needs the lock.
func (b *Backend) isOpen(a *attempt) bool { return b.attempts[a.Key] == a }

// close queues an attempt's last report. It needs the lock.
func (b *Backend) close(a *attempt, phase backends.Phase, reason string) {
	if !b.isOpen(a) {
		return
	}
	delete(b.attempts, a.Key)
	if a.id == 0 {
		b.unsent.Delete(a)
	} else {
		delete(b.sent, a.Key)
		b.counts.Add(a.Spec, -1)
		b.perUser[a.Spec.User]--
		b.leftovers = append(b.leftovers, leftover{attempt: a, cancel: a.status.Started.IsZero() && (phase == backends.Withdrawn || a.refusal != "")})
	}
	a.status.Phase, a.status.Reason = phase, reason
	b.unreported = append(b.unreported, a.status)
	nudge(b.closed)
	nudge(b.wake)
}

// Withdraw implements [backends.Backend]. A job that was never released is withdrawn at once, whatever Slurm does.
func (b *Backend) Withdraw(k backends.Key) { b.stop(k, nil) }

// Kill implements [backends.Backend].
func (b *Backend) Kill(k backends.Key, grace time.Duration) { b.stop(k, &killing{grace: grace}) }

func (b *Backend) stop(k backends.Key, kill *killing) {
	defer nudge(b.wake)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch a := b.attempts[k]; {
	case a == nil:
	case !a.mayRun:
		b.close(a, backends.Withdrawn, "")
	default:
		a.withdraw, a.retryAt = true, time.Time{}
		if kill != nil && (a.kill == nil || kill.grace < a.kill.grace) {
			a.kill = kill
		}
	}
}

// Control implements [backends.Backend].
func (b *Backend) Control(ctx context.Context, k backends.Key, order backends.Order) error {
	if order.Signal == backends.Suspend || order.Signal == backends.Resume {
		return fmt.Errorf("slurmrestd cannot %s a job, so use scontrol: %w", order.Signal, errors.ErrUnsupported)
	}
	b.mu.Lock()
	a, client, self := b.sent[k], b.client, b.self
	running := a != nil && client != nil && a.status.Phase.Started()
	b.mu.Unlock()
	if !running {
		return errors.New("the job is not running")
	}
	letters, err := lettersFor(order)
	if err != nil {
		return err
	}
	for part := 0; order.Walltime != 0 && part < len(a.parts); part++ {
		// Only Slurm's operators may raise a limit. The gateway has checked that the caller may.
		minutes := minutesIn(max(order.Walltime, 0))
		if err := client.SetTimeLimit(ctx, self, a.id+int64(part), minutes); err != nil {
			if err := client.SetTimeLimit(ctx, a.Spec.User, a.id+int64(part), minutes); err != nil {
				return err
			}
		}
	}
	defer nudge(b.wake)
	return b.post(ctx, client, a, letters...)
}

// minutesIn rounds up, since Slurm counts whole minutes.
func minutesIn(d time.Duration) int { return int((d + time.Minute - 1) / time.Minute) }

// Explain implements [backends.Backend].
func (b *Backend) Explain(k backends.Key) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.explain(b.attempts[k])
}

const notRunning = "Not Running: "

// explain needs the lock.
func (b *Backend) explain(a *attempt) string {
	switch {
	case a == nil:
		return ""
	case b.trouble != nil:
		return fmt.Sprintf("This is the last known state: backend %s has had no answer from Slurm since %s (%v)", b.opts.Name, b.troubleSince.Format(time.DateTime), b.trouble)
	case a.status.Phase != backends.Waiting:
		return ""
	case a.waiting != "":
		return notRunning + a.waiting
	case a.id == 0 && b.heldBack(a) != "":
		return notRunning + b.heldBack(a)
	}
	return notRunning + "on its way to Slurm"
}

// heldBack says what keeps an attempt out of Slurm, or nothing. Slurm cannot enforce the gateway's limits on running
// jobs, so those count the jobs that it has been given. It needs the lock.
func (b *Backend) heldBack(a *attempt) string {
	switch most := b.opts.MaxJobs; {
	case a.Spec.Now:
		return ""
	case len(b.sent) >= most:
		return fmt.Sprintf("backend %s has its max_jobs of %d in Slurm", b.opts.Name, most)
	case b.perUser[a.Spec.User] >= most-most/4:
		// The rest is kept for others, or Slurm's fair share would never see their jobs.
		return fmt.Sprintf("%s has three quarters of backend %s's max_jobs in Slurm", a.Spec.User, b.opts.Name)
	}
	return b.counts.Reached(a.Spec)
}
