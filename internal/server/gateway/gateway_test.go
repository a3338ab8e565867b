package gateway

import (
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

var succeeded = backends.Status{Phase: backends.Ended, Started: time.Unix(1, 0)}

// narrowRig has the routing queue "feed", whose one destination holds one job.
func narrowRig(t *testing.T) *rig {
	r := newRig(t)
	r.addQueue("narrow", "queue_type=Execution max_queuable=1")
	r.addQueue("feed", "queue_type=Route route_destinations=narrow")
	return r
}

func TestJobsLeaveARoutingQueueOldestFirst(t *testing.T) {
	r := narrowRig(t)
	var ids []string
	for range 12 {
		ids = append(ids, r.submit("queue=feed"))
	}
	for _, id := range ids {
		equal(t, "the queue of "+id, "narrow", r.job(id).Queue)
		r.report(id, succeeded)
	}
}

func TestPlaceFreedInARoutingQueueIsFilled(t *testing.T) {
	r := narrowRig(t)
	r.configure(api.Set, api.Queue, "feed", "max_queuable=1")
	r.addQueue("outer", "queue_type=Route route_destinations=feed started=False")
	oldest, running := r.submit("queue=outer"), r.submit("queue=feed")
	r.submit("queue=feed")
	r.configure(api.Set, api.Queue, "outer", "started=True")
	r.report(running, succeeded)
	equal(t, "the oldest job's queue", "feed", r.job(oldest).Queue)
}

func TestPlaceFreedByAMoveIsFilled(t *testing.T) {
	r := narrowRig(t)
	first, second := r.submit("queue=feed Hold_Types=u"), r.submit("queue=feed")
	equal(t, "qmove", 0, r.act(r.owner, api.Move, api.Action{Jobs: []string{first}, Queue: "batch"}))
	equal(t, "the second job's queue", "narrow", r.job(second).Queue)
}

func TestJobThatFitsPassesAnArrayThatDoesNot(t *testing.T) {
	r := narrowRig(t)
	first, array, last := r.submit("queue=feed"), r.submit("queue=feed job_array_request=1-2"), r.submit("queue=feed")
	r.report(first, succeeded)
	equal(t, "the queues", []string{"feed", "narrow"}, []string{r.job(array).Queue, r.job(last).Queue})
}

func TestRepeatedKeyFindsAJobThatHasLeftQstat(t *testing.T) {
	r := newRig(t)
	r.configure(api.Set, api.Server, "", "keep_completed=0")
	submission := &api.Submission{Key: "k", Script: "true"}
	first, err := r.Submit(r.owner, submission)
	must(t, err)
	r.report(first.ID, succeeded)
	again, err := r.Submit(r.owner, submission)
	must(t, err)
	equal(t, "the reply", first, again)
	equal(t, "the job in qstat", nil, r.job(first.ID))
}

func TestElementIsNotRerunIfItsArraysQueueIsGone(t *testing.T) {
	r := newRig(t)
	r.addQueue("old", "queue_type=Execution")
	r.submit("queue=old job_array_request=1 Hold_Types=u")
	element := []string{"0[1]"}
	equal(t, "qmove", 0, r.act(r.owner, api.Move, api.Action{Jobs: element, Queue: "batch"}))
	equal(t, "qrls", 0, r.act(r.owner, api.Release, api.Action{Jobs: element}))
	r.report(element[0], succeeded)
	r.configure(api.Remove, api.Queue, "old", "")
	equal(t, "qrerun", pbs.UnknownQueue, r.act(r.owner, api.Rerun, api.Action{Jobs: element}))
}

func TestOnlyFailedStartsInARowHoldAJob(t *testing.T) {
	r := newRig(t)
	id, failed, interrupted := r.submit(""), backends.Status{Phase: backends.Failed}, succeeded
	interrupted.Interrupted = true
	for _, status := range []backends.Status{failed, failed, interrupted, failed, failed} {
		r.report(id, status)
		equal(t, "the state", pbs.Queued, r.job(id).State())
	}
	r.report(id, failed)
	equal(t, "the state", pbs.Held, r.job(id).State())
}

func TestPurgeOfAllIsRefusedToAUser(t *testing.T) {
	r := newRig(t)
	r.submit("Hold_Types=u")
	user := r.owner
	user.owner = false
	equal(t, "qdel -p all", pbs.Unauthorized,
		r.act(user, api.Delete, api.Action{Jobs: []string{api.AllJobs}, Purge: true}))
}

func TestElementCannotPrecedeItsOwnArray(t *testing.T) {
	r := newRig(t)
	r.submit("job_array_request=1-2 depend=on:1")
	equal(t, "qalter", pbs.BadDependency,
		r.act(r.owner, api.Alter, api.Action{Jobs: []string{"0[1]"}, Settings: settings("depend=beforeok:0[]")}))
}

func TestArrayIsListedAsAsked(t *testing.T) {
	r := newRig(t)
	r.submit("job_array_request=1-2 Hold_Types=u")
	r.addQueue("other", "queue_type=Execution")
	equal(t, "qmove", 0, r.act(r.owner, api.Move, api.Action{Jobs: []string{"0[2]"}, Queue: "other"}))
	for name, tt := range map[string]struct {
		query api.JobQuery
		want  []string
	}{
		"as one entry":          {api.JobQuery{}, []string{"0[].head"}},
		"in an element's queue": {api.JobQuery{Elements: true, Queue: "other"}, []string{"0[2].head"}},
		"as its elements":       {api.JobQuery{Elements: true}, []string{"0[1].head", "0[2].head"}},
		"ahead of its elements": {api.JobQuery{Elements: true, Arrays: true}, []string{"0[].head", "0[1].head", "0[2].head"}},
	} {
		list, err := r.Jobs(t.Context(), r.owner, tt.query)
		must(t, err)
		var ids []string
		for job, err := range list.Jobs {
			must(t, err)
			ids = append(ids, job.ID)
		}
		equal(t, name, tt.want, ids)
	}
}

func TestPersonalClusterRefusesOtherUsers(t *testing.T) {
	g := &Gateway{opts: Options{OwnerUID: 1000}}
	for _, uid := range []uint32{0, 1001} {
		_, err := g.CallerByUID(uid)
		equal(t, "the refusal", pbs.Unauthorized, pbs.AsError(err).Code)
	}
}

func TestTokenDiesWithItsAttempt(t *testing.T) {
	r := newRig(t)
	id := r.submit("")
	token := r.token(r.job(id))
	caller, err := r.CallerByToken(token)
	must(t, err)
	equal(t, "a manager's rights", false, r.IsManager(caller))
	r.report(id, backends.Status{Phase: backends.Withdrawn})
	_, err = r.CallerByToken(token)
	equal(t, "the refusal", pbs.Unauthorized, pbs.AsError(err).Code)
}
