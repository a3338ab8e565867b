// Package e2e tests what the conformance cases cannot: pbsgate's own commands, crashes, damaged state and the
// borders between users. Every test runs the real binary.
package e2e

import (
	"fmt"
	"os"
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

func newSite(t *testing.T) site {
	t.Parallel()
	return site{testbed.Start(t, testbed.Options{}), t}
}

// expect requires an exit status, and each of the texts on either stream.
func (s site) expect(r testbed.Result, status int, texts ...string) {
	s.t.Helper()
	for _, text := range append(texts, "") {
		if r.Status != status || !strings.Contains(r.Stdout+r.Stderr, text) {
			s.t.Fatalf("got %v, want status %d and %q", r, status, texts)
		}
	}
}

func (s site) awaitExit(id, status string) {
	s.t.Helper()
	s.Await("C", id)
	s.Equal("the exit status of "+id, status, s.Attr(id, "exit_status"))
}

// gated returns a script that adds a line to NAME.runs, writes its process id to NAME.pid, and waits for NAME.go.
func gated(name string, status int) string {
	return fmt.Sprintf(`cd "$PBS_O_WORKDIR"; echo run >>%[1]s.runs; echo before; echo $$ >%[1]s.new; mv %[1]s.new %[1]s.pid
until [ -e %[1]s.go ]; do sleep 0.05; done; echo after; exit %[2]d`, name, status)
}

// startGated returns the job's id once its script waits. Its output goes to NAME.out.
func (s site) startGated(name string, status int, options ...string) string {
	s.t.Helper()
	id := s.Submit(gated(name, status), append(options, "-o", name+".out")...)
	s.AwaitFile(name + ".pid")
	s.Await("R", id)
	return id
}

func (s site) pidIn(path string) int {
	s.t.Helper()
	text, err := os.ReadFile(path)
	s.Check(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		s.t.Fatalf("%s holds %q, not a process id", path, text)
	}
	return pid
}

// statusOf returns a field of /proc/PID/status, or nothing if the process is gone.
func statusOf(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// awaitGone also takes a zombie, which the first process of a container may never reap.
func (s site) awaitGone(pid int) {
	s.t.Helper()
	testbed.Eventually(s.t, fmt.Sprint("the end of process ", pid), func() bool {
		state := statusOf(pid, "State")
		return state == "" || (state[0] == 'Z' && statusOf(pid, "Threads") == "1")
	})
}

func (s site) crash(pid int) {
	s.t.Helper()
	s.Check(syscall.Kill(pid, syscall.SIGKILL))
	s.awaitGone(pid)
}

// personal returns a function that runs snippets as the user, with a state folder of their own under the given name.
func (s site) personal(name string) func(snippet string) testbed.Result {
	run := func(snippet string) testbed.Result {
		s.t.Helper()
		return s.Run("export PBSGATE_HOME=" + testbed.Quote(s.Path(name)) + "\n" + snippet)
	}
	s.t.Cleanup(func() { s.expect(run("pbsgate down"), 0) })
	return run
}
