package sched

import (
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

// pass is the scheduler at one time, with what it has learnt and its working space.
type pass struct {
	*Scheduler
	now  instant
	plan Plan
	// held is the number of reservations that the walk has passed, and begun lists the jobs that it has started.
	held  int
	begun []*job

	windowsIn uint64
	edges     []instant
	windows   map[windowKey]*window
	shortlist shortlist
	misses    []int
	sweep     sweep
}

// at returns a pass that knows nothing yet, and has the last one's working space.
func (s *Scheduler) at(now time.Time) *pass {
	s.epoch++
	p := &s.last
	p.Scheduler, p.now, p.plan = s, instantOf(now), Plan{}
	return p
}

// Pass starts what it can. The jobs in the plan hold their shares until they are removed.
func (s *Scheduler) Pass(now time.Time) Plan {
	s.postponeSuspended(instantOf(now))
	p := s.at(now)
	p.force()
	s.refreshShares(p.now)
	s.crossBoundaries(p.now)
	s.opened = s.opened || s.policy.Depth == 0
	if !s.opened {
		p.walk(p.newcomers)
	}
	if s.opened {
		p.walk(s.waiting.all)
	}
	s.opened, s.fresh = false, nil
	again := s.boundary
	for _, j := range s.reserved {
		// One that is due at any moment waits for a job to end, which brings a pass of its own.
		if j.from > p.now+1 {
			again = min(again, j.from)
		}
	}
	if again != forever && s.waiting.count > 0 {
		p.plan.Again = again.time()
	}
	return p.plan
}

// force starts the jobs that an operator has placed, whatever is reserved.
func (p *pass) force() {
	for _, j := range p.forced {
		if p.jobs[j.key] != j {
			continue
		}
		request := j.spec.Request
		if len(j.spec.Hosts) > 0 {
			request.Hosts = j.spec.Hosts
		}
		during := span{from: p.now, to: p.now + 1, atOnce: true, overBookings: true}
		p.dropFrom(0)
		if shares := p.search(p.newShape(&request, j.generic, access{}), &during, nil, nil); shares != nil {
			p.start(j, shares)
		} else {
			p.plan.Refused = append(p.plan.Refused, j.key)
			delete(p.jobs, j.key)
		}
	}
	p.forced = nil
}

// newcomers yields the fresh and the reserved jobs in their turn, for as long as no other can have a chance.
func (p *pass) newcomers(visit func(*entry) bool) {
	var entries []entry
	for _, j := range slices.Concat(p.reserved, p.fresh) {
		if j.shape != nil {
			entries = append(entries, j.entry)
		}
	}
	slices.SortFunc(entries, inTurn)
	for _, e := range entries {
		if !visit(&e) || p.opened {
			return
		}
	}
}

// walk gives each job its turn. The first that cannot start get reservations, and the rest may start around those.
func (p *pass) walk(entries func(visit func(*entry) bool)) {
	p.walks++
	p.epoch++
	p.held = 0
	entries(func(e *entry) bool {
		switch {
		case p.held == len(p.reserved) && p.held >= max(p.policy.Depth, 1):
			p.backfill(e)
			return p.vacancy.cores > 0
		case p.held < len(p.reserved) && p.reserved[p.held] == e.job:
			p.review(e.job)
		case e.class.fullIn == p.walks:
		case p.isTight(e) || p.isHopeless(e.shape, e.length):
			p.backfill(e)
		default:
			return p.lead(e.job)
		}
		return true
	})
	clear(p.promised)
	// The line must not change under a walk.
	for _, j := range p.begun {
		p.dequeue(j)
	}
	p.begun = nil
}

func (p *pass) start(j *job, shares []placement.Share) {
	p.begin(j, p.now, shares)
	p.begun, p.plan.Starts = append(p.begun, j), append(p.plan.Starts, Start{j.key, shares})
}

// isFull reports whether the started jobs have reached one of the job's limits.
func (p *pass) isFull(e *entry) bool {
	if e.class.fullIn != p.walks && p.running.Reached(e.job.spec) != "" {
		e.class.fullIn = p.walks
	}
	return e.class.fullIn == p.walks
}

// isTight reports whether they have together with the reserved jobs ahead, whose places must be kept too.
func (p *pass) isTight(e *entry) bool {
	if e.class.tightIn != p.walks && e.class.key.limits != (backends.Limits{}) &&
		p.running.Reached(e.job.spec, p.promised) != "" {
		e.class.tightIn = p.walks
		p.isFull(e)
	}
	return e.class.tightIn == p.walks
}

// backfill starts a job if that delays no reservation.
func (p *pass) backfill(e *entry) {
	if e.shape.tooLong.covers(p.epoch, e.length) || e.class.fullIn == p.walks || !p.leavesPlaces(e) {
		return
	}
	if shares := p.fitAround(e.shape, e.length); shares != nil {
		p.start(e.job, shares)
	}
}

// leavesPlaces reports whether the job can start within its limits, and each reserved job still can when it is due.
func (p *pass) leavesPlaces(e *entry) bool {
	if !p.isTight(e) {
		return true
	}
	return !slices.ContainsFunc(p.reserved, func(j *job) bool { return j.from < p.now+e.length }) && !p.isFull(e)
}

// lead starts or reserves for a job that outranks all reservations yet to be passed. It says whether to go on.
func (p *pass) lead(j *job) bool {
	p.dropFrom(p.held)
	var shares []placement.Share
	if !j.shape.tooLong.covers(p.epoch, j.length) {
		shares = p.fitAround(j.shape, j.length)
	}
	at := p.now
	if shares == nil {
		if p.policy.Depth == 0 && len(p.bookings) == 0 {
			return false
		}
		at, shares = p.earliest(j.shape, j.length)
	}
	switch {
	case shares == nil:
		j.shape.hopeless = memo{p.generation, j.length}
	case at == p.now:
		p.start(j, shares)
	case p.policy.Depth == 0:
		return false
	default:
		p.reserve(j, len(p.reserved), at, shares)
		p.keep(j)
	}
	return true
}

// review starts a reserved job, or moves its reservation earlier if it can.
func (p *pass) review(j *job) {
	switch {
	case p.isFull(&j.entry) && j.from > p.now:
		// The jobs that took its place under the limit will have ended in time.
	case p.isFull(&j.entry):
		p.dropFrom(p.held)
		return
	case (p.opened || j.stale || j.from <= p.now) && p.startReserved(j):
		return
	case j.from <= p.now:
		// What it waits for is late, so the reservations behind it no longer hold either.
		p.dropFrom(p.held)
		p.lead(j)
		return
	case j.stale:
		p.hasten(j)
	}
	p.keep(j)
}

// keep passes a reservation.
func (p *pass) keep(j *job) {
	j.passed = p.walks
	p.held++
	p.promised.Add(j.spec, 1)
}

// startReserved starts a reserved job if only reservations of lower priority stand in its way. It spares those if it
// can.
func (p *pass) startReserved(j *job) bool {
	during := span{from: p.now, to: p.now + j.length, atOnce: true, passedIn: p.walks}
	anyhow := p.search(j.shape, &during, nil, nil)
	if anyhow == nil {
		return false
	}
	p.cancel(j)
	during.passedIn = 0
	shares := p.search(j.shape, &during, nil, nil)
	if shares == nil {
		p.dropFrom(p.held)
		shares = anyhow
	}
	p.start(j, shares)
	return true
}

// hasten moves a reservation to the first gap between the others, if that is earlier.
func (p *pass) hasten(j *job) {
	from, to, kept := j.from, j.to, j.shares
	p.unreserve(j)
	at, shares := p.earliest(j.shape, j.length)
	if shares == nil || at >= from || at == p.now {
		at, shares = from, kept
	} else {
		p.freed(to)
	}
	p.reserve(j, p.held, at, shares)
}
