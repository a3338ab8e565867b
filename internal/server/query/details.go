package query

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// Details gives the findings, dependencies and elements of a job that the caller may see.
func (r *Reader) Details(c access.Caller, text string) (*api.Details, error) {
	s := r.State()
	job, _, err := s.Find(text)
	if err != nil {
		return nil, err
	}
	if !c.SeesAll(s.Config) && !c.Owns(job) {
		return nil, access.NotPermitted()
	}
	out := &api.Details{Findings: job.Findings}
	for place, d := range job.Depends.After {
		link := api.Link{ID: job.Suffixed(d.Job), Type: "after" + string(d.Event), Met: job.Depends.IsMet(place)}
		if d.IsForeign() {
			link.ID = d.Job.String() + "@" + d.Backend
		}
		out.After = append(out.After, link)
	}
	for id := range s.Dependents(job.ID.Seq) {
		for _, d := range s.Row(id).Depends.After {
			if d.Job == job.ID && !d.IsForeign() && !id.IsElement() {
				out.Before = append(out.Before, api.Link{ID: job.Suffixed(id), Type: "after" + string(d.Event)})
			}
		}
	}
	if job.Array != nil {
		out.Elements = elementsOf(s, job)
	}
	return out, nil
}

// elementsOf counts an element as queued if only the array's slot limit keeps it back.
func elementsOf(s *snapshot.State, record *pbs.Job) *api.Elements {
	var queued, held, running, succeeded, failed, removed []int64
	for element := range s.ElementRows(record.ID.Seq) {
		kind := &held
		switch {
		case element.IsRunning():
			kind = &running
		case element.State() == pbs.Queued:
			kind = &queued
		case element.Completed == 0:
		case element.ExitStatus == nil:
			kind = &removed
		case *element.ExitStatus == 0:
			kind = &succeeded
		default:
			kind = &failed
		}
		*kind = append(*kind, element.ID.Index)
	}
	ranges := func(withRows []int64, others pbs.IndexSet) string {
		return pbs.CollectIndexes(slices.Values(withRows)).Union(others).String()
	}
	pendingQueued, pendingHeld := record.Array.Pending, pbs.IndexSet(nil)
	if len(pendingQueued) > 0 && record.Element(pendingQueued[0].First).State() != pbs.Queued {
		pendingQueued, pendingHeld = nil, pendingQueued
	}
	return &api.Elements{
		Queued: ranges(queued, pendingQueued), Held: ranges(held, pendingHeld), Running: ranges(running, nil),
		Succeeded: ranges(succeeded, nil), Failed: ranges(failed, nil), Removed: ranges(removed, record.Array.Discarded),
	}
}

// Script gives what a job runs to those who may see its variables: its owner and managers.
func (r *Reader) Script(c access.Caller, text string) (*api.Script, error) {
	s := r.State()
	job, _, err := s.Find(text)
	if err != nil {
		return nil, err
	}
	if !c.Owns(job) && c.Role(s.Config) < config.Manager {
		return nil, access.NotPermitted()
	}
	payload, err := r.Store.Payload(job.ID.Seq)
	if err != nil && r.State().Job(job.ID) == nil {
		return nil, &pbs.Error{Code: pbs.UnknownJob, Subject: job.FullID()}
	}
	return &api.Script{Script: api.Text(payload.Script), Command: api.Convert[api.Text](payload.Command)}, err
}
