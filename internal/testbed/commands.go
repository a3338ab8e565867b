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

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// Result is what a command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

func (r Result) String() string {
	return fmt.Sprintf("status %d, stdout %q, stderr %q", r.Status, r.Stdout, r.Stderr)
}

// output requires success, and returns stdout without its last line break.
func (r Result) output(t testing.TB, snippet string) string {
	t.Helper()
	if r.Status != 0 {
		t.Fatalf("%s: %v", snippet, r)
	}
	return strings.TrimSuffix(r.Stdout, "\n")
}

// Command returns a bash that will run snippet as the account, in its work folder, with the cluster's commands in PATH.
func (c *Cluster) Command(ctx context.Context, as Account, snippet string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/bash", "-c", snippet)
	cmd.Dir = as.Work
	cmd.Env = append(as.environment(), "PATH="+c.bin+":/usr/bin:/bin", "SHELL=/bin/bash", "TZ=UTC", "LANG=C.UTF-8",
		home.Variable+"="+string(c.State))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: as.credential()}
	return cmd
}

// Become returns the words that run a program as the account, from a command that was given to [Cluster.AllowBecome].
func (c *Cluster) Become(as Account) []string {
	if c.Personal() {
		return []string{"env"}
	}
	return as.become()
}

// AllowBecome lets a command from [Cluster.Command] act as the cluster's other accounts.
func (c *Cluster) AllowBecome(cmd *exec.Cmd) {
	if !c.Personal() {
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SETUID, unix.CAP_SETGID}
	}
}

// Run runs a shell snippet as the user.
func (c *Cluster) Run(snippet string) Result {
	c.T.Helper()
	return c.RunAs(c.User, snippet)
}

// RunOther runs a shell snippet as the second user, and skips the test if there is none.
func (c *Cluster) RunOther(snippet string) Result {
	c.T.Helper()
	c.NeedOther()
	return c.RunAs(c.Other, snippet)
}

// RunAs runs a shell snippet as any account.
func (c *Cluster) RunAs(as Account, snippet string) Result {
	c.T.Helper()
	return capture(c.T, func(ctx context.Context) *exec.Cmd { return c.Command(ctx, as, snippet) })
}

// RunManager runs a shell snippet as the manager.
func (c *Cluster) RunManager(snippet string) Result {
	c.T.Helper()
	return c.RunAs(c.Manager, snippet)
}

// Must runs a shell snippet as the user, requires success and returns stdout without its last line break.
func (c *Cluster) Must(snippet string) string {
	c.T.Helper()
	return c.MustAs(c.User, snippet)
}

// MustAs is [Cluster.Must] for any account.
func (c *Cluster) MustAs(as Account, snippet string) string {
	c.T.Helper()
	return c.RunAs(as, snippet).output(c.T, snippet)
}

// Manage is [Cluster.Must] for the manager.
func (c *Cluster) Manage(snippet string) string {
	c.T.Helper()
	return c.MustAs(c.Manager, snippet)
}

// Until waits for a snippet of the user's to succeed.
func (c *Cluster) Until(snippet string) {
	c.T.Helper()
	Eventually(c.T, snippet, func() bool { return c.Run(snippet).Status == 0 })
}

// Qmgr applies directives as the manager and requires success.
func (c *Cluster) Qmgr(directives string) {
	c.T.Helper()
	c.Manage("printf '%s\\n' " + shellword.Join(directives) + " | qmgr -a")
}

// Path returns the path of a file in the user's work folder.
func (c *Cluster) Path(name string) string { return filepath.Join(c.User.Work, name) }

// Read returns the text of a file in the user's work folder.
func (c *Cluster) Read(name string) string {
	c.T.Helper()
	text, err := os.ReadFile(c.Path(name))
	c.Check(err)
	return string(text)
}

// Write makes an executable file of the user's in the work folder.
func (c *Cluster) Write(name, text string) {
	c.T.Helper()
	// A child writes it: a descriptor of ours could leak into a parallel test's fork, and make the file busy.
	c.Must(fmt.Sprintf("printf %%s %s >%[2]s && chmod 755 %[2]s", shellword.Join(text), shellword.Join(c.Path(name))))
}

// CopyIn is [Cluster.Write] with the text of a file of the repository.
func (c *Cluster) CopyIn(path, name string) {
	c.T.Helper()
	text, err := os.ReadFile(path)
	c.Check(err)
	c.Write(name, string(text))
}

// AwaitFile waits until a file exists in the user's work folder.
func (c *Cluster) AwaitFile(name string) {
	c.T.Helper()
	Eventually(c.T, "the file "+name, func() bool { return home.Exists(c.Path(name)) })
}

// AwaitText returns the text of the files that match a pattern, once it holds part.
func (c *Cluster) AwaitText(pattern, part string) (text string) {
	c.T.Helper()
	Eventually(c.T, part+" in "+pattern, func() bool {
		text = c.RunManager("cat " + pattern).Stdout
		return strings.Contains(text, part)
	})
	return text
}

// CatchMail has each mail go to a file of its own, and returns the pattern of those files.
func (c *Cluster) CatchMail() string {
	c.T.Helper()
	c.Must("mkdir -m 777 mail")
	c.Write("sendmail", "#!/bin/sh\ncd "+c.Path("mail")+" && cat >new.$$ && chmod 644 new.$$ && mv new.$$ sent.$$\n")
	c.Qmgr("set server sendmail_path = " + c.Path("sendmail"))
	return c.Path("mail/sent.*")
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

// runTool runs one of this machine's programs, which has to succeed, and returns its output.
func runTool(t testing.TB, program string, args ...string) string {
	t.Helper()
	tool := func(ctx context.Context) *exec.Cmd { return exec.CommandContext(ctx, program, args...) }
	return capture(t, tool).output(t, program)
}
