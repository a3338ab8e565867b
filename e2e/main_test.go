// Package e2e tests what the conformance cases cannot: pbsgate's own commands, crashes, damaged state and the
// borders between users. Every test runs the real binary.
package e2e

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// startGated returns the job's id once its script waits. Its output goes to NAME.out.
func startGated(c *testbed.Cluster, name string, status int, options ...string) string {
	c.T.Helper()
	id := c.Submit(testbed.Gated(name, status), append(options, "-o", name+".out")...)
	c.AwaitFile(name + ".pid")
	c.Await("R", id)
	return id
}

// personal returns a function that runs snippets as the user, with a state folder of their own under the given name.
func personal(c *testbed.Cluster, name string) func(snippet string) testbed.Result {
	run := func(snippet string) testbed.Result {
		c.T.Helper()
		return c.Run("export PBSGATE_HOME=" + shellword.Join(c.Path(name)) + "\n" + snippet)
	}
	c.T.Cleanup(func() { c.Expect(run("pbsgate down"), 0) })
	return run
}
