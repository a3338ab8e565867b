package gateway

import (
	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
)

// reroute tries again for a job that waits in a routing queue, and reports whether that changed the job.
func (t *tx) reroute(job *pbs.Job) bool {
	queue := t.Config.Queue(job.Queue)
	if queue.Type != config.Route {
		return false
	}
	next := *job
	entered, findings, err := t.site().Route(&next, queue, admit.Applicant{User: t.g.opts.Accounts.Remembered(job.Owner)})
	switch {
	case err != nil && job.Unfinished() > 0:
		t.abort(next, backends.ExitRefused, "Not run: "+pbs.AsError(err).Hint)
	case len(entered) > 0:
		next.Findings = admit.MergeFindings(next.Findings, findings)
		t.recordQueued(t.put(next), entered)
	default:
		t.g.index.addUnrouted(job)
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
		job.Queue, job.Owner, job.Group, job.SubmitHost, admit.AskedFor(job), job.Tasks, job.Extensions,
		job.Unfinished(), job.ID.Index != pbs.Plain, job.Interactive, job.NoRerun, job.FaultTolerant,
	}
}

func (x *index) addUnrouted(job *pbs.Job) {
	profile := profileOf(job)
	if x.unrouted[profile] == nil {
		x.unrouted[profile] = btree.NewG(treeDegree, inIDOrder)
	}
	x.unrouted[profile].ReplaceOrInsert(job.ID)
}

// fillRoom offers freed places to the jobs in routing queues, oldest first. Once one has stayed, its like are not
// looked at, since a great many may wait.
func (t *tx) fillRoom() {
	t.roomFreed = false
	lines := t.g.index.unrouted
	if len(lines) == 0 {
		return
	}
	type head struct {
		id      pbs.ID
		profile *routeProfile
	}
	heads := btree.NewG(treeDegree, func(a, b head) bool { return inIDOrder(a.id, b.id) })
	advance := func(profile *routeProfile) {
		line := lines[*profile]
		for id, found := line.Min(); found; id, found = line.Min() {
			if t.waitsAs(id, profile) {
				heads.ReplaceOrInsert(head{id, profile})
				return
			}
			line.DeleteMin()
		}
		delete(lines, *profile)
	}
	for profile := range lines {
		advance(&profile)
	}
	for next, found := heads.DeleteMin(); found; next, found = heads.DeleteMin() {
		if !t.waitsAs(next.id, next.profile) || t.reroute(t.Row(next.id)) {
			lines[*next.profile].Delete(next.id)
			advance(next.profile)
		}
	}
}

// waitsAs reports whether a job is in a routing queue with the profile. One that has changed is settled, and so filed
// anew.
func (t *tx) waitsAs(id pbs.ID, profile *routeProfile) bool {
	job := t.Row(id)
	return job != nil && job.Completed == 0 && t.Config.Queue(job.Queue).Type == config.Route && profileOf(job) == *profile
}
