package sched

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/translate"
)

// span is a stretch of time for which a job seeks room.
type span struct {
	from, to instant
	// atOnce is set if it begins now, when even the jobs that should have ended are still there.
	atOnce bool
	// overBookings overrides the site's reservations.
	overBookings bool
	// Only the claims of jobs that a walk has passed since this one count. With zero, all do.
	passedIn uint64
}

func (w *span) meets(claim *hold) bool {
	return claim.from < w.to && w.from < claim.to && claim.job.passed >= w.passedIn
}

func (w *span) claimedAt(claim *hold, t instant) bool {
	return claim.from <= t && t < claim.to && claim.job.passed >= w.passedIn
}

func (w *span) heldAt(tenant *hold, t instant) bool {
	return tenant.to > t || (w.atOnce && t == w.from)
}

// leastFree returns what stays free for the whole span, given what the tenants leave free at its start.
// Only the start of a claim takes anything away.
func (w *span) leastFree(n *node, free placement.Amount) placement.Amount {
	least := free
	for i := range n.claims {
		claim := &n.claims[i]
		if !w.meets(claim) {
			continue
		}
		if claim.amount.Cores >= n.size.Cores {
			return placement.Amount{}
		}
		t, then := max(w.from, claim.from), free
		for k := 0; t > w.from && k < len(n.tenants); k++ {
			if tenant := &n.tenants[k]; w.heldAt(tenant, w.from) && !w.heldAt(tenant, t) {
				then = then.Plus(1, tenant.amount)
			}
		}
		for k := range n.claims {
			if w.claimedAt(&n.claims[k], t) {
				then = then.Plus(-1, n.claims[k].amount)
			}
		}
		least = least.Least(then)
	}
	return least
}

// lacking returns the first of the wanted generic resources that is short at some time in the span, or nil.
func (w *span) lacking(wanted []translate.Generic, sizes map[string]int64, h *holds) *translate.Generic {
	for i := range wanted {
		g := &wanted[i]
		short := func(t instant) bool { return sizes[g.Name]-w.genericHeldAt(h, g.Name, t) < g.Count }
		if short(w.from) ||
			slices.ContainsFunc(h.claims, func(c hold) bool { return w.meets(&c) && short(max(w.from, c.from)) }) {
			return g
		}
	}
	return nil
}

func (w *span) genericHeldAt(h *holds, name string, t instant) (sum int64) {
	add := func(j *job) {
		for _, g := range j.generic {
			if g.Name == name {
				sum += g.Count
			}
		}
	}
	for i := range h.tenants {
		if w.heldAt(&h.tenants[i], t) {
			add(h.tenants[i].job)
		}
	}
	for i := range h.claims {
		if w.claimedAt(&h.claims[i], t) {
			add(h.claims[i].job)
		}
	}
	return sum
}

// open returns what a job with the given access may have of a node in service for the whole span.
func (w *span) open(n *node, a *access, free placement.Amount) (placement.Amount, bool) {
	if !w.overBookings && (a.barrier(n, w.from, w.to) != nil || a.strays(n, w.from, w.to)) {
		return placement.Amount{}, false
	}
	free = w.leastFree(n, free)
	if !w.overBookings {
		free.Cores -= a.keptCores(n, w)
	}
	return free, true
}

// offer fills in host with what the node has for a shape, and returns what that is worth.
func (w *span) offer(n *node, sh *shape, free placement.Amount, host *placement.Host) int {
	if !free.Covers(sh.Least) || !n.inService() {
		return 0
	}
	free, allowed := w.open(n, &sh.access, free)
	if !allowed || w.lacking(sh.perNode, n.generic, &n.holds) != nil {
		return 0
	}
	*host = n.Host
	host.Free, host.Busy = free, free != n.size
	return sh.Worth(host)
}

// shortlist gathers nodes until a shape fits on them.
type shortlist struct {
	shape *shape
	nodes []int
	hosts []placement.Host
	worth int
	// tried is the number of nodes on which the shape was last found not to fit.
	tried int
}

func (l *shortlist) reset(sh *shape) {
	*l = shortlist{shape: sh, nodes: l.nodes[:0], hosts: l.hosts[:0]}
}

// add returns the shares once the shape fits. After a miss it waits for twice the nodes, to keep the cost linear.
func (l *shortlist) add(node int, host *placement.Host, worth int) []placement.Share {
	l.nodes, l.hosts, l.worth = append(l.nodes, node), append(l.hosts, *host), l.worth+worth
	if len(l.nodes) < 2*l.tried {
		return nil
	}
	return l.fit()
}

func (l *shortlist) fit() []placement.Share {
	if l.worth < l.shape.Need || l.tried == len(l.nodes) {
		return nil
	}
	l.tried = len(l.nodes)
	shares := l.shape.Fit(l.hosts)
	for i := range shares {
		shares[i].Host = l.nodes[shares[i].Host]
	}
	return shares
}
