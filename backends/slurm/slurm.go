// Package slurm is the backend that runs jobs on a Slurm cluster, through slurmrestd.
//
// Each attempt that Slurm has is followed by a goroutine of its own, which asks about that one job. So a job that Slurm
// turns away, or whose folder hangs, delays no other, and nothing waits for the list of all jobs, which may be long.
//
// A job is submitted held and tagged, and released only once its id is on the server's disk. A submission whose reply
// is lost therefore leaves at worst a held job, which a sweep cancels. In Slurm, a POSIX sh wrapper gives the script
// what Torque would, and reports how it ended.
package slurm

import (
	"cmp"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/internal/triage"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

const defaultMaxJobs = 1000

// Backend is one Slurm cluster. It implements [backends.Backend], [backends.Reviser] and [backends.Shared].
type Backend struct {
	opts     Options
	accounts account.Directory
	folders  sync.Map // has a semaphore for each user
	// These tell a goroutine that it has work: the dispatcher, the reporter, and those that watch Slurm's health, its
	// list of jobs, and the states of ours.
	toDispatch, toReport, toCheck, toList, toWatch bell
	// started is closed once session is set.
	started chan struct{}
	session *session

	// reporting keeps reports in order.
	reporting sync.Mutex

	// mu guards all below, and the attempts.
	mu       sync.Mutex
	attempts map[backends.Key]*attempt
	// lanes hold the attempts that have yet to go to Slurm, and sent those that are there or on their way.
	lanes map[laneKey]*lane
	sent  map[backends.Key]*attempt
	// book counts the sent attempts that are not parked. perUser counts all, and pendingOf those with an idle place.
	book               *quota.Book
	edition            uint64
	perUser, pendingOf map[string]int
	unreported         []backends.Status
	cluster            *cluster
	failures           triage.Ledger
	watcher            func(backends.NodeChange)
	// trouble is why Slurm last failed to answer, until it answers again. answering is closed while there is none.
	trouble      error
	troubleSince time.Time
	answering    chan struct{}
}

// New returns a backend. It does no I/O until Run.
func New(o Options) *Backend {
	o.MaxJobs = cmp.Or(o.MaxJobs, defaultMaxJobs)
	if o.Lead == nil {
		o.Lead = backends.Sole{}
	}
	o.Log = o.Log.With().Str("backend", o.Name).Logger()
	b := &Backend{
		opts: o, started: make(chan struct{}), answering: make(chan struct{}), cluster: &cluster{},
		toDispatch: newBell(), toReport: newBell(), toCheck: newBell(), toList: newBell(), toWatch: newBell(),
		attempts: map[backends.Key]*attempt{}, lanes: map[laneKey]*lane{}, sent: map[backends.Key]*attempt{},
		perUser: map[string]int{}, pendingOf: map[string]int{},
	}
	b.book = cmp.Or(o.Limits, quota.NewLedger()).Open(b.toDispatch.ring)
	close(b.answering)
	return b
}

func (b *Backend) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// Add implements [backends.Backend].
func (b *Backend) Add(attempts ...backends.Attempt) {
	defer b.toDispatch.ring()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, given := range attempts {
		if b.attempts[given.Key] != nil {
			continue
		}
		a := &attempt{Attempt: given, status: backends.Status{Key: given.Key, Phase: backends.Waiting}}
		b.attempts[a.Key] = a
		if a.Last == nil || a.Last.Handle == "" {
			b.enqueue(a)
		} else {
			b.resume(a)
		}
	}
}

// resume takes up an attempt that an earlier run has left in Slurm. It needs the lock.
func (b *Backend) resume(a *attempt) {
	a.status = *a.Last
	a.remote = a.Last.There()
	if a.Inherited {
		// Any hold on it may be the other server's by now.
		a.remote.Parked = false
	}
	b.markSent(a)
	a.id, _ = strconv.ParseInt(a.Last.Handle, 10, 64)
	a.mayRun = true
	a.remote.ReleaseInDoubt = a.remote.ReleaseInDoubt || b.mayBeReleasedLate(a)
	job, _ := b.translate(a.Spec, b.cluster)
	a.parts = job.Parts
	// What Slurm has instead of the present revision is no longer known.
	a.withdraw = a.remote.Revision != a.Revision && !a.Inherited
}

// markSent gives an attempt its place among those in Slurm. It needs the lock.
func (b *Backend) markSent(a *attempt) {
	a.flight = &flight{wake: newBell(), turn: make(chan struct{}, 1)}
	b.sent[a.Key] = a
	b.perUser[a.Spec.User]++
	b.count(a, !a.remote.Parked)
}

// unmarkSent needs the lock.
func (b *Backend) unmarkSent(a *attempt) {
	delete(b.sent, a.Key)
	b.perUser[a.Spec.User]--
	b.count(a, false)
}

// isOpen needs the lock.
func (b *Backend) isOpen(a *attempt) bool { return b.attempts[a.Key] == a }

// note queues a report that may wait for others. It needs the lock.
func (b *Backend) note(a *attempt) {
	if b.isOpen(a) {
		b.unreported = append(b.unreported, a.snapshot())
	}
}

// tell queues a report that somebody waits for. It needs the lock.
func (b *Backend) tell(a *attempt) {
	b.note(a)
	b.toReport.ring()
}

// close queues an attempt's last report. It needs the lock.
func (b *Backend) close(a *attempt, phase backends.Phase, reason string) {
	if !b.isOpen(a) {
		return
	}
	a.status.Phase = phase
	a.status.Reason = reason
	b.tell(a)
	delete(b.attempts, a.Key)
	if b.sent[a.Key] != a {
		b.dequeue(a)
		return
	}
	b.unmarkSent(a)
	a.wake.ring()
	if a.id != 0 {
		b.reopenLanes(a.Spec.User)
	}
	b.toDispatch.ring()
}

// Withdraw implements [backends.Backend]. A job that was never released is withdrawn at once, whatever Slurm does.
func (b *Backend) Withdraw(k backends.Key) { b.stop(k, nil) }

// Kill implements [backends.Backend].
func (b *Backend) Kill(k backends.Key, grace time.Duration) { b.stop(k, &killing{grace: grace}) }

func (b *Backend) stop(k backends.Key, kill *killing) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch a := b.attempts[k]; {
	case a == nil:
	case !a.mayRun:
		b.close(a, backends.Withdrawn, "")
	default:
		a.withdraw = true
		if kill != nil && (a.kill == nil || kill.grace < a.kill.grace) {
			a.kill = kill
		}
		a.wake.ring()
	}
}

// Explain implements [backends.Backend].
func (b *Backend) Explain(k backends.Key) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	reason := b.explain(b.attempts[k])
	if reason == "" || b.trouble != nil {
		return reason
	}
	return "Not Running: " + reason
}

// explain needs the lock.
func (b *Backend) explain(a *attempt) string {
	switch {
	case a == nil:
		return ""
	case b.trouble != nil:
		return fmt.Sprintf("This is the last known state: backend %s has had no answer from Slurm since %s (%v)",
			b.opts.Name, b.troubleSince.Format(time.DateTime), b.trouble)
	case a.status.Phase != backends.Waiting || (a.park && a.remote.Hold == ""):
		return ""
	}
	return cmp.Or(b.obstacle(a), a.waiting, "on its way to Slurm")
}
