package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/internal/tools/simulate"
)

func TestSimulateReplaysTheLogThatAClusterWrote(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Must("qdel " + c.Submit("true", "-h"))
	c.Submit("true", "-l", "nodes=2:ppn=4,walltime=1:00")
	c.Submit("true", "-t", "1-3", "-l", "walltime=1:00")
	const log = ` "$PBSGATE_HOME"/server_priv/accounting`
	testbed.Eventually(t, "four end records",
		func() bool { return strings.Count(c.RunManager("cat"+log+"/*").Stdout, ";E;") == 4 })

	var report simulate.Report
	c.Check(json.Unmarshal([]byte(c.Manage("pbsgate simulate --format json"+log)), &report))
	c.Equal("jobs, those replayed, nodes, cores and bad lines", []int{4, 4, 2, 8, 0},
		[]int{report.Jobs, report.Policy.Waits.Jobs, report.Cluster.Nodes, report.Cluster.Cores, report.Unread.Count})
	c.Equal("notes", []simulate.Note{{What: "jobs deleted before they ran, left out", Count: 1}}, report.Notes)

	c.Expect(c.RunManager(`qmgr -c 'print server' >dump && pbsgate simulate --qmgr dump --nodes 1 --cores 4`+log), 0,
		"1 nodes with 4 cores in all, from --nodes and --cores", "can never fit, and are in no figure above: 1", c.User.Name,
		"recorded")
	c.Expect(c.Run("pbsgate simulate"), 2, "give either a trace")
}
