package gateway

import "github.com/pbsgate/pbsgate/internal/model/pbs"

// keyLifetime, in seconds, is well beyond the time for which a client repeats a submission.
const keyLifetime = 300

// recentJobs keeps the submission keys of jobs that left qstat soon after they came, as with keep_completed = 0.
// Without them, a repeated submission would run the job again.
type recentJobs struct {
	byKey map[submitKey]*pbs.Job
	// oldestFirst is in the order of leaving.
	oldestFirst []*pbs.Job
}

func (r *recentJobs) add(job *pbs.Job, now int64) {
	for ; len(r.oldestFirst) > 0 && r.oldestFirst[0].Completed+keyLifetime <= now; r.oldestFirst = r.oldestFirst[1:] {
		delete(r.byKey, keyOf(r.oldestFirst[0]))
		r.oldestFirst[0] = nil
	}
	if job.SubmitKey != "" && job.Created+keyLifetime > now {
		r.byKey[keyOf(job)], r.oldestFirst = job, append(r.oldestFirst, job)
	}
}

func keyOf(job *pbs.Job) submitKey { return submitKey{job.Owner, job.SubmitKey} }
