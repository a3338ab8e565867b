package importer

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestReadUsage(t *testing.T) {
	const now = 1_700_000_000
	ended := func(id, end int, hosts string) string {
		return fmt.Sprintf("11/14/2023 00:00:00;E;%d.head;user=ann group=lab account=x start=%d end=%d %s\n", id, end-60, end,
			hosts)
	}
	const asked = " queue=q Resource_List.nodes=1:ppn=4:gpus=2 Resource_List.pmem=1kb x=QOS:fast Resource_List.qos=slow"
	log := ended(1, now, "exec_host=n1/0-3"+asked) + ended(2, now/2, "exec_host=n1/0") +
		ended(3, now+86400, "exec_host=n1/0") + ended(4, now, "")
	files{"nodes": "n1", "20231114": log, "copy": log}.enter(t)
	got, err := ReadUsage(t.Context(), []string{"."}, time.Unix(now, 0))
	testbed.Check(t, err)
	equal(t, "usage", &Usage{
		Runs: []api.PastRun{{
			User: "ann", Group: "lab", Account: "x", Queue: "q", QOS: "fast", Cores: 4, GPUs: 2, Memory: 4096,
			Start: now - 60, End: now,
		}},
		TooOld: 1,
		Findings: []string{
			"20231114:3: end record: ignored: the job ends in the future; check this host's clock",
			"20231114:4: end record: ignored: it does not say how many cores the job had",
		},
	}, got)

	_, err = ReadUsage(t.Context(), []string{"nodes"}, time.Unix(now, 0))
	equal(t, "refusal",
		"nodes: accounting log: refused: it holds no accounting record\nthere is no finished job to count in nodes",
		fmt.Sprint(err))
}

func TestBatchesFitAndReplaceEveryEarlierOne(t *testing.T) {
	const twoRuns = 2 * len(`{"user":"a","cores":1,"start":1,"end":2},`)
	run := []api.PastRun{{User: "a", Cores: 1, Start: 1, End: 2}}
	want := make([]api.PastUse, batchCount)
	for i := range want {
		want[i].Source = fmt.Sprint("old/", i+1)
	}
	want[0].Runs, want[1].Runs = slices.Repeat(run, 2), run
	got, err := (&Usage{Runs: slices.Repeat(run, 3)}).batches("old", twoRuns)
	testbed.Check(t, err)
	equal(t, "batches", want, got)

	_, err = (&Usage{Runs: slices.Repeat(run, 2*batchCount+1)}).batches("old", twoRuns)
	equal(t, "refusal", "65 jobs are too many for one source; load a part of the logs under each --source",
		fmt.Sprint(err))
}
