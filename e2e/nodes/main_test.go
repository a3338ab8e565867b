// Package nodes tests what happens on a compute node: silence, the site's scripts, cgroups and upgrades.
package nodes

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// startGated starts a job that prints its node, holds the lock NAME.NODE, and exits 3 once there is a NAME.go.
func startGated(c *testbed.Cluster, name string, options ...string) string {
	c.T.Helper()
	script := fmt.Sprintf(`cd "$PBS_O_WORKDIR"; node=$(head -n 1 "$PBS_NODEFILE"); echo $node
exec 9>%[1]s.$node; flock 9; cat /proc/self/cgroup >%[1]s.cgroup; touch %[1]s.started
until [ -e %[1]s.go ]; do sleep 0.1; done; exit 3`, name)
	id := c.Submit(script, append(options, "-j", "oe", "-o", name+".out")...)
	c.AwaitFile(name + ".started")
	c.Await("R", id)
	return id
}

// daemon returns the process id of n1's.
func daemon(c *testbed.Cluster) int {
	c.T.Helper()
	return c.PID(c.State.NodePIDFile("n1"))
}

// stopDaemon stops that of n1, and leaves its jobs running.
func stopDaemon(c *testbed.Cluster) {
	c.T.Helper()
	c.Kill(daemon(c), syscall.SIGTERM)
}

func nodeLog(c *testbed.Cluster) string {
	return c.Manage("cat " + shellword.Join(c.State.NodeLog("n1")))
}

// install puts a file in mom_priv, and returns its path.
func install(c *testbed.Cluster, name, mode, text string) string {
	c.T.Helper()
	path := filepath.Join(string(c.State), "mom_priv", name)
	c.Manage(fmt.Sprintf("mkdir -p -m 755 %s && printf %%s %s >%s && chmod %s %[3]s",
		shellword.Quote(filepath.Dir(path)), shellword.Quote(text), shellword.Quote(path), mode))
	return path
}

// configure restarts n1 with the given mom_priv/config.
func configure(c *testbed.Cluster, text string) {
	c.T.Helper()
	install(c, "config", "644", text)
	stopDaemon(c)
	c.Up()
}

func TestDaemonIsUpgradedUnderARunningJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=4"})
	program := filepath.Join(string(c.State), "release", "pbsgate")
	release := fmt.Sprintf("mkdir -p -m 755 %s && install -m 755 %s %s.new && mv %[3]s.new %[3]s", filepath.Dir(program),
		filepath.Join(testbed.Bin(), "pbsgate"), program)
	stopDaemon(c)
	c.Manage(release + " && " + program + " up")
	before := startGated(c, "before")

	c.Manage(release)
	c.Equal("the running daemon's program", program+" (deleted)",
		c.Manage(fmt.Sprintf("readlink /proc/%d/exe", daemon(c))))
	between := startGated(c, "between")
	stopDaemon(c)
	c.Manage(program + " up")
	c.Equal("the new daemon's program", program, c.Manage(fmt.Sprintf("readlink /proc/%d/exe", daemon(c))))

	c.Must("touch before.go; qdel " + between)
	c.AwaitExit(before, "3")
	c.AwaitExit(between, "271")
	c.Equal("the starts and the output", "1 n1\n", c.Attr(before, "start_count")+" "+c.Read("before.out"))
}
