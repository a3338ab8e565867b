package native

import (
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/sched"
)

// SetPolicy replaces the scheduler's policy. Until it is first called, jobs start strictly in their order.
func (b *Backend) SetPolicy(p backends.Policy) {
	b.update(func() {
		b.scheduler.SetPolicy(p)
		b.inventory.policy.Store(&p)
		b.changed = true
	})
}

// schedule places what may start. The channel says when to call again.
func (b *Backend) schedule() <-chan time.Time {
	if now := time.Now(); b.changed || b.scheduler.HasNews() || (!b.again.IsZero() && !now.Before(b.again)) {
		plan := b.scheduler.Pass(now)
		b.changed, b.again = false, plan.Again
		for _, start := range plan.Starts {
			if a, err := b.takeUpWhole(start.Key); err != nil {
				b.withdraw(a, "")
			} else {
				b.place(a, start.Shares)
			}
		}
		for _, k := range plan.Resumed {
			b.attempts[k].resuming = true
			b.enforce(b.attempts[k])
		}
		for _, victim := range plan.Preempted {
			b.preempt(b.attempts[victim.Key], victim.Preemption)
		}
		for _, k := range plan.Refused {
			b.withdraw(b.takeUp(k), "Not started by qrun: the nodes are unknown, out of service, unsuitable or busy")
		}
	}
	if b.again.IsZero() {
		return nil
	}
	// A timer does not follow a step of the clock.
	return time.After(min(time.Until(b.again), time.Minute))
}

// ask puts a question to the scheduler, after a pass has brought it up to date.
func (b *Backend) ask(question func(now time.Time)) {
	b.update(func() {
		b.changed = true
		b.schedule()
		question(time.Now())
	})
}

// Line lists the waiting attempts, highest priority first.
func (b *Backend) Line() (line []backends.Standing) {
	b.ask(func(now time.Time) { line = b.scheduler.Line(now) })
	return line
}

// Openings returns what a new job could have now of the nodes with the given properties, shortest first.
func (b *Backend) Openings(who backends.Credentials, features []string) (openings []backends.Opening) {
	b.ask(func(now time.Time) { openings = b.scheduler.Openings(who, features, now) })
	return openings
}

// Outlook implements [backends.Backend].
func (b *Backend) Outlook(k backends.Key) (outlook backends.Outlook) {
	b.ask(func(now time.Time) {
		if w, waits := b.waiter(k); waits {
			outlook = b.scheduler.Outlook(k, now)
			if outlook.Blocked {
				outlook.Reason = b.refine(w.Needs, outlook.Reason)
			}
		}
	})
	return outlook
}

// Explain implements [backends.Backend].
func (b *Backend) Explain(k backends.Key) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	placed := b.attempts[k]
	if placed != nil && !b.isUp(placed.lead()) {
		comment := "The job's node " + placed.lead() + " does not answer; this is its last known state"
		if b.outage {
			comment += ". The job is not given up while so many nodes are silent"
		}
		return comment
	}
	if placed != nil && placed.released {
		return "The script has ended and its cores are free. Its files are being delivered from " + placed.lead()
	}
	if placed := b.attempts[k]; placed != nil {
		return placed.status.Preemption.Reason
	}
	w, waits := b.waiter(k)
	if !waits {
		return ""
	}
	if b.scheduler.AwaitsVictims(k) {
		return "Not Running: " + sched.AwaitingVictims
	}
	if reason := b.detours[k]; reason != "" {
		return "Not Running: waiting for another node, or to try again, after a failed start: " + reason
	}
	if reason := b.scheduler.Blocked(k, time.Now()); reason != "" {
		return "Not Running: " + b.refine(w.Needs, reason)
	}
	return "Not Running: waiting for cores, memory or GPUs on suitable nodes"
}

// refine replaces the scheduler's reason for a blocked attempt with a more telling one, if there is any.
func (b *Backend) refine(spec *backends.Spec, reason string) string {
	if !slices.ContainsFunc(b.nodes, func(n *node) bool { return !n.offer().Down && !n.Offline }) {
		return "no node is in service"
	}
	if findings, err := b.checkFit(spec); err != nil {
		return err.Error()
	} else if len(findings) > 0 {
		return "no set of nodes has that much memory"
	}
	if spec.Direct != nil && !b.fitsWithout(spec, b.outdated) {
		return "the nodes that could hold the job need a newer release of pbsgate for it"
	}
	return reason
}
