package gateway

import (
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// receive does the steps of admission that may take long, and says how large the rest is.
func (g *Gateway) receive(c access.Caller, request *api.Submission) (*admit.Submission, inputSize, error) {
	users := admit.Users{ByName: g.opts.Accounts.ByName, Personal: g.opts.Personal}
	sub, err := g.siteOf(g.Query.State()).Receive(c, request, users)
	if err != nil {
		return nil, ordinary, err
	}
	sub.Request = admit.Read(sub.Settings, g.dependReader(access.Caller{User: sub.Owner}, c))
	size, depends := ordinary, &sub.Request.Depends
	if len(depends.After)+len(depends.Before) > 8*fewJobs || len(sub.Request.Indexes) > 128*fewJobs {
		size = large
	}
	return sub, size, nil
}

// Submit stores a job, and returns once it is on disk.
func (g *Gateway) Submit(c access.Caller, request *api.Submission) (*api.Submitted, error) {
	sub, size, err := g.receive(c, request)
	if err != nil {
		return nil, err
	}
	var reply *api.Submitted
	// A repeat of a job that is on disk must not be refused with the commit that it happens to share: the job will run.
	stored := false
	key := submissionKey(sub.Owner.Name, request.Key)
	err = g.offer(size, func(t *tx) (err error) {
		if receipt, hasLeft := t.receipt(key); hasLeft {
			reply, stored = &api.Submitted{ID: receipt.Job, Findings: receipt.Findings}, true
			return nil
		}
		job := t.g.index.submitted.find(t.State, submitKey{sub.Owner.Name, request.Key})
		if job == nil {
			job, err = t.submit(c, sub, t.freeNumber(request.SkipZero))
		}
		if err == nil {
			reply = &api.Submitted{ID: job.FullID(), Findings: job.Findings}
			stored = job.ID.Seq < g.Query.State().NextJob
		}
		return err
	})
	if err != nil && !stored {
		return nil, err
	}
	return reply, nil
}

// Reserve checks a submission whose script is yet to come, and returns the job that it would be. Only its number is
// stored, so that no other job gets it, also after a crash. Until [Gateway.Unreserve] it counts against the limits on
// queued jobs, since a client that has been given the id may never hear of a later refusal.
func (g *Gateway) Reserve(c access.Caller, request *api.Submission) (job *pbs.Job, err error) {
	rehearsal := *request
	rehearsal.Script = "\n"
	sub, size, err := g.receive(c, &rehearsal)
	if err != nil {
		return nil, err
	}
	err = g.offer(size, func(t *tx) (err error) {
		job, _, err = t.admit(c, sub, t.freeNumber(request.SkipZero))
		if err == nil {
			t.setNextJob(job.ID.Seq + 1)
			g.reserved.add(job)
		}
		return err
	})
	if err != nil {
		g.Unreserve(job)
	}
	return job, err
}

// Unreserve gives back the room of a job that [Gateway.Reserve] returned, whether or not it has been stored since.
func (g *Gateway) Unreserve(job *pbs.Job) { g.reserved.remove(job) }

// SubmitReserved stores a job under the number that [Gateway.Reserve] gave it, in the place of its draft.
func (g *Gateway) SubmitReserved(c access.Caller, request *api.Submission, seq int64) error {
	sub, size, err := g.receive(c, request)
	if err != nil {
		return err
	}
	return g.offer(size, func(t *tx) error {
		if t.isTaken(seq) {
			return pbs.Refusef(pbs.Unavailable, "next_job_number was set back, and another job has taken the number %d", seq)
		}
		if _, err := t.submit(c, sub, seq); err != nil {
			return err
		}
		t.change.EndedDrafts = append(t.change.EndedDrafts, seq)
		return nil
	})
}

func (t *tx) isTaken(seq int64) bool {
	return t.Row(pbs.ID{Seq: seq, Index: pbs.Plain}) != nil || t.Row(pbs.ID{Seq: seq, Index: pbs.WholeArray}) != nil
}

func (t *tx) freeNumber(skipZero bool) int64 {
	seq := t.NextJob
	for t.isTaken(seq) || skipZero && seq == 0 {
		seq++
	}
	return seq
}

func (t *tx) admit(c access.Caller, sub *admit.Submission, seq int64) (job *pbs.Job, entered []string, err error) {
	return t.site().Admit(sub, seq, func(job *pbs.Job) error {
		w, err := t.resolve(sub.Request.Depends)
		if err != nil {
			return err
		}
		return t.addDependencies(c, job, w)
	})
}

func (t *tx) submit(c access.Caller, sub *admit.Submission, seq int64) (*pbs.Job, error) {
	job, entered, err := t.admit(c, sub, seq)
	if err != nil {
		return nil, err
	}
	t.change.Payloads[seq] = &sub.Payload
	t.setNextJob(max(t.NextJob, seq+1))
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
	for _, other := range t.g.reserved.of(tenancy{queue, user}) {
		if other.ID.Seq != job.ID.Seq && !t.isTaken(other.ID.Seq) {
			n += other.Unfinished()
		}
	}
	return n
}
