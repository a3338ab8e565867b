package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/home"
)

// Result is what a command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (r Result) String() string {
	return fmt.Sprintf("status %d, stdout %q, stderr %q", r.Status, r.Stdout, r.Stderr)
}

// Quote returns the words as a shell would have to be given them.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// Command returns a bash that will run snippet as the account, in its work folder, with the cluster's commands in PATH.
func (c *Cluster) Command(ctx context.Context, as Account, snippet string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/bash", "-c", snippet)
	cmd.Dir = as.Work
	cmd.Env = append(as.environment(), "PATH="+Bin()+":/usr/bin:/bin", "SHELL=/bin/bash", "TZ=UTC", "LANG=C.UTF-8",
		home.Variable+"="+string(c.State))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as.credential()}
	return cmd
}

// Become returns the words that run a program as the account, from a command that was given to [Cluster.AllowBecome].
func (c *Cluster) Become(as Account) []string {
	if c.Personal() {
		return []string{"env"}
	}
	return append([]string{"setpriv", "--reuid", as.Name, "--regid", fmt.Sprint(as.GID), "--init-groups", "env"}, as.environment()...)
}

// AllowBecome lets a command from [Cluster.Command] act as the cluster's other accounts.
func (c *Cluster) AllowBecome(cmd *exec.Cmd) {
	if !c.Personal() {
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SETUID, unix.CAP_SETGID}
	}
}

// Run runs a shell snippet as the user.
func (c *Cluster) Run(snippet string) Result {
	c.t.Helper()
	return c.run(c.User, snippet)
}

// RunOther runs a shell snippet as the second user, and skips the test if there is none.
func (c *Cluster) RunOther(snippet string) Result {
	c.t.Helper()
	c.NeedOther()
	return c.run(c.Other, snippet)
}

// RunManager runs a shell snippet as the manager.
func (c *Cluster) RunManager(snippet string) Result {
	c.t.Helper()
	return c.run(c.Manager, snippet)
}

// Must runs a shell snippet as the user, requires success and returns stdout without its last line break.
func (c *Cluster) Must(snippet string) string {
	c.t.Helper()
	return c.must(c.User, snippet)
}

// Qmgr applies directives as the manager and requires success.
func (c *Cluster) Qmgr(directives string) {
	c.t.Helper()
	c.must(c.Manager, "printf '%s\\n' "+Quote(directives)+" | qmgr -a")
}

// Submit gives script to qsub on stdin, as the user, and returns the job's id.
func (c *Cluster) Submit(script string, options ...string) string {
	c.t.Helper()
	return c.Must("printf '%s\\n' " + Quote(script) + " | qsub " + Quote(options...))
}

// Attr returns a job's attribute as `qstat -f` shows it to the user, or "" if it has none.
func (c *Cluster) Attr(id, name string) string {
	c.t.Helper()
	return attribute(c.Must("qstat -f -1 "+Quote(id)), name)
}

func attribute(full, name string) string {
	_, rest, _ := strings.Cut(full, "\n    "+name+" = ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Await waits until each job is in the state, such as "R".
func (c *Cluster) Await(state string, ids ...string) {
	c.t.Helper()
	for _, id := range ids {
		var last Result
		if !within(patience, func() bool {
			last = c.Run("qstat -f -1 " + Quote(id))
			return attribute(last.Stdout, "job_state") == state
		}) {
			c.t.Fatalf("%s never reached state %s:\n%s%s", id, state, last.Stdout, last.Stderr)
		}
	}
}

// Path returns the path of a file in the user's work folder.
func (c *Cluster) Path(name string) string { return filepath.Join(c.User.Work, name) }

// Read returns the text of a file in the user's work folder.
func (c *Cluster) Read(name string) string {
	c.t.Helper()
	text, err := os.ReadFile(c.Path(name))
	check(c.t, err)
	return string(text)
}

// Write makes an executable file of the user's in the work folder.
func (c *Cluster) Write(name, text string) {
	c.t.Helper()
	// A child writes it: a descriptor of ours could leak into a parallel test's fork, and make the file busy.
	c.Must(fmt.Sprintf("printf %%s %s >%[2]s && chmod 755 %[2]s", Quote(text), Quote(c.Path(name))))
}

// AwaitFile waits until a file exists in the user's work folder.
func (c *Cluster) AwaitFile(name string) {
	c.t.Helper()
	Eventually(c.t, "the file "+name, func() bool { return exists(c.Path(name)) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (c *Cluster) must(as Account, snippet string) string {
	c.t.Helper()
	r := c.run(as, snippet)
	if r.Status != 0 {
		c.t.Fatalf("%s: %v", snippet, r)
	}
	return strings.TrimSuffix(r.Stdout, "\n")
}

func (c *Cluster) run(as Account, snippet string) Result {
	c.t.Helper()
	return capture(c.t, func(ctx context.Context) *exec.Cmd { return c.Command(ctx, as, snippet) })
}

// capture runs a command to its end, and fails the test if it hangs.
func capture(t testing.TB, command func(context.Context) *exec.Cmd) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := command(ctx)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	r := Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) || ctx.Err() != nil {
		t.Fatalf("%s: %v: %v", cmd, errors.Join(ctx.Err(), err), r)
	}
	return r
}
