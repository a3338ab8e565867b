package sched

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

// reserve gives a waiting job a reservation, at the given place among the others.
func (s *Scheduler) reserve(j *job, place int, at instant, shares []placement.Share) {
	j.hold(at, at+j.length, shares)
	j.isReserved, j.stale = true, false
	s.reserved = slices.Insert(s.reserved, place, j)
	s.claim(j)
	s.epoch++
}

func (s *Scheduler) unreserve(j *job) {
	s.unclaim(j)
	s.reserved = slices.DeleteFunc(s.reserved, func(other *job) bool { return other == j })
	j.isReserved, j.shares = false, nil
	s.epoch++
}

// cancel takes a job's reservation away, and lets the others use the room.
func (s *Scheduler) cancel(j *job) {
	s.unreserve(j)
	s.freed(j.to)
}

// dropFrom cancels the reservations from the given place on.
func (s *Scheduler) dropFrom(place int) {
	for len(s.reserved) > place {
		s.cancel(s.reserved[len(s.reserved)-1])
	}
}

// freed notes that something has given up what it was to hold until the given time. A reservation that begins after
// that time counted on it being gone, and is left as it is.
func (s *Scheduler) freed(until instant) {
	s.opened = true
	for _, j := range s.reserved {
		j.stale = j.stale || j.from <= until
	}
}
