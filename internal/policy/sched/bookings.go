package sched

import (
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

// sight is how far ahead the periods of a standing reservation are known.
const sight = 15 * 24 * time.Hour

// booking is a period of one of the site's reservations, as opposed to those that the scheduler makes for jobs.
type booking struct {
	*backends.Reservation
	index    int
	from, to instant
	nodes    []int
	// isBeyondSight marks one that stands for all later periods. It keeps jobs out, and promises none a place.
	isBeyondSight bool
}

// access is what the bookings mean to a job.
type access struct {
	// rights has one of the constants below for each reservation.
	rights string
	// confined is set for a job with advres, and untimed if that has no walltime, so that it need only start in time.
	confined, untimed bool
}

const (
	shutOut byte = iota
	admitted
	named
)

// bookAll makes the bookings anew, and has the next pass find their boundary.
func (s *Scheduler) bookAll() {
	s.bookings, s.boundary = nil, -forever
	for i := range s.nodes {
		s.nodes[i].bookings = nil
	}
	now := s.clock.time()
	for i := range s.policy.Reservations {
		r := &s.policy.Reservations[i]
		nodes := s.nodesOf(r)
		for period := range r.Periods(now, now.Add(sight)) {
			b := &booking{Reservation: r, index: i, from: instantOf(period.Start), to: forever, nodes: nodes}
			b.isBeyondSight = r.Repeat != nil && period.Start.After(now.Add(sight))
			switch {
			case b.isBeyondSight && !r.End.IsZero():
				b.to = instantOf(r.End)
			case !b.isBeyondSight && !period.End.IsZero():
				b.to = instantOf(period.End)
			}
			for _, n := range nodes {
				s.nodes[n].bookings = append(s.nodes[n].bookings, b)
			}
			s.bookings = append(s.bookings, b)
		}
	}
}

func (s *Scheduler) nodesOf(r *backends.Reservation) (nodes []int) {
	for _, host := range r.Hosts {
		if n, known := s.byName[host]; known {
			nodes = append(nodes, n)
		}
	}
	for n := 0; len(r.Hosts) == 0 && n < len(s.nodes); n++ {
		nodes = append(nodes, n)
	}
	return nodes
}

// crossBoundaries has jobs tried again once a booking has begun or ended.
func (s *Scheduler) crossBoundaries(now instant) {
	s.clock = now
	if now < s.boundary {
		return
	}
	s.generation++
	s.freed(forever)
	s.bookAll()
	s.boundary = forever
	for _, b := range s.bookings {
		for _, at := range [...]instant{b.from, b.to} {
			if at > now {
				s.boundary = min(s.boundary, at)
			}
		}
	}
}

// wantedBooking returns the value of a job's advres, or nothing.
func wantedBooking(spec *backends.Spec) string { return spec.Request.SiteValue("advres") }

func rightTo(r *backends.Reservation, spec *backends.Spec) byte {
	wanted := wantedBooking(spec)
	switch {
	case !r.Admits(spec.Credentials(), spec.Request.Walltime):
		return shutOut
	case wanted != "" && isCalled(r, wanted):
		return named
	case r.ByName:
		return shutOut
	}
	return admitted
}

func (s *Scheduler) accessOf(spec *backends.Spec) access {
	rights := make([]byte, len(s.policy.Reservations))
	for i := range rights {
		rights[i] = rightTo(&s.policy.Reservations[i], spec)
	}
	confined := wantedBooking(spec) != ""
	return access{rights: string(rights), confined: confined, untimed: confined && spec.Request.Walltime == 0}
}

// isCalled lets a name stand for all reservations that setres has numbered after it.
func isCalled(b *backends.Reservation, name string) bool {
	number, numbered := strings.CutPrefix(b.Name, name+".")
	return b.Name == name || (numbered && strings.Trim(number, "0123456789") == "")
}

// barrier returns the booking that keeps a job off the node at some time in a span, or nil.
func (a *access) barrier(n *node, from, to instant) *booking {
	for _, b := range n.bookings {
		if a.rights[b.index] == shutOut && b.Cores == 0 && b.from < to && from < b.to {
			return b
		}
	}
	return nil
}

// keptCores returns how many of the node's free cores are set aside for others at some time in a span. The jobs that a
// reservation admits take its cores first.
func (a *access) keptCores(n *node, during *span) (kept int) {
	last := -1
	for _, b := range n.bookings {
		if b.Cores == 0 || b.index == last || a.rights[b.index] != shutOut || b.from >= during.to || during.from >= b.to {
			continue
		}
		unused := b.Cores
		for i := range n.tenants {
			if t := &n.tenants[i]; during.heldAt(t, during.from) && rightTo(b.Reservation, t.job.spec) != shutOut {
				unused -= t.amount.Cores
			}
		}
		kept, last = kept+max(unused, 0), b.index
	}
	return kept
}

// strays reports whether a job with advres would be outside its booking, on the node and in the span.
func (a *access) strays(n *node, from, to instant) bool {
	if a.untimed {
		to = from + 1
	}
	return a.confined && !slices.ContainsFunc(n.bookings, func(b *booking) bool {
		return a.rights[b.index] == named && !b.isBeyondSight && b.from <= from && to <= b.to
	})
}

// awaitsBooking reports whether a job with advres has no booking that has begun.
func (s *Scheduler) awaitsBooking(a *access, now instant) bool {
	return a.confined &&
		!slices.ContainsFunc(s.bookings,
			func(b *booking) bool { return a.rights[b.index] == named && b.from <= now && now < b.to })
}
