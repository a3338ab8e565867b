package sched

import (
	"cmp"
	"slices"

	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

// isHopeless reports whether a job cannot be given a reservation as the nodes and bookings stand.
func (p *pass) isHopeless(sh *shape, length instant) bool {
	if sh.possibleIn != p.generation && !sh.hopeless.covers(p.generation, 0) {
		if p.awaitsBooking(&sh.access, p.now) || !p.fitsWhenIdle(sh) {
			sh.hopeless = memo{counter: p.generation}
		} else {
			sh.possibleIn = p.generation
		}
	}
	return sh.hopeless.covers(p.generation, length)
}

// fitsWhenIdle reports whether the nodes in service could hold the shape if nothing else were on them.
func (p *pass) fitsWhenIdle(sh *shape) bool {
	idle := span{overBookings: true}
	if idle.lacking(sh.floating, p.policy.Floating, &holds{}) != nil {
		return false
	}
	p.shortlist.reset(sh)
	for i := range p.nodes {
		n := &p.nodes[i]
		host := n.Host
		host.Free = n.size
		if worth := sh.Worth(&host); worth > 0 && n.inService() && idle.lacking(sh.perNode, n.generic, &holds{}) == nil &&
			p.shortlist.add(i, &host, worth) != nil {
			return true
		}
	}
	return p.shortlist.fit() != nil
}

// opening is a time at which a reservation or a booking may give room on some nodes.
type opening struct {
	at    instant
	nodes func(yield func(int) bool)
}

func (p *pass) openings(sh *shape) []opening {
	var all []opening
	for _, j := range p.reserved {
		all = append(all, opening{j.to, func(yield func(int) bool) {
			for _, share := range j.shares {
				yield(share.Host)
			}
		}})
	}
	for _, b := range p.bookings {
		if right := sh.access.rights[b.index]; right == named && !b.isBeyondSight {
			all = append(all, opening{b.from, slices.Values(b.nodes)})
		} else if right == shutOut && b.to != forever {
			all = append(all, opening{b.to, slices.Values(b.nodes)})
		}
	}
	all = slices.DeleteFunc(all, func(o opening) bool { return o.at <= p.now })
	slices.SortStableFunc(all, func(a, b opening) int { return cmp.Compare(a.at, b.at) })
	return all
}

// sweep moves forward in time, from one release or opening to the next, until a shape fits.
type sweep struct {
	*pass
	shape  *shape
	length instant
	during span
	// free is what the tenants leave of each node by now, and worth what it was worth when last looked at.
	free  []placement.Amount
	worth []int
	total int
	// worthy has the nodes whose worth is above zero.
	worthy nodeSet
	host   placement.Host
	// failures counts the times that the worth sufficed and the shape did not fit, and idle the tries to leave out.
	failures, idle int
}

// earliest returns the first time at which a job fits clear of all reservations, and where. The shares are nil if
// there is no such time.
func (p *pass) earliest(sh *shape, length instant) (at instant, shares []placement.Share) {
	w := &p.sweep
	*w = sweep{
		pass: p, shape: sh, length: length, during: span{from: p.now, to: p.now + length, atOnce: true},
		free: w.free[:0], worth: append(w.worth[:0], make([]int, len(p.nodes))...), worthy: newNodeSet(len(p.nodes)),
	}
	for i := range p.nodes {
		w.free = append(w.free, p.nodes[i].Free)
	}
	p.vacancy.visit(sh.Least.Cores, "", nil, nil, w.rate)
	openings := p.openings(sh)
	// advance finishes with the present time and with each opening before the given one, and says whether to go on.
	advance := func(to instant) bool {
		for w.during.from < to && shares == nil {
			shares = w.try()
			if shares != nil {
				break
			}
			next := to
			if len(openings) > 0 {
				next = min(next, openings[0].at)
			}
			if next == forever {
				break
			}
			w.during = span{from: next, to: next + length}
			for ; len(openings) > 0 && openings[0].at == next; openings = openings[1:] {
				openings[0].nodes(w.rate)
			}
		}
		return shares == nil
	}
	p.releases.Ascend(func(r release) bool {
		// A job that should have ended is taken to end at any moment.
		if at := max(r.at, p.now+1); at > w.during.from && !advance(at) {
			return false
		}
		w.free[r.node] = w.free[r.node].Plus(1, r.amount)
		if w.free[r.node].Cores >= sh.Least.Cores {
			w.rate(r.node)
		}
		return true
	})
	if advance(forever) && w.idle > 0 {
		w.idle = 0
		shares = w.try()
	}
	return w.during.from, shares
}

// rate looks at a node anew. It returns true, to go on with a visit.
func (w *sweep) rate(i int) bool {
	worth := w.during.offer(&w.nodes[i], w.shape, w.free[i], &w.host)
	w.total, w.worth[i] = w.total+worth-w.worth[i], worth
	w.worthy.add(i)
	if worth == 0 {
		w.worthy.remove(i)
	}
	return true
}

// try places the shape at the present time, or returns nil.
func (w *sweep) try() (shares []placement.Share) {
	// Unlike groups can have the worth and still not fit. Past this many such tries, ever more are left out.
	const patience = 64
	if w.total < w.shape.Need || w.during.lacking(w.shape.floating, w.policy.Floating, &w.pool) != nil {
		return nil
	}
	if w.idle > 1 {
		w.idle--
		return nil
	}
	w.shortlist.reset(w.shape)
	w.worthy.visit(func(i int) bool {
		// The span has moved since the node was rated, and may now run into a reservation.
		w.rate(i)
		if w.worth[i] > 0 {
			shares = w.shortlist.add(i, &w.host, w.worth[i])
		}
		return shares == nil
	})
	if shares == nil {
		shares = w.shortlist.fit()
	}
	w.failures++
	if w.failures > patience {
		w.idle = 1 << min((w.failures-patience)/8, 30)
	}
	return shares
}
