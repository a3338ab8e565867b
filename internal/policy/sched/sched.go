// Package sched decides which waiting jobs start where, by priority, with reservations and backfill.
//
// A [Scheduler] is told of nodes, jobs and a policy, and [Scheduler.Pass] returns what to start. It does no I/O and
// reads no clock, so equal calls give equal answers, in the server and in the simulator alike. It is not safe for
// concurrent use.
//
// The first jobs that cannot start each get a reservation. Only a job of higher priority, a change to the nodes or the
// policy, a preemption, or a job that outlasts its walltime moves a reservation later.
package sched

import (
	"math"
	"reflect"
	"time"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

const treeDegree = 32

// instant is a time or a length of time in milliseconds. Nanoseconds would overflow in a long line of long jobs.
type instant int64

const forever instant = math.MaxInt64 / 2

func instantOf(t time.Time) instant { return instant(t.UnixMilli()) }

func (i instant) time() time.Time { return time.UnixMilli(int64(i)) }

func (i instant) duration() time.Duration {
	return time.Duration(min(i, math.MaxInt64/1_000_000)) * time.Millisecond
}

func lengthOf(walltime time.Duration) instant {
	if walltime <= 0 {
		walltime = quota.AssumedWalltime
	}
	return max(instant(walltime.Milliseconds()), 1)
}

// Plan is the outcome of a pass.
type Plan struct {
	Starts []Start
	// Refused are the jobs with Spec.Now that could not start. The scheduler has forgotten them.
	Refused []backends.Key
	// Preempted are the started jobs that are to make room. The job that needs it is in a later plan's Starts, once they
	// have been removed or suspended. Resumed are the suspended ones that may run again.
	Preempted []Victim
	Resumed   []backends.Key
	// Again is when time alone may let a job start, or zero.
	Again time.Time
}

// Start is one decision. The shares refer to the list that [Scheduler.SetNodes] was given.
type Start struct {
	Key    backends.Key
	Shares []placement.Share
}

// Scheduler holds the jobs and nodes. Make one with [New].
type Scheduler struct {
	policy backends.Policy
	jobs   register
	serial uint64
	cluster
	line
	bookings []*booking
	// reserved are the waiting jobs that hold a reservation, in their turn.
	reserved []*job
	forced   []*job
	// suspended holds the walltime that each suspended job has used.
	suspended map[*job]instant
	limits
	preemptions

	// opened is set when jobs that have been passed over may now fit. Until then only the fresh ones are tried.
	opened bool
	fresh  []*job
	// clock is the time of the last pass, and boundary the next start or end of a booking.
	clock, boundary instant
	// Each of these changes when what was remembered under it may no longer hold: generation with the nodes or
	// bookings, walks with each walk down the line, and epoch with that and with each reservation.
	generation, walks, epoch uint64
	last                     pass
}

// job is a waiting or running attempt. There may be millions, so what only a few of them need is in a tenure.
type job struct {
	key backends.Key
	// spec may be shared with other jobs. See [backends.Waiter].
	spec   *backends.Spec
	serial uint64
	// entry is set while the job is in line, and its order always.
	entry
	// since is when its waiting began to count. isSurplus is set while an idle limit keeps it from counting.
	since                          instant
	isSurplus, started, isReserved bool
	// outgrown is the limit that the job's last placement passed all by itself, or nil.
	outgrown *quota.Excess
	// tenure is nil until the job is first reserved or started.
	*tenure
}

// tenure is what a started or reserved job holds.
type tenure struct {
	// rivalry is nil unless the job can preempt or be preempted.
	*rivalry
	generic  []translate.Generic
	from, to instant
	shares   []placement.Share
	// stale is set if a reservation might move earlier.
	stale bool
	// passed is the last walk that has gone past the job.
	passed uint64
}

// hold gives the job its shares for a while. The nodes have yet to be told.
func (j *job) hold(from, to instant, shares []placement.Share) {
	if j.tenure == nil {
		j.tenure = &tenure{generic: j.spec.Request.Generics()}
	}
	j.from, j.to, j.shares = from, to, shares
}

// New returns a scheduler with no nodes, which starts jobs in order of arrival. It counts them in the book, and keeps
// to its limits.
func New(book *quota.Book) *Scheduler {
	return &Scheduler{
		jobs: newRegister(), generation: 1, suspended: map[*job]instant{},
		limits:      limits{book: book, pledged: quota.Pledges{}, easesAt: forever},
		preemptions: preemptions{preemptible: map[*job]bool{}, yielding: map[*job]bool{}},
		line:        newLine(), cluster: cluster{releases: btree.NewG(treeDegree, release.before)},
	}
}

// SetPolicy replaces the policy.
func (s *Scheduler) SetPolicy(p backends.Policy) {
	old, fairShare := s.policy, p.FairShare
	old.FairShare, p.FairShare = nil, nil
	same := reflect.DeepEqual(old, p)
	s.policy, s.policy.FairShare, s.sharesDue = p, fairShare, math.MinInt64
	if !same {
		s.startOver()
	}
}

// startOver forgets all that was derived from the nodes and the policy.
func (s *Scheduler) startOver() {
	s.unsettle()
	s.bookAll()
	s.requeue()
	for j := range s.jobs.all {
		if j.started {
			s.classify(j)
		}
	}
}

// unsettle has the next pass plan anew.
func (s *Scheduler) unsettle() {
	s.dropFrom(0)
	s.generation++
	s.opened = true
}

func (s *Scheduler) newJob(w backends.Waiter) *job {
	s.serial++
	j := &job{key: w.Key, spec: w.Needs, serial: s.serial, entry: entry{order: w.Order}, since: instantOf(w.Since)}
	s.jobs.add(j)
	return j
}

func waiterOf(key backends.Key, spec *backends.Spec) backends.Waiter {
	return backends.Waiter{Key: key, Since: spec.Since, Order: spec.Order, Needs: spec}
}

// Add is Enqueue for a job with a spec of its own.
func (s *Scheduler) Add(key backends.Key, spec *backends.Spec) { s.Enqueue(waiterOf(key, spec)) }

// Enqueue puts a job in line, unless the key is known.
func (s *Scheduler) Enqueue(w backends.Waiter) {
	if s.jobs.find(w.Key) != nil {
		return
	}
	if s.jobs.tree.Len() == 0 {
		// No job has met the old rules, so the next pass need not form the line anew.
		s.rules.Edition = s.book.Edition()
	}
	j := s.newJob(w)
	if w.Needs.Now {
		s.forced = append(s.forced, j)
		return
	}
	s.enqueue(j)
	s.refresh(j)
}

func (j *job) waiter() backends.Waiter {
	return backends.Waiter{Key: j.key, Since: j.since.time(), Order: j.order, Needs: j.spec}
}

// Find returns a job that the scheduler knows, whether it waits or has started.
func (s *Scheduler) Find(key backends.Key) (w backends.Waiter, known bool) {
	if j := s.jobs.find(key); j != nil {
		return j.waiter(), true
	}
	return w, false
}

// All yields the jobs that the scheduler knows. None may be added or removed meanwhile.
func (s *Scheduler) All(yield func(backends.Waiter) bool) {
	s.jobs.all(func(j *job) bool { return yield(j.waiter()) })
}

// Waiting returns the number of jobs in line.
func (s *Scheduler) Waiting() int { return s.waiting.count }

// refresh has the next pass try a job that is new in line.
func (s *Scheduler) refresh(j *job) {
	// Past this many, sorting the fresh jobs saves nothing.
	const maxFresh = 1024
	s.opened = s.opened || len(s.fresh) == maxFresh
	if !s.opened {
		s.fresh = append(s.fresh, j)
	}
}

// Adopt takes in a job that has held its slots since the given time. Slots on unknown hosts count for nothing.
func (s *Scheduler) Adopt(key backends.Key, spec *backends.Spec, slots []backends.Slot, since time.Time) {
	if s.jobs.find(key) != nil {
		return
	}
	var shares []placement.Share
	for _, slot := range slots {
		if i, known := s.byName[slot.Host]; known {
			held := placement.Amount{Cores: len(slot.Cores), GPUs: len(slot.GPUs), Memory: slot.Memory}
			shares = append(shares, placement.Share{Host: i, Amount: held})
		}
	}
	s.unsettle()
	j := s.newJob(waiterOf(key, spec))
	s.begin(j, instantOf(since), shares)
	s.count(j)
}

// SetWalltime changes the limit of a started job. One that is not above zero lifts it.
func (s *Scheduler) SetWalltime(key backends.Key, walltime time.Duration) {
	if j := s.jobs.find(key); j != nil && j.started {
		s.unsettle()
		s.vacate(j)
		j.to = j.from + lengthOf(walltime)
		s.occupy(j)
		s.count(j)
	}
}

// Remove forgets a job, and frees what it held.
func (s *Scheduler) Remove(key backends.Key) {
	j := s.jobs.find(key)
	if j == nil {
		return
	}
	s.jobs.remove(j)
	switch {
	case j.started:
		delete(s.suspended, j)
		s.free(j)
	case j.isReserved:
		s.cancel(j)
	}
	s.dequeue(j)
}

func (s *Scheduler) begin(j *job, at instant, shares []placement.Share) {
	j.started = true
	j.hold(at, at+lengthOf(j.spec.Request.Walltime), shares)
	s.occupy(j)
	s.classify(j)
}

// free undoes begin, and the counting against the limits.
func (s *Scheduler) free(j *job) {
	s.vacate(j)
	s.book.Release(j.key, false)
	s.freed(j.to)
	s.forgetRival(j)
	j.started = false
}
