package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

const (
	// patience is how long past its grace a victim may take to stop. The job that waits for it then looks elsewhere.
	patience instant = 60_000
	// maxVainTries bounds the kinds of job for which one pass seeks victims and finds none.
	maxVainTries = 16
)

// Victim is a started job that is to make room.
type Victim struct {
	Key backends.Key
	backends.Preemption
}

// preemptions is who may make room for whom. A job that has found victims is a claimant: it leaves the line and holds
// its shares at once, on top of theirs, so that no other job can take the room. It starts when they have stopped.
type preemptions struct {
	// preemptors counts the waiting jobs that may preempt.
	preemptors int
	// preemptible has the started jobs that may be preempted, and yielding those that have been.
	preemptible, yielding map[*job]bool
	claimants             []*job
}

// rivalry is a started job's part in preemption.
type rivalry struct {
	// standing is its priority, but for what time, past use and its owner's choices add.
	standing float64
	preempts bool
	// terms say how it would yield. Once it is yielding, they no longer follow the policy.
	terms backends.Preemption
	// deadline is when a victim should have stopped, or a claimant gives up.
	deadline instant
	// victims are a claimant's, and borrowers the jobs that have taken a suspended victim's cores.
	victims, borrowers []*job
}

// classify notes what the policy says of a started job.
func (s *Scheduler) classify(j *job) {
	if s.yielding[j] || slices.Contains(s.claimants, j) {
		return
	}
	delete(s.preemptible, j)
	j.rivalry = nil
	if len(s.policy.Treatments) == 0 {
		return
	}
	t := s.policy.TreatmentOf(j.spec.Credentials())
	if t.Preemptible && !j.spec.Now && (j.spec.Rerunnable || t.Preemption != backends.ByRequeue) {
		terms := backends.Preemption{Mode: t.Preemption, Grace: max(t.Grace, j.spec.KillDelay)}
		j.rivalry = &rivalry{standing: s.standingOf(j, &t), preempts: t.Preempts, terms: terms}
		s.preemptible[j] = true
	}
}

func (s *Scheduler) standingOf(j *job, t *backends.Treatment) float64 {
	return t.Points + s.policy.QueueWeight*float64(j.spec.QueuePriority) + float64(j.spec.Boost)
}

func (s *Scheduler) forgetRival(j *job) {
	delete(s.preemptible, j)
	delete(s.yielding, j)
	s.claimants = slices.DeleteFunc(s.claimants, func(other *job) bool { return other == j })
}

// SetRerunnable takes in a change to a started job.
func (s *Scheduler) SetRerunnable(key backends.Key, rerunnable bool) {
	if j := s.jobs.find(key); j != nil && j.started {
		spec := *j.spec
		spec.Rerunnable = rerunnable
		j.spec = &spec
		s.classify(j)
	}
}

// SetPreemption says that a started job has been told to make room, or with the zero value that it no longer must.
func (s *Scheduler) SetPreemption(key backends.Key, terms backends.Preemption, now time.Time) {
	switch j := s.jobs.find(key); {
	case j == nil || !j.started:
	case terms.Mode == "":
		delete(s.yielding, j)
		s.classify(j)
	default:
		j.rivalry = &rivalry{terms: terms}
		s.doom(j, instantOf(now))
	}
}

func (s *Scheduler) doom(j *job, now instant) {
	s.preemptible[j], s.yielding[j] = true, true
	j.deadline = now + patience
	if j.terms.Mode != backends.BySuspension {
		j.deadline += instant(j.terms.Grace.Milliseconds())
	}
}

// hasStopped reports whether a victim has given up what it was to.
func (s *Scheduler) hasStopped(victim *job) bool {
	_, isSuspended := s.suspended[victim]
	return s.jobs.find(victim.key) != victim || (isSuspended && s.isLending(victim))
}

func (s *Scheduler) isLending(j *job) bool {
	return s.yielding[j] && j.terms.Mode == backends.BySuspension
}

// settleClaims starts the claimants whose victims have stopped, and puts back in line those that wait in vain.
func (p *pass) settleClaims() {
	for _, j := range slices.Clone(p.claimants) {
		isClear := !slices.ContainsFunc(j.victims, func(victim *job) bool { return !p.hasStopped(victim) })
		isPossible := p.mayStillUse(j)
		if isPossible && !isClear && p.now < j.deadline {
			continue
		}
		shares, length := j.shares, j.to-j.from
		p.free(j)
		if isPossible && isClear && p.book.Take(j.key, holdingOf(j, p.now, p.now+length, shares)) {
			p.launch(j, shares)
			continue
		}
		p.waiting.tidy()
		p.enqueue(j)
	}
	p.begun = nil
}

// mayStillUse reports whether all of a claimant's nodes are there, in service and not reserved for others.
func (p *pass) mayStillUse(j *job) bool {
	a, cores := p.accessOf(j.spec), 0
	for _, share := range j.shares {
		n := &p.nodes[share.Host]
		if !n.inService() || a.barrier(n, p.now, p.now+j.to-j.from) != nil {
			return false
		}
		cores += share.Cores
	}
	return cores >= j.spec.Request.Processors()
}

// preempt finds victims for the waiting jobs that may have some, in their turn.
func (p *pass) preempt() {
	if p.preemptors == 0 || len(p.preemptible) == 0 {
		return
	}
	var candidates []*job
	inVain := map[kind]instant{}
	tries, left := 0, p.preemptors
	for e := range p.waiting.all {
		if left == 0 || tries == maxVainTries {
			break
		}
		if !e.class.Preempts {
			continue
		}
		left--
		length, tried := inVain[kind{e.shape, e.class}]
		if (tried && e.length >= length) || e.tier == surplusTier || p.leewayOf(e) >= pastSoft ||
			p.isHopeless(e.shape, e.length) {
			continue
		}
		if candidates == nil {
			candidates = slices.SortedFunc(maps.Keys(p.preemptible), p.byCost)
		}
		if !p.stake(e.job, candidates) {
			inVain[kind{e.shape, e.class}] = e.length
			tries++
		}
	}
	p.dequeueBegun()
}

// byCost puts first the jobs that yield anyway, then those of the lowest standing, then those that lose the least work.
func (p *pass) byCost(a, b *job) int {
	isSpared := func(j *job) int {
		if p.yielding[j] {
			return 0
		}
		return 1
	}
	loss := func(j *job) float64 {
		cores := float64(j.spec.Request.Processors())
		if j.terms.Mode == backends.BySuspension {
			return cores
		}
		return cores * float64(max(p.now-j.from, 1))
	}
	return cmp.Or(isSpared(a)-isSpared(b), cmp.Compare(a.standing, b.standing), cmp.Compare(loss(a), loss(b)),
		cmp.Compare(b.serial, a.serial))
}

// mayTake reports whether a waiting job may have what a preemptible one holds.
func (p *pass) mayTake(j, victim *job) bool {
	if p.yielding[victim] {
		return p.now < victim.deadline || p.hasStopped(victim)
	}
	if _, byOperator := p.suspended[victim]; byOperator && victim.terms.Mode == backends.BySuspension {
		return false
	}
	return p.outranks(j, victim, victim.standing, victim.preempts)
}

// outranks lets a preemptor go before an equal only if that cannot do the same to it.
func (p *pass) outranks(j, other *job, standing float64, preempts bool) bool {
	order := cmp.Or(j.spec.Precedence-other.spec.Precedence, cmp.Compare(p.standingOf(j, &j.class.Treatment), standing))
	return order > 0 || (order == 0 && !preempts)
}

// stake makes a job a claimant if some of the candidates can make room for it.
func (p *pass) stake(j *job, candidates []*job) bool {
	during := p.spanOf(j)
	for _, other := range p.reserved {
		// A reservation is no obstacle if its job could be preempted as soon as it ran.
		if c := other.class; c.Preemptible && p.outranks(j, other, p.standingOf(other, &c.Treatment), c.Preempts) {
			other.passed = 0
		}
	}
	victims, shares := p.chooseVictims(j, &during, candidates)
	if shares == nil || !p.take(j, shares) {
		return false
	}
	p.dropFrom(0)
	p.opened = true
	for _, victim := range victims {
		victim.borrowers = append(slices.DeleteFunc(victim.borrowers, p.holdsNothing), j)
	}
	if !slices.ContainsFunc(victims, func(victim *job) bool { return !p.hasStopped(victim) }) {
		p.launch(j, shares)
		return true
	}
	deadline := p.now + patience
	for _, victim := range victims {
		if !p.yielding[victim] {
			p.doom(victim, p.now)
			victim.terms.Reason = reasonOf(j)
			p.plan.Preempted = append(p.plan.Preempted, Victim{victim.key, victim.terms})
		}
		deadline = max(deadline, victim.deadline)
	}
	p.claimants = append(p.claimants, j)
	p.begin(j, deadline-patience, shares)
	j.rivalry = &rivalry{victims: victims, deadline: deadline}
	p.begun = append(p.begun, j)
	return true
}

// reasonOf names no job or user, as those may be private.
func reasonOf(preemptor *job) string {
	if qos := preemptor.spec.QOS; qos != "" && qos != backends.Default {
		return "Preempted to make room for a job of QOS " + qos
	}
	return "Preempted to make room for a job in queue " + preemptor.spec.Queue
}

// resume lets the suspended victims go on whose cores are their own again, the oldest first.
func (p *pass) resume() {
	bySerial := func(a, b *job) int { return cmp.Compare(a.serial, b.serial) }
	for _, j := range slices.SortedFunc(maps.Keys(p.yielding), bySerial) {
		j.borrowers = slices.DeleteFunc(j.borrowers, p.holdsNothing)
		isCrowded := func(share placement.Share) bool { return p.isCrowded(&p.nodes[share.Host], j) }
		if p.hasStopped(j) && len(j.borrowers) == 0 && !slices.ContainsFunc(j.shares, isCrowded) {
			p.SetPreemption(j.key, backends.Preemption{}, p.now.time())
			p.plan.Resumed = append(p.plan.Resumed, j.key)
		}
	}
}

func (s *Scheduler) holdsNothing(j *job) bool { return !j.started }

// isCrowded reports whether a node would have too few cores if one of its suspended victims ran again. That decides
// for the jobs of an earlier server, of which it is not known who borrowed from whom.
func (p *pass) isCrowded(n *node, victim *job) bool {
	free := n.Free.Cores
	for _, tenant := range n.tenants {
		if tenant.job != victim && p.yielding[tenant.job] && p.hasStopped(tenant.job) {
			free += tenant.amount.Cores
		}
	}
	return free < 0
}
