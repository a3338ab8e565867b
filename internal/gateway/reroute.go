package gateway

import (
	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/config"
	"github.com/pbsgate/pbsgate/internal/pbs"
)

// reroute tries again for a job that waits in a routing queue, and reports whether that changed the job.
func (t *tx) reroute(job *pbs.Job) bool {
	queue := t.config.Queue(job.Queue)
	if queue.Type != config.Route {
		return false
	}
	next := *job
	entered, findings, err := t.route(&next, queue, applicant{user: t.g.opts.Accounts.Remembered(job.Owner)})
	switch {
	case err != nil && unfinished(job) > 0:
		t.abort(next, backends.ExitRefused, "Not run: "+pbs.AsError(err).Hint)
	case len(entered) > 0:
		next.Findings = mergeFindings(next.Findings, findings)
		t.recordQueued(t.put(next), entered)
	default:
		t.g.index.unrouted.ReplaceOrInsert(job.ID)
		return false
	}
	return true
}

// routeProfile is equal for jobs that every queue treats alike.
type routeProfile struct {
	queue, owner, group, host                    string
	resources, tasks, extensions                 string
	size                                         int
	array, interactive, noRerun, toleratesFaults bool
}

func profileOf(job *pbs.Job) routeProfile {
	return routeProfile{
		job.Queue, job.Owner, job.Group, job.SubmitHost, askedFor(job), job.Tasks, job.Extensions,
		unfinished(job), job.ID.Index != pbs.Plain, job.Interactive, job.NoRerun, job.FaultTolerant,
	}
}

// fillRoom offers freed places to the jobs in routing queues, oldest first. Once one has stayed, its like are not
// tried: a try parses the job's resources, and thousands of jobs may wait.
func (t *tx) fillRoom() {
	t.roomFreed = false
	waiting, stayed := t.g.index.unrouted, map[routeProfile]bool{}
	waiting.Clone().Ascend(func(id pbs.ID) bool {
		job := t.row(id)
		if job == nil || job.Completed != 0 || t.config.Queue(job.Queue).Type != config.Route {
			waiting.Delete(id)
		} else if profile := profileOf(job); !stayed[profile] && !t.reroute(job) {
			stayed[profile] = true
		}
		return true
	})
}
