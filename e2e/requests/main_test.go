// Package requests tests through the real binary that what a job asks for is honoured or refused, and the command
// lines of PBS Pro's and Moab's drivers.
package requests

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestWordsOnNative(t *testing.T) {
	checkWords(testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4 fast\nn2 np=4 gpus=2 bigmem\n"}))
}

func TestWordsOnSlurm(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	checkWords(c)
	c.Refused(c.Run("echo true | qsub -l partition=short"), "the queue decides the partition")

	c.Restart()
	c.Equal("the nodes right after a start", []string{"n1", "n2"}, column(c.Must("qnodes -l all"), 0, 0))

	c.Slurm.StopREST()
	c.Restart()
	id := c.Submit("true", "-l", "feature=!fast")
	c.Slurm.StartREST()
	c.AwaitExit(id, "0")
	c.Equal("the host of a job that came while Slurm was away", "n2/0", c.Attr(id, "exec_host"))
}

func checkWords(c *testbed.Cluster) {
	checkHosts(c)
	checkRefusals(c)
	checkOrder(c)
	checkMoabArray(c)
}

// column returns one field of each row of a table, counted from 0.
func column(table string, headerLines, field int) []string {
	var values []string
	for _, row := range strings.Split(strings.TrimSpace(table), "\n")[headerLines:] {
		values = append(values, strings.Fields(row)[field])
	}
	return values
}
