package testbed

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// WaitsForGo is a script that runs until the user's work folder has the file "go".
const WaitsForGo = `cd "$PBS_O_WORKDIR"; until [ -e go ]; do sleep 0.05; done`

// Gated returns a script that adds a line to NAME.runs, prints "before", writes its process id to NAME.pid, waits for
// NAME.go, prints "after" and exits with the status.
func Gated(name string, status int) string {
	return fmt.Sprintf(`cd "$PBS_O_WORKDIR"; echo run >>%[1]s.runs; echo before; echo $$ >%[1]s.$$; mv %[1]s.$$ %[1]s.pid
until [ -e %[1]s.go ]; do sleep 0.05; done; echo after; exit %[2]d`, name, status)
}

// Submit gives script to qsub on stdin, as the user, and returns the job's id.
func (c *Cluster) Submit(script string, options ...string) string {
	c.T.Helper()
	return c.Must("printf '%s\\n' " + shellword.Join(script) + " | qsub " + shellword.Join(options...))
}

// Attr returns a job's attribute as `qstat -f` shows it to the user, or "" if it has none.
func (c *Cluster) Attr(id, name string) string {
	c.T.Helper()
	return attribute(c.Must("qstat -f -1 "+shellword.Join(id)), name)
}

// UsedKiB returns the memory that a job is said to have used.
func (c *Cluster) UsedKiB(id string) int {
	size, _ := strconv.Atoi(strings.TrimSuffix(c.Attr(id, "resources_used.mem"), "kb"))
	return size
}

func attribute(full, name string) string {
	_, rest, _ := strings.Cut(full, "\n    "+name+" = ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Await waits until each job is in the state, such as "R".
func (c *Cluster) Await(state string, ids ...string) {
	c.T.Helper()
	for _, id := range ids {
		var last Result
		if !within(patience, func() bool {
			last = c.Run("qstat -f -1 " + shellword.Join(id))
			return attribute(last.Stdout, "job_state") == state
		}) {
			c.T.Fatalf("%s never reached state %s:\n%s%s", id, state, last.Stdout, last.Stderr)
		}
	}
}

// AwaitExit waits for a job's end, and fails the test unless it has the exit status.
func (c *Cluster) AwaitExit(id, status string) {
	c.T.Helper()
	c.Await("C", id)
	c.Equal("the exit status of "+id, status, c.Attr(id, "exit_status"))
}
