package sched

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

// maxPlayed bounds the jobs for which an estimate plays the line forward.
const maxPlayed = 100

// Line lists the waiting jobs in their turn, as of the last pass.
func (s *Scheduler) Line(now time.Time) []backends.Standing {
	p, line := s.at(now), make([]backends.Standing, 0, s.waiting.count)
	for e := range s.waiting.all {
		standing := backends.Standing{Key: e.job.key, Priority: s.priority(e.job, p.now), Blocked: p.blocked(e.job)}
		if e.job.isReserved {
			standing.Reserved = e.job.from.time()
		}
		line = append(line, standing)
	}
	return line
}

// AwaitsVictims reports whether a job has preempted others, which have yet to stop.
func (s *Scheduler) AwaitsVictims(key backends.Key) bool {
	return slices.ContainsFunc(s.claimants, func(j *job) bool { return j.key == key })
}

// AwaitingVictims is the reason that goes with [Scheduler.AwaitsVictims].
const AwaitingVictims = "the jobs that it has preempted have yet to stop"

// Blocked says what keeps a waiting job from competing for nodes, or nothing.
func (s *Scheduler) Blocked(key backends.Key, now time.Time) string {
	if j := s.jobs.find(key); j != nil && j.shape != nil {
		return s.at(now).blocked(j)
	}
	return ""
}

func (p *pass) blocked(j *job) string {
	if j.isReserved {
		return ""
	}
	switch limit := p.limitOn(j); {
	case limit != nil:
		return limit.String()
	case !p.isHopeless(j.shape, j.length):
		return ""
	case p.awaitsBooking(&j.shape.access, p.now):
		return cmp.Or(
			BookingProblem(p.policy.Reservations, j.spec, p.now.time()),
			"reservation "+wantedBooking(j.spec)+" has not begun",
		)
	case j.shape.possibleIn != p.generation && j.shape.fence != nil:
		return "the nodes in service cannot hold the job, which must keep to " + j.shape.fence.String()
	case j.shape.possibleIn != p.generation:
		return "the nodes in service cannot hold the job"
	case j.shape.access.confined:
		return "the job does not fit in what is left of reservation " + wantedBooking(j.spec)
	}
	return "standing reservations, or ones without an end, leave too few nodes for as long as the job needs them"
}

// BookingProblem says why no reservation, present or to come, would take a job with advres, or nothing.
func BookingProblem(reservations []backends.Reservation, spec *backends.Spec, now time.Time) string {
	wanted := wantedBooking(spec)
	problem := "there is no reservation " + wanted
	for _, r := range reservations {
		hasEnded := !r.End.IsZero() && !r.End.After(now)
		switch {
		case !isCalled(&r, wanted) || hasEnded:
		case r.Admits(spec.Credentials(), spec.Request.Walltime):
			return ""
		default:
			problem = "reservation " + r.Name + " does not admit the job's user, group, account or queue"
		}
	}
	return problem
}

// Outlook explains a waiting job, as of the last pass.
func (s *Scheduler) Outlook(key backends.Key, now time.Time) (o backends.Outlook) {
	j := s.jobs.find(key)
	if s.AwaitsVictims(key) {
		return backends.Outlook{Reason: AwaitingVictims}
	}
	if j == nil || j.shape == nil {
		return o
	}
	p := s.at(now)
	o.Reason, o.Offers = p.blocked(j), p.offers(j)
	o.Blocked = o.Reason != ""
	if !o.Blocked {
		o.Reason = p.whyWaiting(j)
	}
	if limit := s.limitOn(j); limit != nil && !j.isReserved {
		o.Advice = []string{adviceOn(limit)}
		return o
	}
	at, shares, certainty := p.estimate(j)
	if shares != nil {
		o.Start, o.Certainty = at.time(), certainty
	}
	for _, share := range shares {
		o.Hosts = append(o.Hosts, s.nodes[share.Host].Name)
	}
	o.Advice = p.advice(j)
	return o
}

func adviceOn(limit *quota.Excess) string {
	switch {
	case limit.Tier == quota.Idle:
		return "It gains priority once an earlier job has started. Until then it gets only nodes that no other job can use."
	case limit.Tier == quota.Soft:
		return "While it is beyond that soft limit, it gets only nodes that no other job can use."
	case limit.Alone:
		return "Ask for less with qalter -l, or ask a manager to raise the limit."
	}
	return "It can start once another job under that limit has ended."
}

func (p *pass) whyWaiting(j *job) string {
	// No walk has passed any job so late, so no claim counts.
	bare := span{from: p.now, to: p.now + j.length, atOnce: true, passedIn: p.walks + 1}
	if g := bare.lacking(j.shape.floating, p.policy.Floating, &p.pool); g != nil {
		return "too little of " + g.Name + " is free"
	}
	switch {
	case p.search(j.shape, &bare, nil, nil) == nil:
	case p.policy.Depth == 0:
		return "backfill is off, and a job of higher priority waits"
	default:
		return "starting now would delay a job of higher priority"
	}
	bare.overBookings = true
	if p.search(j.shape, &bare, nil, nil) != nil {
		return "the free nodes are reserved before the job would end"
	}
	return "too little is free on the nodes that suit the job"
}

// estimate reserves for the jobs ahead and for the job itself, and takes those reservations back.
func (p *pass) estimate(j *job) (instant, []placement.Share, backends.Certainty) {
	if j.isReserved {
		return j.from, j.shares, backends.Reserved
	}
	var ahead []*job
	certainty := backends.Estimated
	for e := range p.waiting.all {
		if e.job == j {
			break
		}
		if len(ahead) == maxPlayed {
			certainty = backends.Rough
			break
		}
		if !e.job.isReserved && p.blocked(e.job) == "" {
			ahead = append(ahead, e.job)
		}
	}
	for _, other := range ahead {
		if at, shares := p.earliest(other.shape, other.length); shares != nil {
			p.reserve(other, len(p.reserved), at, shares)
			defer p.unreserve(other)
		}
	}
	at, shares := p.earliest(j.shape, j.length)
	return at, shares, certainty
}

// spanOf returns the job's own span if it started now. Only the reservations ahead of it count.
func (p *pass) spanOf(j *job) span {
	p.walks++
	for _, other := range p.reserved {
		if other == j {
			break
		}
		other.passed = p.walks
	}
	return span{from: p.now, to: p.now + j.length, atOnce: true, passedIn: p.walks}
}

func (p *pass) offers(j *job) []backends.Offer {
	var offers []backends.Offer
	during := p.spanOf(j)
	for i := range p.nodes {
		n := &p.nodes[i]
		obstacle := obstacleOn(n, j.shape, &during)
		k := slices.IndexFunc(offers, func(o backends.Offer) bool { return o.Obstacle == obstacle })
		if k < 0 {
			k, offers = len(offers), append(offers, backends.Offer{Obstacle: obstacle})
		}
		offers[k].Hosts = append(offers[k].Hosts, n.Name)
		offers[k].FreeCores += max(n.freeCores(), 0)
	}
	return offers
}

// obstacleOn names the first thing that keeps all parts of a job off a node. It names no other job, as those may be
// private.
func obstacleOn(n *node, sh *shape, during *span) string {
	var host placement.Host
	switch {
	case during.offer(n, sh, n.Free, &host) > 0:
		return ""
	case !sh.Admits(&n.Host):
		return "outside the job's queue, partitions or node sets"
	case !sh.Suits(&n.Host):
		return "not the name or properties asked for"
	case !n.size.Covers(sh.Least) && !n.down:
		return "has " + shortage(n.size, sh.Least) + " in all"
	case n.down:
		return "down"
	case n.offline:
		return "offline"
	case sh.access.strays(n, during.from, during.to):
		return "not in the job's reservation for all of its walltime"
	case !n.Free.Covers(sh.Least):
		return shortage(n.Free, sh.Least) + " free"
	}
	if b := sh.access.barrier(n, during.from, during.to); b != nil {
		return "in reservation " + b.Name
	}
	if g := during.lacking(sh.perNode, n.generic, &n.holds); g != nil {
		return "too little of " + g.Name + " free"
	}
	if sh.access.keptCores(n, during) > 0 {
		return "partly in a reservation"
	}
	if during.leastFree(n, n.Free) != n.Free {
		return "reserved for a job of higher priority"
	}
	return "in use, or too small for any part of the job"
}

func shortage(has, needs placement.Amount) string {
	switch {
	case has.Cores < needs.Cores:
		return "too few cores"
	case has.GPUs < needs.GPUs:
		return "too few GPUs"
	}
	return "too little memory"
}

// advice tries the job with less of one thing at a time.
func (p *pass) advice(j *job) (advice []string) {
	if p.policy.Depth == 0 {
		return nil
	}
	during := p.spanOf(j)
	for _, horizon := range slices.Backward(p.horizons()) {
		shorter := during
		shorter.to = horizon
		if horizon < during.to && horizon >= p.now+1000 && p.search(j.shape, &shorter, nil, nil) != nil {
			seconds := (horizon - p.now) / 1000
			advice = append(advice,
				fmt.Sprintf("With a walltime under %d:%02d:%02d it would start now.", seconds/3600, seconds/60%60, seconds%60))
			break
		}
	}
	lean := *j.shape.request
	lean.Memory, lean.ProcessMemory, lean.Groups = 0, 0, slices.Clone(lean.Groups)
	for i := range lean.Groups {
		lean.Groups[i].Memory = 0
	}
	leanShape := p.newShape(&lean, j.spec.Request.Generics(), j.shape.access, j.shape.fence)
	if p.search(j.shape, &during, nil, nil) == nil && p.search(leanShape, &during, nil, nil) != nil {
		advice = append(advice, "With less memory it would start now.")
	}
	cores, nodes := 0, 0
	p.vacancy.visit(1, "", nil, nil, func(i int) bool {
		n := &p.nodes[i]
		free, _ := during.open(n, &j.shape.access, n.Free)
		if free.Cores > 0 && j.shape.Admits(&n.Host) && j.shape.Suits(&n.Host) {
			cores, nodes = cores+free.Cores, nodes+1
		}
		return true
	})
	if cores > 0 && j.shape.cores > 1 {
		advice = append(advice, fmt.Sprintf("A job this long could have %d cores now, on %d suitable nodes.", cores, nodes))
	}
	return advice
}

// Openings returns what a new job could have now, for each length of time at which that shrinks.
func (s *Scheduler) Openings(who backends.Credentials, features []string, now time.Time) []backends.Opening {
	spec := &backends.Spec{User: who.User, Group: who.Group, Account: who.Account, Queue: who.Queue, QOS: who.QOS}
	p, a, treatment := s.at(now), s.accessOf(spec), s.policy.TreatmentOf(who)
	fence := placement.FenceOf(&s.policy, &treatment, spec)
	var openings []backends.Opening
	for _, horizon := range p.horizons() {
		during, opening := span{from: p.now, to: horizon, atOnce: true}, backends.Opening{}
		if horizon != forever {
			opening.Duration = (horizon - p.now).duration()
		}
		s.vacancy.visit(1, "", nil, nil, func(i int) bool {
			n := &s.nodes[i]
			if free, _ := during.open(n, &a, n.Free); free.Cores > 0 && n.HasAll(features) && fence.Admits(&n.Host) {
				opening.Hosts = append(opening.Hosts,
					backends.Vacancy{Host: n.Name, Cores: free.Cores, GPUs: max(free.GPUs, 0), Memory: max(free.Memory, 0)})
			}
			return true
		})
		if last := len(openings) - 1; last >= 0 && slices.Equal(openings[last].Hosts, opening.Hosts) {
			openings[last] = opening
		} else if len(opening.Hosts) > 0 {
			openings = append(openings, opening)
		}
	}
	return openings
}
