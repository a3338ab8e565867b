package testbed

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// PID returns the process id that a file holds.
func (c *Cluster) PID(path string) int {
	c.T.Helper()
	text, err := os.ReadFile(path)
	c.Check(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		c.T.Fatalf("%s holds %q, not a process id", path, text)
	}
	return pid
}

// Kill sends a signal that ends a process, and returns when it is gone.
func (c *Cluster) Kill(pid int, signal syscall.Signal) {
	c.T.Helper()
	c.Check(syscall.Kill(pid, signal))
	c.AwaitGone(pid)
}

// KillServer ends the server with SIGKILL, and returns when it is gone.
func (c *Cluster) KillServer() {
	c.T.Helper()
	c.Kill(c.PID(c.State.PIDFile()), syscall.SIGKILL)
}

// Restart kills the server, and returns when a new one has resumed.
func (c *Cluster) Restart() {
	c.T.Helper()
	c.KillServer()
	c.Up()
}

// AwaitGone waits for the end of a process.
func (c *Cluster) AwaitGone(pid int) {
	c.T.Helper()
	Eventually(c.T, fmt.Sprint("the end of process ", pid), func() bool { return dead(pid) })
}

// dead also counts a zombie without other threads: the first process of a container may never reap it.
func dead(pid int) bool {
	state := ProcessStatus(pid, "State")
	return state == "" || state[0] == 'Z' && ProcessStatus(pid, "Threads") == "1"
}

// ProcessStatus returns a field of /proc/PID/status, or nothing if the process is gone.
func ProcessStatus(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// JoinSubmitHost runs a submit host's daemon beside the server until the test ends. It returns that host's state
// folder, and the address of the server's TLS port.
func (c *Cluster) JoinSubmitHost() (state home.Dir, address string) {
	c.T.Helper()
	c.Qmgr("set server listen = 127.0.0.1:0")
	invitation := c.Manage("pbsgate hosts invite login --submit-only")
	state = c.State + "-login"
	there := "export " + home.Variable + "=" + shellword.Join(string(state)) + "; "
	c.Manage(there + "pbsgate join " + invitation)
	daemon := c.Command(c.T.Context(), c.Manager, there+"exec pbsgate node")
	c.Check(daemon.Start())
	c.T.Cleanup(func() { _ = daemon.Wait() })
	c.Until(there + "qstat")
	address, _, _ = strings.Cut(invitation, ",")
	return state, address
}
