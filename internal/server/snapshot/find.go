package snapshot

import (
	"iter"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// ParseID reads an id that must be of this server.
func (s *State) ParseID(text string) (id pbs.ID, full string, err error) {
	id, server, ok := pbs.ParseID(text)
	switch {
	case !ok:
		return id, text, pbs.Refusef(pbs.InvalidRequest, "illegally formed job identifier")
	case !s.Owns(text, server):
		return id, id.On(server), &pbs.Error{Code: pbs.UnknownJob, Subject: id.On(server)}
	case s.Config.Server.ShowSuffix.Or(true):
		return id, id.On(s.Name), nil
	}
	return id, id.String(), nil
}

// Find returns the job that text names, and the id in full also if there is no such job.
func (s *State) Find(text string) (job *pbs.Job, full string, err error) {
	id, full, err := s.ParseID(text)
	if err != nil {
		return nil, full, err
	}
	job = s.Job(id)
	if job == nil {
		return nil, full, &pbs.Error{Code: pbs.UnknownJob, Subject: full}
	}
	return job, job.FullID(), nil
}

// Elements yields all of an array's elements that qstat shows, by index.
func (s *State) Elements(record *pbs.Job) iter.Seq[*pbs.Job] {
	return func(yield func(*pbs.Job) bool) {
		rows := slices.Collect(s.ElementRows(record.ID.Seq))
		for index := range record.Array.Pending.Union(record.Array.Discarded).All() {
			for ; len(rows) > 0 && rows[0].ID.Index < index; rows = rows[1:] {
				if !yield(rows[0]) {
					return
				}
			}
			if !yield(record.Element(index)) {
				return
			}
		}
		slices.Values(rows)(yield)
	}
}

// SlotHeld reports whether only its array's slot limit keeps an element from running.
func (s *State) SlotHeld(job *pbs.Job) bool {
	return job.ID.IsElement() && !job.IsOpen() && job.State() == pbs.Queued && s.Row(job.ID.Array()).AtSlotLimit()
}

// StateOf returns the letter that qstat shows.
func (s *State) StateOf(job *pbs.Job) pbs.State {
	if s.SlotHeld(job) {
		return pbs.Held
	}
	return job.State()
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
	for key, n := range s.plain {
		add(key.queue, key.state, n)
	}
	s.arrays.Ascend(func(seq int64) bool {
		record := s.Row(pbs.ID{Seq: seq, Index: pbs.WholeArray})
		add(record.Queue, pbs.Completed, record.Array.Discarded.Len())
		if pending := record.Array.Pending; len(pending) > 0 {
			add(record.Queue, s.StateOf(record.Element(pending[0].First)), pending.Len())
		}
		for element := range s.ElementRows(seq) {
			add(element.Queue, s.StateOf(element), 1)
		}
		return true
	})
	return counts
}
