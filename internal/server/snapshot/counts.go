package snapshot

import (
	"cmp"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

type queueState struct {
	queue string
	state pbs.State
}

// idleElements counts an array's elements that are queued, have a row, and are at no backend.
type idleElements struct {
	seq   int64
	queue string
	count int
}

func inArrayOrder(a, b idleElements) bool {
	return cmp.Or(cmp.Compare(a.seq, b.seq), cmp.Compare(a.queue, b.queue)) < 0
}

// count adds what a row stands for to the counts, or with the sign -1 takes it away.
func (s *State) count(job *pbs.Job, sign int) {
	switch {
	case job == nil:
	case job.Array != nil:
		s.add(job.Queue, pbs.Completed, sign*job.Array.Discarded.Len())
		if pending := job.Array.Pending; len(pending) > 0 {
			state := job.Element(pending[0].First).State()
			if state == pbs.Queued && job.AtSlotLimit() {
				state = pbs.Held
			}
			s.add(job.Queue, state, sign*pending.Len())
		}
	case isIdleElement(job):
		idle := idleElements{seq: job.ID.Seq, queue: job.Queue}
		known, _ := s.idle.Delete(idle)
		idle.count = known.count + sign
		if idle.count != 0 {
			s.idle.ReplaceOrInsert(idle)
		}
	default:
		s.add(job.Queue, job.State(), sign)
	}
}

func (s *State) add(queue string, state pbs.State, n int) {
	key := queueState{queue, state}
	s.counts[key] += n
	if s.counts[key] == 0 {
		delete(s.counts, key)
	}
}

// CountStates counts jobs and elements by queue. The empty name stands for the server.
func (s *State) CountStates() map[string]map[pbs.State]int {
	counts := map[string]map[pbs.State]int{}
	add := func(queue string, state pbs.State, n int) {
		for _, name := range [...]string{queue, ""} {
			if counts[name] == nil {
				counts[name] = map[pbs.State]int{}
			}
			counts[name][state] += n
		}
	}
	for key, n := range s.counts {
		add(key.queue, key.state, n)
	}
	s.idle.Ascend(func(idle idleElements) bool {
		if record := s.Row(pbs.ID{Seq: idle.seq, Index: pbs.WholeArray}); record != nil && record.AtSlotLimit() {
			add(idle.queue, pbs.Held, idle.count)
		} else {
			add(idle.queue, pbs.Queued, idle.count)
		}
		return true
	})
	return counts
}
