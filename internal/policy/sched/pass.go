package sched

import (
	"slices"
	"time"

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
	// spare has the jobs that the walk has passed over for their soft limits.
	spare []*entry
	// tooWide has the kinds of job whose placement came to more than their limits allow.
	tooWide map[kind]bool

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
	p.Scheduler, p.now, p.plan, p.tooWide = s, instantOf(now), Plan{}, nil
	return p
}

// Pass starts what it can. The jobs in the plan hold their shares until they are removed.
func (s *Scheduler) Pass(now time.Time) Plan {
	s.postponeSuspended(instantOf(now))
	s.crossBoundaries(instantOf(now))
	s.refreshLimits(instantOf(now))
	p := s.at(now)
	p.settleClaims()
	p.force()
	s.rerank(p.now)
	p.promote()
	for more := true; more; more = len(s.fresh) > 0 || s.opened {
		s.opened = s.opened || s.policy.Depth == 0
		if !s.opened {
			p.walk(p.newcomers)
		}
		if s.opened {
			s.easesAt = forever
			p.walk(s.waiting.all)
		}
		s.opened, s.fresh = false, nil
		p.preempt()
		p.promote()
	}
	p.resume()
	p.plan.Again = p.again()
	return p.plan
}

// again returns when time alone may let a job start, or zero.
func (p *pass) again() time.Time {
	again := forever
	if p.waiting.count > 0 {
		again = min(p.boundary, p.easesAt)
	}
	for _, j := range p.reserved {
		// One that is due at any moment waits for a job to end, which brings a pass of its own.
		if j.from > p.now+1 {
			again = min(again, j.from)
		}
	}
	for _, j := range p.claimants {
		again = min(again, j.deadline)
	}
	if again == forever {
		return time.Time{}
	}
	return again.time()
}

// force starts the jobs that an operator has placed, whatever is reserved.
func (p *pass) force() {
	for _, j := range p.forced {
		if p.jobs.find(j.key) != j {
			continue
		}
		request, treatment := j.spec.Request, p.policy.TreatmentOf(j.spec.Credentials())
		fence := placement.FenceOf(&p.policy, &treatment, j.spec)
		if len(j.spec.Hosts) > 0 {
			request.Hosts, fence = j.spec.Hosts, nil
		}
		during := span{from: p.now, to: p.now + 1, atOnce: true, overBookings: true}
		p.dropFrom(0)
		sh := p.newShape(&request, request.Generics(), access{}, fence)
		if shares := p.search(sh, &during, nil, nil); shares != nil {
			p.launch(j, shares)
			p.count(j)
		} else {
			p.plan.Refused = append(p.plan.Refused, j.key)
			p.jobs.remove(j)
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
	for _, e := range slices.Compact(entries) {
		if !visit(&e) || p.opened {
			return
		}
	}
}

// walk gives each job its turn. The first that cannot start get reservations, and the rest may start around those.
// What is left then goes to the jobs beyond their soft limits.
func (p *pass) walk(entries func(visit func(*entry) bool)) {
	p.walks++
	p.epoch++
	p.changes++
	p.held, p.spare = 0, p.spare[:0]
	goesOn := true
	entries(func(e *entry) bool {
		goesOn = p.visit(e)
		return goesOn
	})
	for i := 0; goesOn && i < len(p.spare) && p.vacancy.cores > 0; i++ {
		p.fill(p.spare[i], pastSoft)
	}
	clear(p.spare)
	clear(p.pledged)
	p.changes++
	p.dequeueBegun()
}

// dequeueBegun waits for the end of a walk, under which the line must not change.
func (p *pass) dequeueBegun() {
	for _, j := range p.begun {
		p.dequeue(j)
	}
	p.begun = nil
}

// visit says whether to go on.
func (p *pass) visit(e *entry) bool {
	switch {
	case p.held == len(p.reserved) && p.held >= max(p.policy.Depth, 1):
		p.backfill(e)
		return p.vacancy.cores > 0
	case p.held < len(p.reserved) && p.reserved[p.held] == e.job:
		p.review(e.job)
	case e.tier == surplusTier || e.class.NoReservation || p.knownLeeway(e) != ample || p.leewayOf(e) != ample ||
		p.isHopeless(e.shape, e.length):
		p.backfill(e)
	default:
		return p.lead(e.job)
	}
	return true
}

// start starts a job if its limits allow the shares.
func (p *pass) start(j *job, shares []placement.Share) {
	if shares := p.takeOrNarrow(j, shares); shares != nil {
		p.launch(j, shares)
	}
}

func (p *pass) launch(j *job, shares []placement.Share) {
	p.begin(j, p.now, shares)
	p.begun, p.plan.Starts = append(p.begun, j), append(p.plan.Starts, Start{j.key, shares})
}

func (p *pass) backfill(e *entry) {
	if !e.class.NoBackfill || p.held == 0 {
		p.fill(e, tight)
	}
}

// fill starts a job if that delays no reservation, and its leeway is no worse than the given one.
func (p *pass) fill(e *entry, worst leeway) {
	if e.shape.cores > p.vacancy.cores || e.shape.tooLong.covers(p.epoch, e.length) {
		return
	}
	leeway := p.knownLeeway(e)
	if leeway <= worst {
		leeway = p.leewayOf(e)
	}
	switch {
	case leeway == pastSoft && worst < pastSoft:
		p.spare = append(p.spare, e)
	case leeway > worst || (leeway != ample && !p.leavesPlaces(e)):
	default:
		if shares := p.fitAround(e.shape, e.length); shares != nil {
			p.start(e.job, shares)
		}
	}
}

// leavesPlaces reports whether a job would have ended before any reserved one with which it shares a limit is due.
func (p *pass) leavesPlaces(e *entry) bool {
	return e.class.room.Unpledged == e.class.room.Soft ||
		!slices.ContainsFunc(p.reserved, func(j *job) bool { return j.from < p.now+e.length })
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
	case p.outgrows(j, shares):
		p.passOver(j)
	default:
		p.reserve(j, len(p.reserved), at, shares)
		p.keep(j)
	}
	return true
}

// review starts a reserved job, or moves its reservation earlier if it can.
func (p *pass) review(j *job) {
	isFull := p.leewayOf(&j.entry) >= pastSoft
	switch {
	case isFull && j.from > p.now:
		// The jobs that took its place under the limit will have ended in time.
	case isFull:
		p.dropFrom(p.held)
		p.backfill(&j.entry)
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
	if p.rules.HasRules {
		p.book.Pledge(p.pledged, j.class.who, j.demand())
		p.changes++
	}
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
