// Package native is the built-in backend: a registry of nodes and a scheduler in the server, a daemon on each node,
// and a supervisor process for each job. Jobs outlive both daemons.
//
// An attempt is sent to its node only after its placement is on the server's disk, and a node forgets it only after
// its end is. A node's spool therefore knows every attempt that may have run, and none runs twice.
package native

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/btree"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/placement"
	"github.com/pbsgate/pbsgate/internal/quota"
	"github.com/pbsgate/pbsgate/translate"
)

// reportRetry is the pause after the gateway has failed to store a report.
const reportRetry = time.Second

// Backend is the server's side. It implements [backends.Backend].
type Backend struct {
	log  zerolog.Logger
	wake chan struct{}

	// mu guards all below, and the nodes and attempts in them.
	mu       sync.Mutex
	nodes    []*node
	byName   map[string]*node
	cluster  *placement.Cluster
	attempts map[backends.Key]*attempt
	waiting  *btree.BTreeG[*attempt]
	running  quota.Counts
	// requeueDelay is how long a silent node keeps its attempts, or zero for ever.
	requeueDelay time.Duration
	// changed is set when the scheduler may find something new to start.
	changed bool
	// unreported waits to be stored, and effects run, under mu, once it has been.
	unreported []backends.Status
	effects    []func()
}

// New returns a backend with no nodes.
func New(log zerolog.Logger) *Backend {
	inTurn := func(a, b *attempt) bool {
		x, y := a.Spec, b.Spec
		return cmp.Or(countIf(y.Now)-countIf(x.Now), y.QueuePriority-x.QueuePriority, y.Priority-x.Priority, cmp.Compare(x.Order, y.Order),
			cmp.Compare(a.Key.Job, b.Key.Job), cmp.Compare(a.Key.Index, b.Key.Index), cmp.Compare(a.Key.Try, b.Key.Try)) < 0
	}
	return &Backend{
		log: log, wake: make(chan struct{}, 1), byName: map[string]*node{},
		attempts: map[backends.Key]*attempt{}, waiting: btree.NewG(16, inTurn), running: quota.Counts{},
	}
}

func countIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// update runs change under the lock, and has Run act on it.
func (b *Backend) update(change func()) {
	b.mu.Lock()
	change()
	b.mu.Unlock()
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
		b.schedule()
		statuses, effects := b.unreported, b.effects
		b.unreported, b.effects = nil, nil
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
		if !more {
			select {
			case <-ctx.Done():
				return
			case <-b.wake:
			case <-expiry:
			}
		}
	}
}

// Check implements [backends.Backend].
func (b *Backend) Check(spec *backends.Spec) ([]translate.Finding, error) {
	findings, err := b.feasibility().Check(&spec.Request)
	for _, r := range spec.Request.Site {
		findings = append(findings, translate.Finding{
			Level: translate.Ignored, Position: r.Position, Subject: r.Name + "=" + r.Value, Reason: "the native backend has no such resource",
		})
	}
	return findings, err
}

func (b *Backend) feasibility() *placement.Cluster {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cluster == nil {
		b.cluster = placement.NewCluster(b.describeNodes())
	}
	return b.cluster
}

// Add implements [backends.Backend].
func (b *Backend) Add(attempts ...backends.Attempt) {
	b.update(func() {
		for _, given := range attempts {
			if b.attempts[given.Key] != nil {
				continue
			}
			a := &attempt{Attempt: given, status: backends.Status{Key: given.Key, Phase: backends.Waiting}}
			b.attempts[a.Key] = a
			if a.Last != nil && a.Last.Phase != backends.Waiting {
				a.status, a.stored, a.sent = *a.Last, true, true
				b.occupy(a, 1)
				continue
			}
			r := &a.Spec.Request
			a.shape = fmt.Sprint(r.Groups, r.Pack, r.Exclusive, r.Hosts, r.Memory, r.ProcessMemory, a.Spec.Hosts)
			b.waiting.ReplaceOrInsert(a)
			b.changed = true
		}
	})
}

// Withdraw implements [backends.Backend].
func (b *Backend) Withdraw(k backends.Key) {
	b.update(func() {
		if a := b.attempts[k]; a != nil && !b.withdraw(a, "") {
			a.recalled = true
		}
	})
}

// Kill implements [backends.Backend].
func (b *Backend) Kill(k backends.Key, grace time.Duration) {
	b.update(func() {
		if a := b.attempts[k]; a != nil && !b.withdraw(a, "") {
			a.recalled, a.kill = true, &link.Order{Kill: true, Grace: grace}
			b.send(a.lead(), link.ToNode{Key: k, Order: a.kill})
		}
	})
}

// Control implements [backends.Backend].
func (b *Backend) Control(_ context.Context, k backends.Key, order backends.Order) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.attempts[k]
	if a == nil || !a.status.Phase.Started() {
		return errNotRunning
	}
	message := link.ToNode{Key: k, Order: &link.Order{Order: order}}
	if !b.send(a.lead(), message) {
		return fmt.Errorf("the job's node %s is down", a.lead())
	}
	if order.Walltime != 0 {
		a.walltime = order.Walltime
	}
	if order.Signal != "" {
		for host := range a.sisters {
			b.send(host, message)
		}
	}
	return nil
}

// Explain implements [backends.Backend].
func (b *Backend) Explain(k backends.Key) string {
	cluster := b.feasibility()
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.attempts[k]
	switch {
	case a == nil:
		return ""
	case a.status.Phase != backends.Waiting && !b.isUp(a.lead()):
		return "The job's node " + a.lead() + " does not answer; this is its last known state"
	case a.status.Phase != backends.Waiting:
		return ""
	case b.running.Reached(a.Spec) != "":
		return "Not Running: " + b.running.Reached(a.Spec)
	case !slices.ContainsFunc(b.nodes, (*node).inService):
		return "Not Running: no node is in service"
	}
	if findings, err := cluster.Check(&a.Spec.Request); err != nil {
		return "Not Running: " + err.Error()
	} else if len(findings) > 0 {
		return "Not Running: no set of nodes has that much memory"
	}
	return "Not Running: waiting for cores, memory or GPUs on suitable nodes"
}
