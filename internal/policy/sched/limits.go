package sched

import (
	"cmp"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

// surplusTier puts the jobs beyond an idle limit behind all others.
const surplusTier = -1

// limits is the scheduler's side of the site's limits.
type limits struct {
	book  *quota.Book
	rules quota.Status
	// During a walk, pledged counts the reserved jobs passed so far.
	pledged quota.Pledges
	// changes grows whenever the room under a limit may have changed.
	changes uint64
	// easesAt is when the passing of time may first bring a job within its limits.
	easesAt instant
	// idleFreed is set when a job beyond an idle limit may now have a place.
	idleFreed bool
}

// HasNews reports whether the limits, or another backend's jobs, have changed since the last pass.
func (s *Scheduler) HasNews() bool { return s.book.HasNews() }

func (s *Scheduler) refreshLimits(now instant) {
	known := s.rules.Edition
	s.rules = s.book.Refresh(now.time())
	s.changes++
	if s.rules.Edition != known {
		s.unsettle()
		s.requeue()
	}
	if s.rules.HadNews || now >= s.easesAt {
		s.opened, s.idleFreed = true, true
	}
}

func (e *entry) demand() quota.Amounts {
	demand := e.shape.demand
	demand.SetWalltime(e.length.duration())
	return demand
}

func holdingOf(j *job, from, to instant, shares []placement.Share) quota.Holding {
	h := quota.Holding{Who: j.spec.Credentials(), Ends: to.time()}
	h.Amounts[quota.Jobs], h.Amounts[quota.Nodes] = 1, int64(len(shares))
	for _, share := range shares {
		h.Amounts[quota.Cores] += int64(share.Cores)
		h.Amounts[quota.GPUs] += int64(share.GPUs)
		h.Amounts[quota.Memory] += share.Memory
	}
	h.Amounts.SetWalltime((to - from).duration())
	return h
}

// count books a started job as it stands, whatever the limits.
func (s *Scheduler) count(j *job) {
	s.book.Hold(j.key, holdingOf(j, j.from, j.to, j.shares))
	s.changes++
}

// take books a job that is about to start, unless the shares are more than its limits allow. Another backend may also
// have been quicker.
func (p *pass) take(j *job, shares []placement.Share) bool {
	p.changes++
	return p.book.Take(j.key, holdingOf(j, p.now, p.now+j.length, shares))
}

// leeway is how a job stands to its limits. Each is worse than the one before.
type leeway int

const (
	ample leeway = iota
	// tight is within the soft limits, but not together with the reserved jobs ahead, whose places must be kept too.
	tight
	pastSoft
	pastHard
)

func (p *pass) leewayOf(e *entry) leeway {
	if !p.rules.HasRules {
		return ample
	}
	c := e.class
	if c.roomIn != p.changes {
		c.room, c.roomIn, c.roomWalk = p.book.Room(c.who, p.pledged), p.changes, p.walks
		c.softCores = c.room.Soft[quota.Cores] * min(c.room.Soft[quota.Jobs], 1)
		c.hardCores = c.room.Hard[quota.Cores] * min(c.room.Hard[quota.Jobs], 1)
	}
	demand := e.demand()
	switch {
	case !c.room.Hard.Covers(&demand):
		if wait := c.room.Wait(&demand); wait > 0 {
			p.easesAt = min(p.easesAt, p.now+instant(wait.Milliseconds()))
		}
		return pastHard
	case len(p.tooWide) > 0 && p.tooWide[kind{e.shape, c}]:
		return pastHard
	case c.room.Unpledged.Covers(&demand):
		return ample
	case c.room.Soft.Covers(&demand):
		return tight
	}
	return pastSoft
}

// knownLeeway is the best that a job's leeway can be, as far as a glance at its cores tells. Most jobs of a long line
// need no more than this.
func (p *pass) knownLeeway(e *entry) leeway {
	switch c, cores := e.class, int64(e.shape.cores); {
	case c.roomWalk != p.walks || cores <= c.softCores:
		return ample
	case cores <= c.hardCores:
		return pastSoft
	}
	return pastHard
}

// kind is what jobs have in common that fare alike but for their length.
type kind struct {
	shape *shape
	class *class
}

// takeOrNarrow returns the shares that it has booked, or nil. Where the given ones are too many for a limit on nodes,
// it tries the emptiest nodes.
func (p *pass) takeOrNarrow(j *job, shares []placement.Share) []placement.Share {
	if p.take(j, shares) {
		return shares
	}
	during := span{from: p.now, to: p.now + j.length, atOnce: true}
	if shares := p.searchIn(backends.Spread, j.shape, &during, nil, nil); shares != nil && p.take(j, shares) {
		return shares
	}
	p.outgrows(j, shares)
	p.passOver(j)
	return nil
}

// outgrows reports whether the shares alone are more than a limit allows, so that waiting for them would be in vain.
func (p *pass) outgrows(j *job, shares []placement.Share) bool {
	j.outgrown = nil
	if p.rules.HasRules {
		excess := p.book.Excess(j.class.who, holdingOf(j, 0, j.length, shares).Amounts, quota.Hard)
		if excess != nil && excess.Alone {
			j.outgrown = excess
		}
	}
	return j.outgrown != nil
}

// passOver leaves the job's kind out for the rest of the pass.
func (p *pass) passOver(j *job) {
	if p.tooWide == nil {
		p.tooWide = map[kind]bool{}
	}
	p.tooWide[kind{j.shape, j.class}] = true
}

// limitOn returns the limit that keeps a waiting job from competing, or nil.
func (s *Scheduler) limitOn(j *job) *quota.Excess {
	if !s.rules.HasRules {
		return nil
	}
	tiers := []quota.Tier{quota.Hard, quota.Soft}
	if j.isSurplus {
		tiers = append(tiers, quota.Idle)
	}
	for _, tier := range tiers {
		if excess := s.book.Excess(j.class.who, j.demand(), tier); excess != nil {
			return excess
		}
	}
	return j.outgrown
}

func arrivedFirst(a, b *job) bool {
	return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.serial, b.serial)) < 0
}

func (s *Scheduler) takeIdlePlace(j *job) bool {
	return s.book.Take(j.key, quota.Holding{Who: j.class.who, Amounts: j.demand(), Idle: true})
}

// seekIdlePlace lets a job gain priority if its idle limits allow, and no older one of its class waits for that.
func (s *Scheduler) seekIdlePlace(j *job) {
	surplus := j.class.surplus
	j.isSurplus = surplus != nil && (surplus.Len() > 0 || !s.takeIdlePlace(j))
	if j.isSurplus {
		surplus.ReplaceOrInsert(j)
		oldest, _ := surplus.Min()
		s.idleFreed = s.idleFreed || oldest == j
	}
}

func (s *Scheduler) leaveIdlePlace(j *job) {
	if surplus := j.class.surplus; surplus != nil {
		surplus.Delete(j)
		s.book.Release(j.key, true)
		s.idleFreed = true
	}
}

// promote gives the free idle places to the oldest jobs that lack one. Their waiting counts from now.
func (p *pass) promote() {
	for p.idleFreed {
		p.idleFreed = false
		var oldest []*job
		for _, c := range p.classes {
			if c.surplus != nil && c.surplus.Len() > 0 {
				j, _ := c.surplus.Min()
				oldest = append(oldest, j)
			}
		}
		slices.SortFunc(oldest, func(a, b *job) int {
			return cmp.Or(cmp.Compare(a.order, b.order), cmp.Compare(a.serial, b.serial))
		})
		// A job must be sorted in before it is moved, or the line would have it twice.
		p.waiting.tidy()
		for _, j := range oldest {
			if !p.takeIdlePlace(j) {
				continue
			}
			j.class.surplus.Delete(j)
			e := j.entry
			p.waiting.remove(j)
			j.entry, j.since, j.isSurplus = e, max(j.since, p.now), false
			p.insert(j)
			p.refresh(j)
			p.idleFreed = true
		}
	}
}
