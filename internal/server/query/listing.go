package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
)

// maxSearchBytes bounds the work of a search, which looks at every job.
const maxSearchBytes = 300

// ranked is a job with what it is sorted by, worked out once.
type ranked struct {
	id     pbs.ID
	text   string
	number int64
}

var rankers = map[string]func(*view, *pbs.Job) ranked{
	"id":      func(*view, *pbs.Job) ranked { return ranked{} },
	"name":    func(_ *view, j *pbs.Job) ranked { return ranked{text: strings.ToLower(j.Name)} },
	"user":    func(_ *view, j *pbs.Job) ranked { return ranked{text: j.Owner} },
	"queue":   func(_ *view, j *pbs.Job) ranked { return ranked{text: j.Queue} },
	"state":   func(_ *view, j *pbs.Job) ranked { return ranked{text: string(j.State())} },
	"cores":   func(v *view, j *pbs.Job) ranked { return ranked{number: int64(v.cores(j))} },
	"elapsed": func(v *view, j *pbs.Job) ranked { return ranked{number: v.elapsed(j)} },
}

// Listing gives one page of the unfinished jobs that the caller may see. An array is one entry.
func (r *Reader) Listing(c access.Caller, q api.ListingQuery) (*api.Listing, error) {
	rank := rankers[cmp.Or(q.Sort, "id")]
	switch {
	case rank == nil:
		return nil, pbs.Refusef(pbs.InvalidRequest, "sort must be id, name, user, queue, state, cores or elapsed")
	case q.Stage != "" && q.Stage != api.RunningStage && q.Stage != api.WaitingStage:
		return nil, pbs.Refusef(pbs.InvalidRequest, "stage must be running or waiting")
	case q.Offset < 0 || q.Limit < 0 || q.Limit > api.MaxListed:
		return nil, pbs.Refusef(pbs.InvalidRequest, "offset must be 0 or more, and limit from 0 to %d", api.MaxListed)
	case len(q.Search) > maxSearchBytes:
		return nil, pbs.Refusef(pbs.InvalidRequest, "a search may have at most %d bytes", maxSearchBytes)
	}
	s := r.State()
	v, seesAll, words := newView(r, s, c, nil), c.SeesAll(s.Config), strings.Fields(strings.ToLower(q.Search))
	out := &api.Listing{Jobs: []api.ListedJob{}}
	found := make([]ranked, 0, s.RowCount())
	for job := range s.Scan(func(kind *pbs.Job) bool { return (seesAll || c.Owns(kind)) && isListed(kind, &q) }) {
		if !hasWords(job, words) {
			continue
		}
		stage, count := api.WaitingStage, &out.Waiting
		if job.IsRunning() || (job.Array != nil && job.Array.Running > 0) {
			stage, count = api.RunningStage, &out.Running
		}
		*count++
		if q.Stage == "" || q.Stage == stage {
			entry := rank(v, job)
			entry.id = job.ID
			found = append(found, entry)
		}
	}
	slices.SortFunc(found, func(a, b ranked) int {
		return cmp.Or(strings.Compare(a.text, b.text), cmp.Compare(a.number, b.number), a.id.Compare(b.id))
	})
	if q.Descending {
		slices.Reverse(found)
	}
	out.Total = len(found)
	rest := found[min(q.Offset, len(found)):]
	for _, entry := range rest[:min(q.Limit, len(rest))] {
		out.Jobs = append(out.Jobs, v.listedJob(s.Row(entry.id)))
	}
	return out, nil
}

func isListed(job *pbs.Job, q *api.ListingQuery) bool {
	if job.Completed != 0 || (q.User != "" && job.Owner != q.User) || (q.Queue != "" && job.Queue != q.Queue) {
		return false
	}
	if q.Node == "" {
		return !job.ID.IsElement()
	}
	return job.IsOpen() && slices.ContainsFunc(job.Attempt.Slots, func(s backends.Slot) bool { return s.Host == q.Node })
}

// hasWords takes words in lower case.
func hasWords(job *pbs.Job, words []string) bool {
	if len(words) == 0 {
		return true
	}
	id := strings.ToLower(job.FullID())
	text := strings.ToLower(job.Name + " " + job.Owner + " " + job.Queue)
	for _, word := range words {
		// An id counts from its start, since all ids end in the server's name.
		if !strings.HasPrefix(id, word) && !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

func (v *view) listedJob(job *pbs.Job) api.ListedJob {
	out := api.ListedJob{
		ID: job.FullID(), Name: api.Text(job.DisplayName()), User: job.Owner, Queue: job.Queue,
		State: string(job.State()), Cores: v.cores(job), Submitted: job.Created,
		Walltime: int64(job.Walltime().Seconds()), Elapsed: v.elapsed(job), Comment: api.Text(v.comment(job)),
	}
	if job.Array != nil {
		out.Tally = &api.Tally{Total: job.Array.Tally.Total, Running: job.Array.Running, Ended: job.Array.Tally.Ended()}
	} else if own := ownObstacles(job, job.ID.String()); out.Comment == "" && !job.IsRunning() && len(own) > 0 {
		out.Comment = api.Text(own[0].reason)
	}
	return out
}

// cores returns those that the job has, or else those that it asks for.
func (v *view) cores(job *pbs.Job) (cores int) {
	for _, share := range allocated(job) {
		cores += share.Cores
	}
	if cores > 0 {
		return cores
	}
	request, _, _ := v.reader.Requests.Request(&job.Settings) // It was read when the job was admitted.
	return request.Processors()
}

func (v *view) elapsed(job *pbs.Job) int64 {
	if !job.HasStarted() {
		return 0
	}
	return int64(job.Elapsed(v.now).Seconds())
}
