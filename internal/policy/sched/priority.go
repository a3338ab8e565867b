package sched

import (
	"cmp"
	"math"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

// New ranks mean sorting the line again, so they are worked out less often the longer it is.
const (
	sharePausePerJob instant = 10
	maxSharePause    instant = 60_000
)

const minute = float64(time.Minute / time.Millisecond)

func (s *Scheduler) priority(j *job, now instant) backends.Priority {
	p, c, sh := &s.policy, j.class, j.shape
	waited := float64(now - j.since)
	if j.isSurplus {
		waited = 0
	}
	seconds := float64(j.length / 1000)
	size := p.SizeWeight*float64(sh.cores) + p.NodeWeight*float64(sh.demand[quota.Nodes]) +
		p.MemoryWeight*float64(sh.demand[quota.Memory]>>20) +
		p.WalltimeWeight*seconds + p.CoreSecondWeight*seconds*float64(sh.cores)
	size = min(size, cmp.Or(p.SizeCap, math.Inf(1)))
	expansion := 1 + max(waited, 0)/float64(max(j.length, instant(p.ExpansionFloor.Milliseconds())))
	return backends.Priority{
		Wait:      (p.WaitWeight + c.WaitWeight) * min(waited/minute, cmp.Or(p.WaitCap, math.Inf(1))),
		Expansion: (p.ExpansionWeight + c.ExpansionWeight) * min(expansion, cmp.Or(p.ExpansionCap, math.Inf(1))),
		Queue:     p.QueueWeight * float64(j.spec.QueuePriority), Job: p.JobWeight * float64(j.spec.Priority),
		Size: size, FairShare: c.points, Parties: c.Points, System: float64(j.spec.Boost),
	}
}

// baseOf leaves out the fair share, and the points that any job gains from waiting since 1970. Where all gain at that
// one rate, the result does not depend on the time, and jobs that came together have exactly the same.
func (s *Scheduler) baseOf(j *job) float64 {
	at := s.rankedAt
	if !s.drifts(j.class) {
		at = 0
	}
	own := s.priority(j, at)
	own.FairShare = 0
	if j.isSurplus {
		return own.Total()
	}
	return own.Total() - s.policy.WaitWeight*float64(at)/minute
}

// drifts reports whether time changes the place of a class's jobs in line.
func (s *Scheduler) drifts(c *class) bool {
	return s.policy.ExpansionWeight+c.ExpansionWeight != 0 || s.policy.WaitCap != 0 || c.WaitWeight != 0
}

func (s *Scheduler) pointsOf(who backends.Credentials) float64 {
	if s.points == nil {
		return 0
	}
	return s.points(who)
}

// rerank fetches the fair shares and ages the jobs if that is due, and sorts the line anew.
func (s *Scheduler) rerank(now instant) {
	clockWentBack := now < s.sharesDue-maxSharePause
	if s.waiting.count == 0 || (now < s.sharesDue && !clockWentBack) {
		return
	}
	s.points, s.rankedAt = nil, now
	s.sharesDue = now + min(sharePausePerJob*instant(s.waiting.count), maxSharePause)
	if s.policy.FairShare != nil {
		s.points = s.policy.FairShare(now.time())
	}
	changed, drifted := false, false
	for _, c := range s.classes {
		points := s.pointsOf(c.who)
		c.points, changed, drifted = points, changed || points != c.points, drifted || s.drifts(c)
	}
	if drifted {
		s.waiting.rebase(s.baseOf)
	}
	if changed || drifted {
		s.waiting.sort()
		s.opened = true
	}
}
