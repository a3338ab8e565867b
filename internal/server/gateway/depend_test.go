package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func (r *rig) depends(id string) string { return r.job(id).Depends.Format(pbs.ID.String) }

func TestMoabsDependenciesAreHonoured(t *testing.T) {
	r := stoppedRig(t)
	r.submit("Job_Name=prepare")
	r.submit("Job_Name=twin")
	r.submit("Job_Name=twin")
	r.submit("Job_Name=sweep job_array_request=1-2")
	for assignments, want := range map[string]string{
		"Resource_List.depend=afterok:0.head":             "afterok:0",
		"Resource_List.depend=0:1":                        "afterany:0:1",
		"Resource_List.depend=afterok:prepare":            "afterok:0",
		"Resource_List.depend=afterok:jobname.twin":       "afterok:1:2",
		"Resource_List.depend=afterok:sweep":              "afterokarray:3[]",
		"x=depend:afterok:0":                              "afterok:0",
		"x=DEPEND=afternotok:Moab.1":                      "afternotok:1",
		"depend=afterok:0 Resource_List.depend=afterok:1": "afterok:0:1",
	} {
		id := r.submit(assignments)
		equal(t, assignments, want, r.depends(id))
		equal(t, "the state with "+assignments, pbs.Held, r.job(id).State())
	}
	id := r.submit("")
	alter := api.Action{Jobs: []string{id}, Settings: settings("Resource_List.depend=afterok:prepare")}
	equal(t, "qalter", 0, r.act(r.owner, api.Alter, alter))
	equal(t, "the altered job's dependency", "afterok:0", r.depends(id))
}

func TestDependencyThatCannotBeHonouredIsRefused(t *testing.T) {
	r := stoppedRig(t)
	r.submit("Job_Name=prepare")
	for _, assignments := range []string{
		"Resource_List.depend=afterok:nobody", "Resource_List.depend=afterok:99", "Resource_List.depend=afterok:",
		"Resource_List.depend=", "Resource_List.depend=syncwith:0", "x=depend:afterok:0.elsewhere",
		"depend=afterok:prepare", "depend=afterok:0.head@elsewhere",
	} {
		if _, err := r.Submit(r.owner, &api.Submission{Script: "true", Settings: settings(assignments)}); err == nil {
			t.Errorf("%s is admitted", assignments)
		}
	}
}

func TestIDForAnotherServerIsUnknown(t *testing.T) {
	r := stoppedRig(t)
	id := r.submit("")
	equal(t, "qdel", pbs.UnknownJob, r.act(r.owner, api.Delete, api.Action{Jobs: []string{id + "@elsewhere"}}))
	equal(t, "qdel", 0, r.act(r.owner, api.Delete, api.Action{Jobs: []string{id + "@head:15001"}}))
}

func TestFanInWaitsForItsLastParentAcrossARestart(t *testing.T) {
	const count = 40
	r := newRig(t)
	var parents []string
	for range count {
		parents = append(parents, r.submit(""))
	}
	child := r.submit("depend=afterok:" + strings.Join(parents, ":"))
	for i := count - 1; i > 0; i-- {
		r.report(parents[i], succeeded)
		if i == count/2 {
			r = r.restarted()
		}
	}
	equal(t, "what is left", "afterok:0", r.depends(child))
	r.report(parents[0], succeeded)
	equal(t, "whether the backend has the child", true, r.job(child).IsOpen())
}

func TestLongChainIsDroppedToItsEnd(t *testing.T) {
	t.Parallel()
	const count = 1200
	r := newRig(t)
	r.submit("Hold_Types=u")
	for parent := range count {
		r.submit(fmt.Sprint("depend=afterok:", parent))
	}
	equal(t, "qdel", 0, r.act(r.owner, api.Delete, api.Action{Jobs: []string{"0"}}))
	r.drain()
	equal(t, "whether the last job is dropped", true, r.job(fmt.Sprint(count)).Dropped)
}
