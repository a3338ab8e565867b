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
	return isIdleElement(job) && s.Row(job.ID.Array()).AtSlotLimit()
}

func isIdleElement(job *pbs.Job) bool {
	return job.ID.IsElement() && !job.IsOpen() && job.State() == pbs.Queued
}

// StateOf returns the letter that qstat shows.
func (s *State) StateOf(job *pbs.Job) pbs.State {
	if s.SlotHeld(job) {
		return pbs.Held
	}
	return job.State()
}
