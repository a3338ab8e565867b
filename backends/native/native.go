// Package native is the built-in backend: a registry of nodes and a scheduler in the server, a daemon on each node,
// and a supervisor process for each job. Jobs outlive both daemons.
//
// An attempt is sent to its node only after its placement is on the server's disk, and a node forgets it only after
// its end is. A node's spool therefore knows every attempt that may have run, and none runs twice.
package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/internal/triage"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/policy/sched"
)

// reportRetry is the pause after the gateway has failed to store a report.
const reportRetry = time.Second

// Backend is the server's side. It implements [backends.Backend].
type Backend struct {
	log       zerolog.Logger
	wake      chan struct{}
	inventory inventory
	limits    *quota.Ledger
	lead      backends.Lead

	// mu guards all below, and the nodes and attempts in them.
	mu     sync.Mutex
	nodes  []*node
	byName map[string]*node
	line
	// attempts has the open attempts that have left the line.
	attempts map[backends.Key]*attempt
	pace     pace
	// scheduler knows every node and open attempt.
	scheduler *sched.Scheduler
	// requeueDelay is how long a silent node keeps its attempts, or zero for ever.
	requeueDelay time.Duration
	// silent holds every node that is down and has attempts, and may hold others until they are next looked at.
	silent map[*node]bool
	// looked is when the silent nodes were last looked at, and outage whether there were too many of them.
	// No node's delay counts from before delayedFrom.
	looked, delayedFrom time.Time
	outage              bool
	// failures are the recent failed starts. detours says why a waiting attempt keeps off some nodes.
	failures triage.Ledger
	// outdated names the nodes whose daemons speak an older version of the link.
	outdated []string
	detours  map[backends.Key]string
	watcher  func(backends.NodeChange)
	// changed is set when the scheduler may find something new to start, as it also may from again on.
	changed bool
	again   time.Time
	// unreported waits to be stored, and effects run, under mu, once it has been.
	unreported []backends.Status
	effects    []func()
}

// New returns a backend with no nodes, which keeps to the limits.
func New(log zerolog.Logger, limits *quota.Ledger) *Backend {
	b := &Backend{
		log: log, wake: make(chan struct{}, 1), limits: limits, pace: pace{ranLow: make(chan struct{}, 1)},
		byName: map[string]*node{}, silent: map[*node]bool{}, detours: map[backends.Key]string{},
		line: newLine(), attempts: map[backends.Key]*attempt{},
	}
	b.lead = backends.Sole{}
	b.scheduler = sched.New(limits.Open(b.rouse))
	b.inventory.policy.Store(&backends.Policy{})
	return b
}

// update runs change under the lock, and has Run act on it.
func (b *Backend) update(change func()) {
	b.mu.Lock()
	change()
	b.mu.Unlock()
	b.rouse()
}

func (b *Backend) rouse() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

// Run implements [backends.Backend].
func (b *Backend) Run(ctx context.Context, report func(...backends.Status) error) {
	for {
		b.mu.Lock()
		expiry := b.expire()
		due := b.schedule()
		statuses, effects := b.unreported, b.effects
		b.unreported, b.effects = nil, nil
		backlog := b.scheduler.Waiting() > 0
		b.mu.Unlock()
		for len(statuses) > 0 && report(statuses...) != nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(reportRetry):
			}
		}
		b.mu.Lock()
		for _, effect := range effects {
			effect()
		}
		more := b.changed || len(b.unreported)+len(b.effects) > 0
		b.mu.Unlock()
		if backlog && slices.ContainsFunc(statuses, func(s backends.Status) bool { return !s.Started.IsZero() }) {
			b.gather()
		}
		if !more {
			select {
			case <-ctx.Done():
				return
			case <-b.wake:
			case <-expiry:
			case <-due:
			}
		}
	}
}

// Add implements [backends.Backend].
func (b *Backend) Add(attempts ...backends.Attempt) {
	b.update(func() {
		for _, given := range attempts {
			switch {
			case b.knows(given.Key):
			case given.Last == nil || given.Last.Phase == backends.Waiting:
				b.described[given.Key] = given
				b.enqueue(given.Waiter())
			default:
				a := &attempt{Attempt: given, status: *given.Last, stored: true, sent: true}
				b.attempts[a.Key] = a
				a.released = !a.status.Ended.IsZero()
				b.occupy(a)
				b.expectSisters(a)
				if !a.released {
					b.scheduler.Adopt(a.Key, a.Spec, a.status.Slots, cmp.Or(a.status.Started, time.Now()))
					b.scheduler.SetPreemption(a.Key, a.status.Preemption, time.Now())
					b.enforce(a)
				}
			}
		}
	})
}

// Withdraw implements [backends.Backend].
func (b *Backend) Withdraw(k backends.Key) {
	b.update(func() {
		if a := b.takeUp(k); a != nil && !b.withdraw(a, "") {
			a.recalled = true
		}
	})
}

// Kill implements [backends.Backend].
func (b *Backend) Kill(k backends.Key, grace time.Duration) {
	b.update(func() {
		if a := b.takeUp(k); a != nil {
			b.kill(a, grace)
		}
	})
}

func (b *Backend) kill(a *attempt, grace time.Duration) {
	if !b.withdraw(a, "") {
		a.recalled, a.kill = true, &link.Order{Kill: true, Grace: grace}
		b.order(a.lead(), a, a.kill)
		b.hurrySisters(a, grace)
	}
}

// Control implements [backends.Backend].
func (b *Backend) Control(ctx context.Context, k backends.Key, order backends.Order) error {
	b.awaitReturn(ctx, k)
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.attempts[k]
	if a == nil || !a.status.Phase.Started() {
		return errNotRunning
	}
	if order.Signal == backends.Resume && a.isLending() {
		return errors.New("the job has been preempted, and goes on by itself once its cores are free")
	}
	message := &link.Order{
		Signal: order.Signal, Walltime: order.Walltime,
		Message: order.Message, ToStdout: order.ToStdout, ToStderr: order.ToStderr,
	}
	if !b.order(a.lead(), a, message) {
		return fmt.Errorf("the job's node %s is down", a.lead())
	}
	if order.Walltime != 0 {
		a.walltime, b.changed = order.Walltime, true
		b.scheduler.SetWalltime(k, order.Walltime)
		b.rouse()
	}
	if order.Signal != "" {
		b.orderSisters(a, message)
	}
	return nil
}
