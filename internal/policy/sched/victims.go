package sched

import (
	"maps"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

// trial is the cluster as one job would find it if some others had made room.
type trial struct {
	*pass
	shape  *shape
	during *span
	gone   map[*job]bool
	// offers has the nodes that are worth something, and total is the sum of that.
	offers map[int]trialOffer
	total  int
}

type trialOffer struct {
	host  placement.Host
	worth int
}

// chooseVictims takes candidates in their order until the job fits, and then spares each one that it can do without,
// the most costly first. The shares are nil if all of them together leave too little room.
func (p *pass) chooseVictims(j *job, during *span, candidates []*job) (victims []*job, shares []placement.Share) {
	t := &trial{pass: p, shape: j.shape, during: during, gone: map[*job]bool{}, offers: map[int]trialOffer{}}
	p.vacancy.visit(j.shape.Least.Cores, "", nil, nil, t.rate)
	shares = t.fit()
	// Unlike groups and node sets can have the worth and still not fit, so the tries grow rarer.
	for i, tried := 0, 0; shares == nil && i < len(candidates); i++ {
		if p.mayTake(j, candidates[i]) {
			victims = append(victims, candidates[i])
			t.set(candidates[i], true)
		}
		if t.total >= j.shape.Need && (len(victims) > tried+tried/8 || i == len(candidates)-1) {
			shares, tried = t.fit(), len(victims)
		}
	}
	if shares == nil {
		return nil, nil
	}
	victims = t.spareBystanders(victims, shares)
	for _, victim := range slices.Backward(victims) {
		t.set(victim, false)
		if t.fit() == nil {
			t.set(victim, true)
		}
	}
	return slices.DeleteFunc(victims, func(victim *job) bool { return !t.gone[victim] }), t.fit()
}

// spareBystanders spares, all at once, those that hold nothing that the shares need.
func (t *trial) spareBystanders(victims []*job, shares []placement.Share) []*job {
	chosen := newNodeSet(len(t.nodes))
	for _, share := range shares {
		chosen.add(share.Host)
	}
	return slices.DeleteFunc(victims, func(victim *job) bool {
		isInTheWay := slices.ContainsFunc(victim.shares, func(s placement.Share) bool { return chosen.has(s.Host) })
		if !isInTheWay && (len(t.shape.floating) == 0 || len(victim.generic) == 0) {
			t.set(victim, false)
		}
		return !t.gone[victim]
	})
}

func (t *trial) set(victim *job, gone bool) {
	t.gone[victim] = gone
	for _, share := range victim.shares {
		t.rate(share.Host)
	}
}

// remaining leaves out the holds of the victims that end. A suspended one keeps its generic resources.
func (t *trial) remaining(h holds) holds {
	h.tenants = slices.DeleteFunc(slices.Clone(h.tenants), func(tenant hold) bool {
		return t.gone[tenant.job] && tenant.job.terms.Mode != backends.BySuspension
	})
	return h
}

// rate looks at a node anew. It returns true, to go on with a visit.
func (t *trial) rate(i int) bool {
	n := t.nodes[i]
	var kept placement.Amount
	for _, tenant := range n.tenants {
		if !t.gone[tenant.job] {
			continue
		}
		n.Free = n.Free.Plus(1, tenant.amount)
		if tenant.job.terms.Mode == backends.BySuspension {
			share := tenant.job.shares[slices.IndexFunc(tenant.job.shares, func(s placement.Share) bool { return s.Host == i })]
			kept = kept.Plus(1, placement.Amount{GPUs: share.GPUs, Memory: share.Memory})
		}
	}
	// What suspended jobs keep is taken off the node's size too, so that they do not make it busy.
	n.Free, n.size = n.Free.Plus(-1, kept), n.size.Plus(-1, kept)
	if len(t.shape.perNode)+len(n.claims)+len(n.bookings) > 0 {
		n.holds = t.remaining(n.holds)
	}
	var offer trialOffer
	offer.worth = t.during.offer(&n, t.shape, n.Free, &offer.host)
	t.total += offer.worth - t.offers[i].worth
	if offer.worth > 0 {
		t.offers[i] = offer
	} else {
		delete(t.offers, i)
	}
	return true
}

func (t *trial) fit() (shares []placement.Share) {
	if t.total < t.shape.Need {
		return nil
	}
	floating := t.shape.floating
	if len(floating) > 0 && t.during.lacking(floating, t.policy.Floating, new(t.remaining(t.pool))) != nil {
		return nil
	}
	t.shortlist.reset(t.shape)
	for _, i := range slices.Sorted(maps.Keys(t.offers)) {
		offer := t.offers[i]
		if shares := t.shortlist.add(i, &offer.host, offer.worth); shares != nil {
			return shares
		}
	}
	return t.shortlist.fit()
}
