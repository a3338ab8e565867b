// Package servers tests what an administrator does with standby servers: trying them on one machine, and adding,
// removing, replacing and watching them.
package servers

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func startThree(t *testing.T) *testbed.Cluster {
	return testbed.StartParallel(t, testbed.Options{Servers: 3, Nodes: "n1 np=4"})
}

func statusOf(c *testbed.Cluster, through *testbed.Server) (status api.Servers) {
	c.T.Helper()
	c.Check(json.Unmarshal([]byte(c.Must(through.Env()+"pbsgate servers --json")), &status))
	return status
}

func namesOf(c *testbed.Cluster) string {
	c.T.Helper()
	var names []string
	for _, s := range statusOf(c, c.Leader()).Servers {
		names = append(names, s.Name)
	}
	return strings.Join(names, " ")
}

// awaitOneEnd waits for a job's end in a server's own accounting log.
func awaitOneEnd(c *testbed.Cluster, s *testbed.Server, id string) {
	c.T.Helper()
	end := fmt.Sprintf(";E;%s;", id)
	c.Equal("the ends of "+id+" on "+s.Name, 1, strings.Count(c.AwaitText(s.State.Accounting()+"/*", end), end))
}

// refusedWithoutLeader asks a server that has no majority, without spending a command's patience, until it says so.
func refusedWithoutLeader(c *testbed.Cluster, s *testbed.Server, route string) {
	c.T.Helper()
	// The lead is confirmed before the caller is known, so a stranger would else get 403.
	if got := askPort(c, s, route); got.status != 0 && got.status != 503 {
		c.T.Fatalf("%s: got %+v without a majority", route, got)
	}
	testbed.Eventually(c.T, s.Name+" to say that no server leads", func() bool {
		return strings.Contains(askPort(c, s, route).body, "no server leads: a majority, 2 of s1, s2, s3, must run")
	})
}
