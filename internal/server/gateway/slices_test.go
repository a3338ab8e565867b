package gateway

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func stoppedRig(t *testing.T) *rig {
	r := newRig(t)
	r.configure("set server scheduling=False")
	return r
}

// countElements looks at the rows of array 0.
func (r *rig) countElements(counts func(*pbs.Job) bool) (n int) {
	for element := range r.Query.State().ElementRows(0) {
		n += countIf(counts(element))
	}
	return n
}

func isHeld(job *pbs.Job) bool { return job.Holds != "" }

func TestSliceOfAHoldIsSmallAndKeepsTheRestFromStarting(t *testing.T) {
	r := stoppedRig(t)
	array := r.submit("job_array_request=1-3000")
	a := &action{Action: &api.Action{Jobs: []string{array}, Range: "1-3000"}, caller: r.owner}
	must(t, a.check(api.Hold))
	hold := &bulk{action: a, apply: (*tx).hold, left: []*entry{{text: array}}}
	r.prepare(hold, api.Hold)
	must(t, r.offer(large, hold.advance))
	if held := r.countElements(isHeld); held == 0 || held > sliceEffort/rowEffort {
		t.Fatalf("the first slice held %d elements", held)
	}

	r.configure("set server scheduling=True")
	equal(t, "whether another job goes ahead", true, r.job(r.submit("")).IsOpen())
	for len(hold.left) > 0 {
		must(t, r.offer(large, hold.advance))
	}
	equal(t, "the held elements", 3000, r.countElements(isHeld))
	equal(t, "the elements that went to the backend", 0, r.countElements((*pbs.Job).IsOpen))
}

func TestEachActionReachesEveryElementOfALargeRange(t *testing.T) {
	t.Parallel()
	r := stoppedRig(t)
	r.configure("create queue other queue_type=Execution, enabled=True, started=True")
	array := []string{r.submit("job_array_request=1-3000")}
	isAltered := func(j *pbs.Job) bool { return j.Priority == 5 }
	for _, step := range []struct {
		verb    api.Verb
		action  api.Action
		changed func(*pbs.Job) bool
		want    int
	}{
		{api.Hold, api.Action{Range: "2-3000:2"}, isHeld, 1500},
		{api.Alter, api.Action{Range: "1-2000", Settings: settings("Priority=5")}, isAltered, 2000},
		{api.Move, api.Action{Queue: "other"}, func(j *pbs.Job) bool { return j.Queue == "other" }, 2500},
		{api.Release, api.Action{Range: "1-2000"}, isHeld, 500},
		{api.Delete, api.Action{}, func(j *pbs.Job) bool { return j.Completed != 0 }, 2500},
	} {
		step.action.Jobs = array
		equal(t, string(step.verb), 0, r.act(step.verb, step.action))
		equal(t, "the elements after "+string(step.verb), step.want, r.countElements(step.changed))
	}
	r.drain()
	equal(t, "the array's state", pbs.Completed, r.job(array[0]).State())
}

func TestElementsDoNotStoreTheirArraysArguments(t *testing.T) {
	r := stoppedRig(t)
	arguments := strings.Repeat("x", 60_000)
	array := r.submit("job_array_request=1-1000 job_arguments=" + arguments)
	equal(t, "qhold", 0, r.act(api.Hold, api.Action{Jobs: []string{array}, Range: "2-1000"}))
	info, err := os.Stat(r.path)
	must(t, err)
	if info.Size() > 20<<20 {
		t.Errorf("the database has %d bytes", info.Size())
	}
	equal(t, "an element's arguments", arguments, r.restarted().job("0[1000]").Arguments)
}

func TestDeletionOfManyJobsLetsNoneOfTheirChildrenStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ids := []string{r.submit("Hold_Types=u")}
	for range 400 {
		ids = append(ids, r.submit("depend=afterany:"+ids[0]))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.Act(ctx, r.owner, api.Delete, &api.Action{Jobs: ids})
	must(t, err)
	for _, id := range ids {
		equal(t, "the state of "+id, pbs.Completed, r.job(id).State())
		equal(t, "the tries of "+id, 0, r.job(id).Tries)
	}
}

func TestLongChainIsDroppedToItsEnd(t *testing.T) {
	t.Parallel()
	const count = 1200
	r := newRig(t)
	r.submit("Hold_Types=u")
	for parent := range count {
		r.submit(fmt.Sprint("depend=afterok:", parent))
	}
	equal(t, "qdel", 0, r.act(api.Delete, api.Action{Jobs: []string{"0"}}))
	r.drain()
	equal(t, "whether the last job is dropped", true, r.job(fmt.Sprint(count)).Dropped)
}
