package gateway

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func TestCountsFollowJobsAndElements(t *testing.T) {
	r := newRig(t)
	r.addQueue("brief", "queue_type=Execution keep_completed=0")
	ended, moved, array := r.submit(""), r.submit("Hold_Types=u"), r.submit("job_array_request=1-5%2")
	gone := r.submit("queue=brief job_array_request=1-2 Hold_Types=u")
	equal(t, "qdel", 0, r.act(r.owner, api.Delete, api.Action{Jobs: []string{gone}}))
	r.report(ended, succeeded)
	equal(t, "qmove", 0, r.act(r.owner, api.Move, api.Action{Jobs: []string{moved}, Queue: "brief"}))
	equal(t, "qdel -t", 0, r.act(r.owner, api.Delete, api.Action{Jobs: []string{array}, Range: "5"}))
	equal(t, "the counts", map[string]map[pbs.State]int{
		"batch": {pbs.Completed: 2, pbs.Queued: 2, pbs.Held: 2}, "brief": {pbs.Held: 1},
	}, r.JobCounts())
}

func TestUnlikeJobsLeaveARoutingQueueOldestFirst(t *testing.T) {
	r := narrowRig(t)
	var ids []string
	for _, walltime := range []string{"1", "2", "3", "2", "1", "3"} {
		ids = append(ids, r.submit("queue=feed Resource_List.walltime="+walltime))
	}
	equal(t, "qalter", 0,
		r.act(r.owner, api.Alter, api.Action{Jobs: ids[2:3], Settings: settings("Resource_List.walltime=1")}))
	for _, id := range ids {
		equal(t, "the queue of "+id, "narrow", r.job(id).Queue)
		r.report(id, succeeded)
	}
}
