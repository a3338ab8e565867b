package sched

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

// postponeStep is how far a suspended job's end may lag in the plan. Each move has the next pass plan anew.
const postponeStep instant = 5000

// Suspend stops the clock of a started job that has used the given walltime. The plan takes it to resume at any moment.
func (s *Scheduler) Suspend(key backends.Key, used time.Duration) {
	if j := s.jobs.find(key); j != nil && j.started {
		s.suspended[j] = instant(used.Milliseconds())
	}
}

// Resume lets the clock of a started job run again, as if the job had run without a break since the given time.
func (s *Scheduler) Resume(key backends.Key, since time.Time) {
	if j := s.jobs.find(key); j != nil && j.started {
		delete(s.suspended, j)
		s.shift(j, instantOf(since))
	}
}

func (s *Scheduler) postponeSuspended(now instant) {
	for j, used := range s.suspended {
		if now-used-j.from >= postponeStep {
			s.shift(j, now-used)
		}
	}
}

// shift moves a started job in time, and keeps its length.
func (s *Scheduler) shift(j *job, from instant) {
	s.unsettle()
	s.vacate(j)
	j.from, j.to = from, from+j.to-j.from
	s.occupy(j)
	s.count(j)
}
