package native

import (
	"fmt"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

const (
	// lookInterval is how often the silent nodes are looked at, while any has attempts.
	lookInterval = 250 * time.Millisecond
	// stallLimit is a gap between two looks that only a frozen server leaves.
	stallLimit = 2 * time.Second
	// reconnectTime is how long all nodes may be silent after a restart of the server, without an alarm in the log.
	reconnectTime = 10 * time.Second
)

// SetRequeueDelay says how long a node may be silent before its jobs are given up. With zero they never are.
func (b *Backend) SetRequeueDelay(delay time.Duration) {
	b.update(func() { b.requeueDelay = delay })
}

// expire gives up the attempts on the nodes that have been silent for too long. The channel says when to call again.
func (b *Backend) expire() <-chan time.Time {
	now := time.Now()
	gap := now.Sub(b.looked)
	if gap < lookInterval {
		return time.After(lookInterval - gap)
	}
	first := b.firstSilence(now)
	if len(b.silent) == 0 || b.requeueDelay <= 0 {
		b.looked, b.outage = time.Time{}, false
		return nil
	}
	if !b.looked.IsZero() && gap > stallLimit {
		// The server itself stood still, and a node may have been trying to reach it all that time.
		b.delayedFrom = now
	}
	b.looked = now
	if now.Sub(first) >= min(b.requeueDelay, reconnectTime) {
		b.watchOutage(first, now)
	}
	for n := range b.silent {
		if min(now.Sub(n.silentSince), now.Sub(b.delayedFrom)) < b.requeueDelay {
			continue
		}
		for _, a := range n.tenantList() {
			b.giveUp(a, n)
		}
	}
	return time.After(lookInterval)
}

// firstSilence drops the nodes that are back or have no attempts, and returns when the first of the rest went down.
func (b *Backend) firstSilence(now time.Time) time.Time {
	first := now
	for n := range b.silent {
		if n.session != nil || len(n.tenants) == 0 || b.byName[n.Name] != n {
			delete(b.silent, n)
		} else if n.silentSince.Before(first) {
			first = n.silentSince
		}
	}
	return first
}

// giveUp ends an attempt for a silent node's sake. A lead node that answers kills its part first, and delivers the
// output.
func (b *Backend) giveUp(a *attempt, silent *node) {
	if b.withdraw(a, "") {
		return
	}
	if a.givenUp == "" {
		a.givenUp = fmt.Sprintf("Node %s did not answer for %.0f seconds", silent.Name, b.requeueDelay.Seconds())
		a.recalled, a.kill = true, &link.Order{Kill: true, Evict: true, Grace: a.Spec.KillDelay}
		b.order(a.lead(), a, a.kill)
		b.log.Warn().Str("job", a.Spec.ID).Str("node", silent.Name).
			Msg("A job is given up, since its node has been silent for node_requeue_delay.")
	}
	if !b.isUp(a.lead()) && (a.report.Phase == "" || a.report.Phase.Open()) {
		a.status.Ended, a.status.Interrupted, a.status.Reason = time.Now(), true, a.givenUp
		b.close(a, backends.Lost)
	}
}

// noteLeftover keeps new work off a node for as long as it has processes of an attempt that has been closed.
func (b *Backend) noteLeftover(n *node, r link.Report) {
	switch {
	case n == nil || n.session == nil:
	case r.Phase.Open():
		n.leftovers[r.Key] = true
		b.review(n)
	case n.leftovers[r.Key]:
		delete(n.leftovers, r.Key)
		b.review(n)
	}
}
