package web

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func fetch[Reply any](c *testbed.Cluster, address string) (reply Reply) {
	c.T.Helper()
	got := ask(c, address, "")
	c.Equal("the status of "+got.body, http.StatusOK, got.status)
	c.Check(json.Unmarshal([]byte(got.body), &reply))
	return reply
}

func TestServerSearchesSortsAndPages(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "create queue side queue_type = Execution, enabled = True"})
	c.AwaitExit(c.Submit("true", "-N", "ended"), "0")
	running := c.Submit(testbed.WaitsForGo, "-N", "Delta", "-l", "nodes=n1:ppn=3")
	c.Submit("true", "-N", "alpha-two", "-q", "side", "-l", "nodes=1:ppn=2")
	c.Submit("true", "-N", "charlie", "-l", "nodes=2:ppn=4", "-W", "depend=afterok:"+running)
	array := c.Submit(`[ $PBS_ARRAYID -gt 2 ] || exit $((PBS_ARRAYID - 1)); `+testbed.WaitsForGo,
		"-N", "Alpha-one", "-l", "nodes=n2:ppn=4", "-t", "1-9")
	c.Await("R", running, "4[3]")
	c.Must("qhold '4[5]' '4[7]'; qdel '4[9]'")
	w := c.StartWeb(c.User, serve)

	for query, want := range map[string]string{
		"":                           "1 2 3 4[]",
		"descending=true":            "4[] 3 2 1",
		"sort=name":                  "4[] 2 3 1",
		"sort=cores&descending=true": "3 4[] 1 2",
		"sort=state":                 "3 2 1 4[]",
		"sort=queue":                 "1 3 4[] 2",
		"sort=name&offset=1&limit=2": "2 3",
		"offset=9":                   "",
		"search=ALPHA":               "2 4[]",
		"search=side+alpha":          "2",
		"search=3.head":              "3",
		"search=head":                "",
		"stage=running":              "1 4[]",
		"stage=waiting&queue=batch":  "3",
		"node=n2":                    "4[3]",
		"user=nobody-else":           "",
	} {
		var ids []string
		for _, job := range fetch[api.Listing](c, w.Path("v1/listing?"+query)).Jobs {
			ids = append(ids, strings.TrimSuffix(job.ID, ".head"))
		}
		c.Equal("the jobs for "+query, want, strings.Join(ids, " "))
	}
	c.Equal("the counts", api.Listing{Running: 1, Waiting: 1, Total: 1, Jobs: []api.ListedJob{}},
		fetch[api.Listing](c, w.Path("v1/listing?search=alpha&stage=running&limit=0")))
	for _, query := range []string{"sort=colour", "stage=past", "limit=501", "offset=-1", "limit=x", "name=x"} {
		c.Equal("the status for "+query, http.StatusBadRequest, ask(c, w.Path("v1/listing?"+query), "").status)
	}

	c.Equal("the array's elements",
		&api.Elements{Succeeded: "1", Failed: "2", Running: "3", Queued: "4-8:2", Held: "5,7", Removed: "9"},
		fetch[api.Details](c, w.Path(jobRoute(array, "details"))).Elements)
	c.Equal("what waits for the running job", []api.Link{{ID: "3.head", Type: "afterok"}},
		fetch[api.Details](c, w.Path(jobRoute(running, "details"))).Before)
	native := fetch[api.Overview](c, w.Path("v1/overview")).Backends[0]
	c.Equal("the cores in use", []int64{3, 4}, []int64{native.Nodes[0].UsedCores, native.Nodes[1].UsedCores})
	counted := 0
	for _, use := range native.Running {
		counted += use.Cores
	}
	c.Equal("the cores of running jobs", 7, counted)
}
