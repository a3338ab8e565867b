// Package nodes tests what happens on a compute node: silence, the site's scripts, cgroups and upgrades.
package nodes

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site is a cluster with the checks that these tests share.
type site struct {
	*testbed.Cluster
	t *testing.T
}

func newSite(t *testing.T, o testbed.Options) site {
	t.Parallel()
	return site{testbed.Start(t, o), t}
}

func (s site) manage(snippet string) string {
	s.t.Helper()
	r := s.RunManager(snippet)
	if r.Status != 0 {
		s.t.Fatalf("%s: %v", snippet, r)
	}
	return r.Stdout
}

// until waits for a snippet of the user's to succeed.
func (s site) until(snippet string) {
	s.t.Helper()
	testbed.Eventually(s.t, snippet, func() bool { return s.Run(snippet).Status == 0 })
}

func (s site) awaitExit(id, status string) {
	s.t.Helper()
	s.Await("C", id)
	s.Equal("the exit status of "+id, status, s.Attr(id, "exit_status"))
}

// startGated starts a job that prints its node, holds the lock NAME.NODE, and exits 3 once there is a NAME.go.
func (s site) startGated(name string, options ...string) string {
	s.t.Helper()
	script := fmt.Sprintf(`cd "$PBS_O_WORKDIR"; node=$(head -n 1 "$PBS_NODEFILE"); echo $node
exec 9>%[1]s.$node; flock 9; cat /proc/self/cgroup >%[1]s.cgroup; touch %[1]s.started
until [ -e %[1]s.go ]; do sleep 0.1; done; exit 3`, name)
	id := s.Submit(script, append(options, "-j", "oe", "-o", name+".out")...)
	s.AwaitFile(name + ".started")
	s.Await("R", id)
	return id
}

// daemon returns the process id of n1's.
func (s site) daemon() int {
	s.t.Helper()
	text, err := os.ReadFile(s.State.NodePIDFile("n1"))
	s.Check(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	s.Check(err)
	return pid
}

// stopDaemon stops that of n1, and leaves its jobs running.
func (s site) stopDaemon() {
	s.t.Helper()
	pid := s.daemon()
	s.Check(syscall.Kill(pid, syscall.SIGTERM))
	testbed.Eventually(s.t, "the daemon to stop", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		return err != nil || strings.Contains(string(status), "State:\tZ") && strings.Contains(string(status), "Threads:\t1\n")
	})
}

func (s site) nodeLog() string {
	return s.manage("cat " + testbed.Quote(s.State.NodeLog("n1")))
}

// install puts a file in mom_priv, and returns its path.
func (s site) install(name, mode, text string) string {
	s.t.Helper()
	path := filepath.Join(string(s.State), "mom_priv", name)
	s.manage(fmt.Sprintf("mkdir -p -m 755 %s && printf %%s %s >%s && chmod %s %[3]s", testbed.Quote(filepath.Dir(path)), testbed.Quote(text), testbed.Quote(path), mode))
	return path
}

// configure restarts n1 with the given mom_priv/config.
func (s site) configure(text string) {
	s.t.Helper()
	s.install("config", "644", text)
	s.stopDaemon()
	s.Up()
}

func TestDaemonIsUpgradedUnderARunningJob(t *testing.T) {
	s := newSite(t, testbed.Options{Nodes: "n1 np=4"})
	program := filepath.Join(string(s.State), "release", "pbsgate")
	release := fmt.Sprintf("mkdir -p -m 755 %s && install -m 755 %s %s.new && mv %[3]s.new %[3]s", filepath.Dir(program), filepath.Join(testbed.Bin(), "pbsgate"), program)
	s.stopDaemon()
	s.manage(release + " && " + program + " up")
	before := s.startGated("before")

	s.manage(release)
	s.Equal("the running daemon's program", program+" (deleted)\n", s.manage(fmt.Sprintf("readlink /proc/%d/exe", s.daemon())))
	between := s.startGated("between")
	s.stopDaemon()
	s.manage(program + " up")
	s.Equal("the new daemon's program", program+"\n", s.manage(fmt.Sprintf("readlink /proc/%d/exe", s.daemon())))

	s.Must("touch before.go; qdel " + between)
	s.awaitExit(before, "3")
	s.awaitExit(between, "271")
	s.Equal("the starts and the output", "1 n1\n", s.Attr(before, "start_count")+" "+s.Read("before.out"))
}
