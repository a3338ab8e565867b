package siteinfo

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// IDOf returns the id of a job that the server has listed.
func IDOf(job api.Job) pbs.ID {
	id, _, _ := pbs.ParseID(job.ID)
	return id
}

// Listed answers a query. A job that the caller may not see is not there.
func (s *Site) Listed(q api.JobQuery) []api.Job {
	if s.server == nil || s.err != nil {
		return nil
	}
	list, err := s.server.Jobs(q)
	if err != nil {
		if code := pbs.AsError(err).Code; q.ID == "" || (code != pbs.UnknownJob && code != pbs.Unauthorized) {
			s.err = err
		}
		return nil
	}
	return list.Jobs
}

// Jobs is [Site.Listed] without the jobs that have finished.
func (s *Site) Jobs(q api.JobQuery) []api.Job {
	return slices.DeleteFunc(s.Listed(q), func(job api.Job) bool { return job.State == string(pbs.Completed) })
}

// Find returns the unfinished job or array that has a number, with the named attributes.
func (s *Site) Find(number int64, attributes ...string) (job api.Job, found bool) {
	for _, index := range []int64{pbs.Plain, pbs.WholeArray} {
		id := pbs.ID{Seq: number, Index: index}
		if jobs := s.Jobs(api.JobQuery{ID: id.String(), Attributes: attributes}); len(jobs) > 0 {
			return jobs[0], true
		}
	}
	return api.Job{}, false
}

// Finished returns jobs of the history in the form of listed ones. Those of other servers' logs are left out, since
// their numbers mean nothing here.
func (s *Site) Finished(q api.HistoryQuery) (jobs []api.Job) {
	historian, is := s.server.(submit.Historian)
	if !is || s.err != nil {
		return nil
	}
	history, err := historian.History(q)
	if err != nil {
		s.err = err
		return nil
	}
	for _, f := range history.Jobs {
		if f.Backend != "torque" {
			jobs = append(jobs, api.Job{
				ID: f.ID, Name: f.Name, User: f.User, Queue: f.Queue, State: string(pbs.Completed), Attributes: f.Attributes,
			})
		}
	}
	return jobs
}

// OwnJobsSince returns the caller's unfinished jobs and arrays, and the jobs and elements that have ended since then.
func (s *Site) OwnJobsSince(since time.Time, attributes ...string) []api.Job {
	if s.server == nil {
		return nil
	}
	// In this order, a job that ends meanwhile is not missed.
	unfinished := s.Jobs(api.JobQuery{Users: []string{s.Caller().Name}, Attributes: attributes})
	return append(unfinished, s.Finished(api.HistoryQuery{Mine: true, Since: since.Unix(), Attributes: attributes})...)
}

// Share is a job's slots on one host.
type Share struct {
	Host  string
	Slots int
}

// SharesOf returns the hosts of a job's attribute exec_host, with that of its script first.
func SharesOf(job api.Job) (shares []Share) {
	for part := range strings.FieldsFuncSeq(job.Attributes.Get(pbs.AttrExecHost), func(r rune) bool { return r == '+' }) {
		host, list, _ := strings.Cut(part, "/")
		cores, _ := pbs.ParseIndexSet(list) // A host that lists no cores has one slot.
		i := slices.IndexFunc(shares, func(s Share) bool { return s.Host == host })
		if i < 0 {
			i, shares = len(shares), append(shares, Share{Host: host})
		}
		shares[i].Slots += max(cores.Len(), 1)
	}
	return shares
}

// SlotsOf returns the slots of a job's shares or, if it has none, those that it asks for.
func SlotsOf(job api.Job, shares []Share) (slots int) {
	for _, s := range shares {
		slots += s.Slots
	}
	return cmp.Or(slots, int(job.Attributes.Number(pbs.AttrProcessors)), 1)
}
