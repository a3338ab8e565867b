package query

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// listedHistory is how far back a list of jobs with their history goes, as it does by default under PBS Pro.
const listedHistory = 14 * 24 * time.Hour

// withHistory adds the jobs that have left qstat to those that a query finds there. All come in the order of ids.
func (r *Reader) withHistory(
	ctx context.Context, v *view, q *api.JobQuery, listed iter.Seq[*pbs.Job],
) (iter.Seq[*pbs.Job], error) {
	past, err := r.pastJobs(ctx, v.state, v.caller, q)
	past = slices.DeleteFunc(past, func(job *pbs.Job) bool {
		isExpanded := job.Array != nil && q.Elements && !q.Arrays && len(job.Array.Discarded) == 0
		return isExpanded || v.state.Job(job.ID) != nil || (q.Queue != "" && job.Queue != q.Queue) ||
			(len(q.Users) > 0 && !ownedByOneOf(job, q.Users))
	})
	slices.SortStableFunc(past, func(a, b *pbs.Job) int { return a.ID.Compare(b.ID) })
	return func(yield func(*pbs.Job) bool) {
		rest := past
		for job := range listed {
			for ; len(rest) > 0 && rest[0].ID.Compare(job.ID) < 0; rest = rest[1:] {
				if !yield(rest[0]) {
					return
				}
			}
			if !yield(job) {
				return
			}
		}
		slices.Values(rest)(yield)
	}, err
}

// pastJobs returns the latest page of the history, or the named job.
func (r *Reader) pastJobs(
	ctx context.Context, s *snapshot.State, c access.Caller, q *api.JobQuery,
) ([]*pbs.Job, error) {
	latest := history.Query{
		HistoryQuery: api.HistoryQuery{Descending: true, Limit: api.MaxHistoryPage},
		Scope:        scopeOf(s, c), ForQstat: true, Elements: q.Elements, WithJobs: true,
	}
	if q.ID == "" {
		latest.Since = r.Now().Add(-listedHistory).Unix()
		for _, user := range q.Users {
			name, _, _ := strings.Cut(user, "@")
			latest.Users = append(latest.Users, name)
		}
		if q.Queue != "" {
			latest.Queues = []string{q.Queue}
		}
		return r.pastOrNone(ctx, latest), nil
	}
	ref, err := refOf(s, q.ID)
	if err != nil {
		return nil, err
	}
	var named []*pbs.Job
	job, _, unknown := s.Find(q.ID)
	if job == nil {
		entry, err := r.FindPast(ctx, c, q.ID)
		if err != nil && pbs.AsError(err).Code == pbs.Unavailable {
			// To a tool that follows the job, this means that it has ended, as it has.
			refusal := *pbs.AsError(unknown)
			refusal.Hint = err.Error()
			return nil, &refusal
		} else if err != nil {
			return nil, err
		}
		job = entry.Job
		if job.Unwanted || job.ID != ref.ID {
			return nil, unknown
		}
		named = append(named, job)
	}
	if job.Array == nil || !q.Elements {
		return named, nil
	}
	// An earlier server may have given the same number to another array.
	latest.Refs, latest.Users, latest.Since = []history.Ref{ref}, []string{job.Owner}, job.Created
	isArray := func(job *pbs.Job) bool { return job.Array != nil }
	return append(named, slices.DeleteFunc(r.pastOrNone(ctx, latest), isArray)...), nil
}

// pastOrNone keeps trouble with the history from hiding the jobs that wait and run from the tools that follow them.
func (r *Reader) pastOrNone(ctx context.Context, q history.Query) []*pbs.Job {
	page, err := r.Past.List(ctx, q)
	if err != nil {
		return nil
	}
	return page.Jobs
}
