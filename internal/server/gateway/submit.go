package gateway

import (
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// Submit stores a job, and returns once it is on disk.
func (g *Gateway) Submit(c access.Caller, request *api.Submission) (*api.Submitted, error) {
	users := admit.Users{ByName: g.opts.Accounts.ByName, Personal: g.opts.Personal}
	sub, err := g.siteOf(g.Query.State()).Receive(c, request, users)
	if err != nil {
		return nil, err
	}
	sub.Request = admit.Read(sub.Settings, g.dependReader(access.Caller{User: sub.Owner}, c))
	size, depends := ordinary, &sub.Request.Depends
	if len(depends.After)+len(depends.Before) > 8*fewJobs || len(sub.Request.Indexes) > 128*fewJobs {
		size = large
	}
	var job *pbs.Job
	// A repeat of a job that is on disk must not be refused with the commit that it happens to share: the job will run.
	stored := false
	err = g.offer(size, func(t *tx) (err error) {
		job = t.submitted(submitKey{sub.Owner.Name, request.Key})
		if job == nil {
			job, err = t.submit(c, sub)
		}
		stored = err == nil && job.ID.Seq < g.Query.State().NextJob
		return err
	})
	if err != nil && !stored {
		return nil, err
	}
	return &api.Submitted{ID: job.FullID(), Findings: job.Findings}, nil
}

// submitted returns the job that a repeated submission has made already, or nil.
func (t *tx) submitted(key submitKey) *pbs.Job {
	if id, repeated := t.g.index.submitted[key]; repeated {
		return t.Row(id)
	}
	return t.g.recent.byKey[key]
}

func (t *tx) submit(c access.Caller, sub *admit.Submission) (*pbs.Job, error) {
	seq := t.NextJob
	for t.Row(pbs.ID{Seq: seq, Index: pbs.Plain}) != nil || t.Row(pbs.ID{Seq: seq, Index: pbs.WholeArray}) != nil {
		seq++
	}
	job, entered, err := t.site().Admit(sub, seq, func(job *pbs.Job) error {
		w, err := t.resolve(sub.Request.Depends)
		if err != nil {
			return err
		}
		return t.addDependencies(c, job, w)
	})
	if err != nil {
		return nil, err
	}
	t.change.Payloads[seq] = &sub.Payload
	t.setNextJob(seq + 1)
	t.holdSuccessors(job)
	t.recordQueued(job, entered)
	return t.store(job), nil
}

func (t *tx) setNextJob(n int64) { t.NextJob, t.change.NextJob = n, &n }

// siteOf serves for what depends neither on the time nor on other jobs.
func (g *Gateway) siteOf(s *snapshot.State) *admit.Site {
	return &admit.Site{Here: s.Here, Config: s.Config, Backends: g.Query.Backends(), Requests: &g.requests}
}

func (t *tx) site() *admit.Site {
	site := t.g.siteOf(t.State)
	site.Load, site.Now = t.load, t.clock
	return site
}

// load is [admit.Site.Load].
func (t *tx) load(job *pbs.Job, queue, user string) int {
	n := t.g.index.unfinished[tenancy{queue, user}]
	// A job that is being moved has been counted already, if only on the server.
	if stored := t.Row(job.ID); stored == nil || (queue != "" && stored.Queue != queue) {
		n += job.Unfinished()
	}
	return n
}
