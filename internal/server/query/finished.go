package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// The methods of this file read the history's file, so the gateway's goroutine must not call them.

// scopeOf returns the jobs that a caller may see.
func scopeOf(s *snapshot.State, c access.Caller) history.Scope {
	if c.SeesAll(s.Config) {
		return history.Scope{}
	}
	return history.Scope{Owner: &c.User}
}

// refOf also takes the id of another server, whose logs may have been loaded.
func refOf(s *snapshot.State, text string) (history.Ref, error) {
	id, server, ok := pbs.ParseID(text)
	if !ok {
		return history.Ref{}, pbs.Refusef(pbs.InvalidRequest, "illegally formed job identifier")
	}
	if s.Owns(text, server) {
		server = ""
	}
	return history.Ref{ID: id, Server: server}, nil
}

// Finished returns a page of the history.
func (r *Reader) Finished(ctx context.Context, c access.Caller, asked api.HistoryQuery) (*api.History, error) {
	s := r.State()
	q := history.Query{HistoryQuery: asked, Scope: scopeOf(s, c), WithJobs: len(asked.Attributes) > 0}
	if asked.Mine {
		q.Scope.Owner = &c.User
	}
	for _, text := range asked.IDs {
		ref, err := refOf(s, text)
		if err != nil {
			return nil, err
		}
		q.Refs = append(q.Refs, ref)
	}
	page, err := r.Past.List(ctx, q)
	if err != nil {
		return nil, err
	}
	out := &api.History{
		Jobs: make([]api.FinishedJob, len(page.Runs)), Next: page.Next, Total: page.Total, Incomplete: page.Incomplete,
	}
	v := newView(r, s, c, asked.Attributes)
	for i, run := range page.Runs {
		out.Jobs[i] = run.Finished()
		if q.WithJobs {
			out.Jobs[i].Attributes = v.pastAttributes(page.Jobs[i])
		}
	}
	return out, nil
}

func (v *view) pastAttributes(job *pbs.Job) api.Attributes {
	var out api.Job
	v.describe(job, &out)
	return out.Attributes
}

// FindPast returns what the history has of a job that the caller may see.
func (r *Reader) FindPast(ctx context.Context, c access.Caller, text string) (*history.Entry, error) {
	s := r.State()
	ref, err := refOf(s, text)
	if err != nil {
		return nil, err
	}
	scope := scopeOf(s, c)
	entry, err := r.Past.Find(ctx, scope, ref)
	if err != nil || entry.Job != nil {
		return &entry, err
	}
	if scope.Owner != nil {
		if others, _ := r.Past.Find(ctx, history.Scope{}, ref); others.Job != nil {
			return nil, access.NotPermitted()
		}
	}
	_, full, _ := s.ParseID(text)
	return nil, &pbs.Error{Code: pbs.UnknownJob, Subject: full, Detail: entry.Incomplete}
}

// findListed returns the job or array that qstat has under an id, or nil. A number alone also names an array.
func findListed(s *snapshot.State, text string) *pbs.Job {
	id, _, err := s.ParseID(text)
	if err != nil {
		return nil
	}
	if job := s.Job(id); job != nil || id.Index != pbs.Plain {
		return job
	}
	return s.Row(id.Array())
}

// FindOwn returns a job or an array of the caller's own, from qstat or else from the history.
func (r *Reader) FindOwn(ctx context.Context, c access.Caller, text string) (*pbs.Job, error) {
	job := findListed(r.State(), text)
	if job == nil {
		entry, err := r.FindPast(ctx, c, text)
		if err != nil {
			return nil, err
		}
		job = entry.Job
	}
	if !c.Owns(job) {
		return nil, access.NotPermitted()
	}
	return job, nil
}

// Detail returns all that is known of a job that has ended, or of an array of which some elements may have.
func (r *Reader) Detail(ctx context.Context, c access.Caller, text string) (*api.FinishedDetail, error) {
	s := r.State()
	job, entry := findListed(s, text), &history.Entry{}
	switch {
	case job != nil && !c.SeesAll(s.Config) && !c.Owns(job):
		return nil, access.NotPermitted()
	case job != nil && job.Completed == 0 && job.Array == nil:
		refusal := pbs.Refusef(pbs.BadState, "job %s has not ended", job.FullID())
		refusal.Hint = "qstat and checkjob show it"
		return nil, refusal
	case job != nil && (job.Array != nil || !job.HasStarted() && job.Starts == 0):
		entry.Runs = []*history.Run{history.NewRun(job, r.Requests)}
	default:
		var err error
		entry, err = r.FindPast(ctx, c, text)
		if err != nil {
			return nil, err
		}
		job = entry.Job
	}
	out := &api.FinishedDetail{Job: entry.Last().Finished(), Findings: job.Findings, Incomplete: entry.Incomplete}
	out.Job.Attributes = newView(r, s, c, []string{api.AllAttributes}).pastAttributes(job)
	for _, run := range entry.Runs[:len(entry.Runs)-1] {
		out.Earlier = append(out.Earlier, run.Finished())
	}
	if job.Array == nil {
		out.Fit = fit(job, &out.Job)
		return out, nil
	}
	if job.Completed == 0 {
		out.Job.Ending, out.Job.Ended, out.Job.Superseded = "", 0, false
	}
	return out, r.summarize(ctx, s, job, out)
}

// summarize adds the outcomes of an array's elements, and gives the array the highest figures of any of them.
func (r *Reader) summarize(ctx context.Context, s *snapshot.State, array *pbs.Job, out *api.FinishedDetail) error {
	elements, incomplete, err := r.Past.Elements(ctx, array)
	if err != nil {
		return err
	}
	isUnfinished := func(index int64) bool {
		element := s.Row(pbs.ID{Seq: array.ID.Seq, Index: index})
		return element != nil && element.Created == array.Created && element.Completed == 0
	}
	sets := map[api.Ending]pbs.IndexSet{}
	for ending, indexes := range elements.Indexes {
		sets[ending] = pbs.CollectIndexes(slices.Values(slices.DeleteFunc(indexes, isUnfinished)))
	}
	never := api.Deleted
	if array.Dropped {
		never = api.Dropped
	}
	sets[never] = sets[never].Union(array.Array.Discarded)
	tally := array.Array.Tally
	summary := &api.ArraySummary{Total: tally.Total, Unfinished: tally.Total - tally.Ended(), Endings: []api.ArrayGroup{}}
	var failed pbs.IndexSet
	for _, ending := range slices.Sorted(maps.Keys(sets)) {
		if set := sets[ending]; len(set) > 0 {
			summary.Endings = append(summary.Endings, api.ArrayGroup{Ending: ending, Count: set.Len(), Indexes: set.Ranges()})
		}
		if ending != api.Succeeded {
			failed = failed.Union(sets[ending])
		}
	}
	slices.SortStableFunc(summary.Endings, func(a, b api.ArrayGroup) int { return b.Count - a.Count })
	summary.Failed = failed.Ranges()
	if failed.Len() < tally.Failed+tally.Dropped || sets[api.Succeeded].Len() < tally.Succeeded {
		incomplete = cmp.Or(incomplete, "some of the array's elements are no longer in the history")
	}
	out.Array, out.Incomplete = summary, incomplete
	if most := elements.Most; most.Cores > 0 {
		out.Job.Cores, out.Job.Walltime = most.Cores, most.Walltime
		out.Job.CPUTime, out.Job.Memory, out.Job.Efficiency = most.CPUTime, most.Memory, most.Efficiency
		out.Fit = fitArray(array, &out.Job, len(sets[api.OutOfTime]) > 0, len(sets[api.OutOfMemory]) > 0)
	}
	return nil
}

// Usage adds up the finished jobs that the caller may see.
func (r *Reader) Usage(ctx context.Context, c access.Caller, q api.UsageQuery) (*api.Usage, error) {
	scope := scopeOf(r.State(), c)
	usage, err := r.Past.Usage(ctx, scope, q)
	if err == nil {
		usage.OwnOnly = scope.Owner != nil
	}
	return usage, err
}

// PastOutlook is [Reader.Outlook] for a job that has left qstat.
func (r *Reader) PastOutlook(ctx context.Context, c access.Caller, text string) (*api.Outlook, error) {
	entry, err := r.FindPast(ctx, c, text)
	if err != nil {
		return nil, err
	}
	out := (&survey{State: r.State(), reader: r, now: r.Now()}).particularsOf(entry.Job)
	if array := entry.Job.Array; array != nil {
		out.Tally = &api.Tally{Total: array.Tally.Total, Ended: array.Tally.Ended()}
	}
	return out, nil
}
