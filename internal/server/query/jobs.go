package query

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// startWait covers the time that a busy backend takes to report a start.
const startWait = 250 * time.Millisecond

// AwaitStart gives word of a job that has just been placed the time to arrive, so that a script which asks about
// itself finds itself running.
func (r *Reader) AwaitStart(ctx context.Context, text string) {
	isSettled := func(s *snapshot.State) bool {
		job, _, err := s.Find(text)
		return err != nil || !job.IsOpen() || job.Attempt.Phase != backends.Placed || job.Modified < r.Now().Unix()-1
	}
	if !isSettled(r.State()) {
		ctx, cancel := context.WithTimeout(ctx, startWait)
		defer cancel()
		r.Await(ctx, isSettled)
	}
}

// Jobs answers from the published state, and holds up nothing else.
func (r *Reader) Jobs(ctx context.Context, c access.Caller, q api.JobQuery) (*api.JobFeed, error) {
	if q.ID != "" {
		r.AwaitStart(ctx, q.ID)
	}
	s := r.State()
	seesAll := c.SeesAll(s.Config)
	isWanted := func(kind *pbs.Job) bool {
		return (seesAll || c.Owns(kind)) && (len(q.Users) == 0 || ownedByOneOf(kind, q.Users))
	}
	jobs := s.Scan(func(kind *pbs.Job) bool { return (kind.Array != nil || isInScope(kind, &q)) && isWanted(kind) })
	if q.ID != "" {
		var named []*pbs.Job
		switch job, _, err := s.Find(q.ID); {
		case err != nil && !q.History:
			return nil, err
		case err != nil:
		case !seesAll && !c.Owns(job):
			return nil, access.NotPermitted()
		default:
			named = append(named, job)
		}
		jobs = slices.Values(named)
	}
	if q.Queue != "" && s.Config.Queue(q.Queue) == nil {
		return nil, pbs.Refuse(pbs.UnknownQueue)
	}
	v := newView(r, s, c, q.Attributes)
	jobs = matching(s, &q, jobs, isWanted)
	if q.History && !q.Running {
		var err error
		jobs, err = r.withHistory(ctx, v, &q, jobs)
		if err != nil {
			return nil, err
		}
	}
	described := func(yield func(*api.Job, error) bool) {
		var out api.Job
		for job := range jobs {
			v.describe(job, &out)
			if q.Compact && q.Elements {
				out.Alike = alike(s, job)
			}
			if !yield(&out, v.err) || v.err != nil {
				return
			}
		}
	}
	return &api.JobFeed{
		Server: s.Name, Dialect: cmp.Or(s.Config.Server.Dialect, pbs.TorqueDialect), Jobs: described,
	}, nil
}

// matching yields the wanted jobs and elements that a query asks for.
func matching(
	s *snapshot.State, q *api.JobQuery, rows iter.Seq[*pbs.Job], isWanted func(*pbs.Job) bool,
) iter.Seq[*pbs.Job] {
	return func(yield func(*pbs.Job) bool) {
		offer := func(job *pbs.Job) (more bool) { return !isInScope(job, q) || yield(job) }
		for job := range rows {
			if (job.ID.IsElement() && q.ID == "") || !isWanted(job) {
				continue
			}
			expanded := job.Array != nil && q.Elements
			if (!expanded || q.Arrays) && !offer(job) {
				return
			}
			if !expanded {
				continue
			}
			for element := range elementsFor(s, q, job) {
				if !offer(element) {
					return
				}
			}
		}
	}
}

// isInScope reports whether a job has the queue and the state that a query asks for.
func isInScope(job *pbs.Job, q *api.JobQuery) bool {
	return (q.Queue == "" || job.Queue == q.Queue) && (!q.Running || job.IsRunning()) &&
		(!q.Compact || job.Completed == 0)
}

// elementsFor yields at least the elements that a query asks for.
func elementsFor(s *snapshot.State, q *api.JobQuery, record *pbs.Job) iter.Seq[*pbs.Job] {
	if q.Running || (q.Queue != "" && record.Queue != q.Queue) {
		// Of perhaps a million, only those with rows can run, or be in another queue than their array.
		return s.ElementRows(record.ID.Seq)
	}
	if q.Compact {
		elements := slices.Collect(s.ElementRows(record.ID.Seq))
		if pending := record.Array.Pending; len(pending) > 0 {
			elements = append(elements, record.Element(pending[0].First))
		}
		return slices.Values(elements)
	}
	return s.Elements(record)
}

// alike returns the indexes of an array's elements that have no row, if the job is one of those.
func alike(s *snapshot.State, job *pbs.Job) string {
	record := s.Row(job.ID.Array())
	if job.ID.IsElement() && record != nil && record.Array.Pending.Contains(job.ID.Index) {
		return record.Array.Pending.String()
	}
	return ""
}

func ownedByOneOf(job *pbs.Job, users []string) bool {
	return slices.ContainsFunc(users, func(user string) bool {
		return strings.HasPrefix(user, job.Owner) && config.Admits([]string{user}, job.Owner, job.SubmitHost)
	})
}
