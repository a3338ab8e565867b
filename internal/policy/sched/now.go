package sched

import (
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

// horizons returns, in order, the times at which a job that starts now would begin to meet one more obstacle.
func (p *pass) horizons() []instant {
	if p.windowsIn == p.epoch {
		return p.edges
	}
	p.windowsIn, p.windows, p.edges = p.epoch, map[windowKey]*window{}, []instant{forever}
	for _, j := range p.reserved {
		p.edges = append(p.edges, j.from)
	}
	for _, b := range p.bookings {
		p.edges = append(p.edges, b.from, b.to)
	}
	p.edges = slices.DeleteFunc(p.edges, func(t instant) bool { return t <= p.now })
	slices.Sort(p.edges)
	p.edges = slices.Compact(p.edges)
	return p.edges
}

type windowKey struct {
	access  access
	horizon int
}

// window is what has been learnt of the room for jobs that start now and end between the same two horizons.
// Starts only take room away, so it stays true until a reservation changes.
type window struct {
	// shortest is the least length of such a job.
	shortest instant
	// closed has nodes with no core to give. cores bounds the sum of the others, and most the offer of each.
	closed nodeSet
	cores  int
	most   placement.Amount
	// spent has, for a shape, nodes that are worth nothing to it.
	spent map[*shape]nodeSet
	// waste counts the nodes that were looked at in vain since the last survey.
	waste int
}

func (p *pass) windowFor(sh *shape, length instant) *window {
	edges := p.horizons()
	i, _ := slices.BinarySearch(edges, p.now+length)
	key := windowKey{sh.access, i}
	w := p.windows[key]
	if w == nil {
		w = &window{}
		if i > 0 {
			w.shortest = edges[i-1] - p.now + 1
		}
		p.windows[key] = w
	}
	return w
}

func (p *pass) survey(w *window, a *access, during *span) {
	w.closed, w.cores, w.most, w.waste = newNodeSet(len(p.nodes)), 0, placement.Amount{}, 0
	p.vacancy.visit(1, "", nil, nil, func(i int) bool {
		if free, _ := during.open(&p.nodes[i], a, p.nodes[i].Free); free.Cores > 0 {
			w.cores, w.most = w.cores+free.Cores, w.most.Most(free)
		} else {
			w.closed.add(i)
		}
		return true
	})
}

// fitAround places a job now, clear of all reservations, or returns nil. It remembers what it learns.
func (p *pass) fitAround(sh *shape, length instant) []placement.Share {
	// A set of spent nodes is worth its memory only past this many.
	const fewMisses = 32
	if sh.cores > p.vacancy.cores {
		sh.tooLong = memo{counter: p.epoch}
		return nil
	}
	w := p.windowFor(sh, length)
	var shares []placement.Share
	if w.closed == nil || (sh.cores <= w.cores && w.most.Covers(sh.Least)) {
		during := span{from: p.now, to: p.now + length, atOnce: true}
		spent := w.spent[sh]
		shares = p.search(sh, &during, w.closed, spent)
		w.waste += len(p.misses)
		if shares == nil {
			w.waste += len(p.shortlist.nodes)
		} else if spent != nil || len(p.misses) > fewMisses {
			p.noteSpent(w, sh)
		}
		// A survey costs no more than has been wasted, and may spare all other shapes the search.
		if len(p.nodes) > 0 && w.waste > p.vacancy.count[1]/2 {
			p.survey(w, &sh.access, &during)
		}
	}
	if shares == nil {
		sh.tooLong = memo{p.epoch, w.shortest}
	}
	return shares
}

func (p *pass) noteSpent(w *window, sh *shape) {
	if w.spent == nil {
		w.spent = map[*shape]nodeSet{}
	}
	if w.spent[sh] == nil {
		w.spent[sh] = newNodeSet(len(p.nodes))
	}
	for _, i := range p.misses {
		w.spent[sh].add(i)
	}
}

// search places a shape for a span that begins now, on nodes that are in neither set, or returns nil.
func (p *pass) search(sh *shape, during *span, skip, skipToo nodeSet) []placement.Share {
	if sh.preferred != nil {
		if shares := p.searchIn(p.policy.Allocation, sh.preferred, during, skip, skipToo); shares != nil {
			p.misses = p.misses[:0]
			return shares
		}
	}
	return p.searchIn(p.policy.Allocation, sh, during, skip, skipToo)
}

func (p *pass) searchIn(
	order backends.Allocation, sh *shape, during *span, skip, skipToo nodeSet,
) (shares []placement.Share) {
	p.shortlist.reset(sh)
	p.misses = p.misses[:0]
	if sh.cores > p.vacancy.cores || during.lacking(sh.floating, p.policy.Floating, &p.pool) != nil {
		return nil
	}
	var host placement.Host
	p.vacancy.visit(sh.Least.Cores, order, skip, skipToo, func(i int) bool {
		if worth := during.offer(&p.nodes[i], sh, p.nodes[i].Free, &host); worth > 0 {
			shares = p.shortlist.add(i, &host, worth)
		} else {
			p.misses = append(p.misses, i)
		}
		return shares == nil
	})
	if shares == nil {
		shares = p.shortlist.fit()
	}
	return shares
}
