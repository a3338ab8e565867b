package sched

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
)

// booking is one of the site's reservations, as opposed to those that the scheduler makes for jobs.
type booking struct {
	*backends.Reservation
	index    int
	from, to instant
	nodes    []int
}

// access is what the bookings mean to a job.
type access struct {
	// rights has one of the constants below for each booking.
	rights string
	// confined is set for a job with advres, and untimed if that has no walltime, so that it need only start in time.
	confined, untimed bool
}

const (
	shutOut byte = iota
	admitted
	named
)

func (s *Scheduler) book() {
	s.bookings, s.boundary = nil, -forever
	for i := range s.nodes {
		s.nodes[i].bookings = nil
	}
	for i := range s.policy.Reservations {
		r := &s.policy.Reservations[i]
		b := &booking{Reservation: r, index: i, from: instantOf(r.Start), to: forever}
		if !r.End.IsZero() {
			b.to = instantOf(r.End)
		}
		for _, host := range r.Hosts {
			if n, known := s.byName[host]; known {
				b.nodes = append(b.nodes, n)
			}
		}
		for n := 0; len(r.Hosts) == 0 && n < len(s.nodes); n++ {
			b.nodes = append(b.nodes, n)
		}
		for _, n := range b.nodes {
			s.nodes[n].bookings = append(s.nodes[n].bookings, b)
		}
		s.bookings = append(s.bookings, b)
	}
}

// crossBoundaries has jobs tried again once a booking has begun or ended.
func (s *Scheduler) crossBoundaries(now instant) {
	if now < s.boundary {
		return
	}
	s.generation++
	s.freed(forever)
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
func wantedBooking(spec *backends.Spec) string {
	for _, r := range spec.Request.Site {
		if r.Name == "advres" {
			return r.Value
		}
	}
	return ""
}

// isCalled lets a name stand for all reservations that setres has numbered after it.
func isCalled(b *backends.Reservation, name string) bool {
	number, numbered := strings.CutPrefix(b.Name, name+".")
	return b.Name == name || (numbered && strings.Trim(number, "0123456789") == "")
}

func admits(b *backends.Reservation, who backends.Credentials) bool {
	return slices.Contains(b.Users, who.User) || slices.Contains(b.Groups, who.Group) ||
		slices.Contains(b.Accounts, who.Account) || slices.Contains(b.Queues, who.Queue)
}

func (s *Scheduler) accessOf(spec *backends.Spec) access {
	wanted, rights := wantedBooking(spec), make([]byte, len(s.bookings))
	for i, b := range s.bookings {
		switch {
		case !admits(b.Reservation, spec.Credentials()):
		case wanted != "" && isCalled(b.Reservation, wanted):
			rights[i] = named
		default:
			rights[i] = admitted
		}
	}
	return access{rights: string(rights), confined: wanted != "", untimed: wanted != "" && spec.Request.Walltime == 0}
}

// barrier returns the booking that keeps a job off the node at some time in a span, or nil.
func (a *access) barrier(n *node, from, to instant) *booking {
	for _, b := range n.bookings {
		if a.rights[b.index] == shutOut && b.from < to && from < b.to {
			return b
		}
	}
	return nil
}

// strays reports whether a job with advres would be outside its booking, on the node and in the span.
func (a *access) strays(n *node, from, to instant) bool {
	if a.untimed {
		to = from + 1
	}
	return a.confined &&
		!slices.ContainsFunc(n.bookings,
			func(b *booking) bool { return a.rights[b.index] == named && b.from <= from && to <= b.to })
}

// awaitsBooking reports whether a job with advres has no booking that has begun.
func (s *Scheduler) awaitsBooking(a *access, now instant) bool {
	return a.confined &&
		!slices.ContainsFunc(s.bookings,
			func(b *booking) bool { return a.rights[b.index] == named && b.from <= now && now < b.to })
}
