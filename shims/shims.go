// Package shims holds Torque's commands: their command lines go in, and Torque's text, XML and exit statuses come out.
// [Run] is the entry point. The commands reach the server only through its API.
package shims

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Exit statuses that do not come from the server.
const (
	statusFailed = 1
	statusUsage  = 2
)

// outputBytes is how much output is gathered for each write.
const outputBytes = 64 << 10

// command is one of Torque's commands. Its help is the file of the same name in internal/client/manual/help.
type command struct {
	name string
	// misused is the exit status after a bad command line, which Torque does not make the same for all.
	misused int
	run     func(*call) int
}

// commands is a function, not a variable, so that no command pays for the others at start-up.
func commands() []command {
	return []command{
		{"qsub", statusUsage, qsub},
		{"msub", statusUsage, msub},
		{"qalter", statusUsage, qalter},
		{"qstat", statusUsage, qstat},
		{"qselect", statusUsage, qselect},
		{"pbsnodes", statusFailed, pbsnodes},
		{"qnodes", statusFailed, pbsnodes},
		{"momctl", statusFailed, momctl},
		{"tracejob", statusFailed, takes("ac:f:lmn:p:qsvw:z", tracejob)},
		{"qdel", statusUsage, qdel},
		{"qhold", statusUsage, changeHolds(api.Hold)},
		{"qrls", statusUsage, changeHolds(api.Release)},
		{"qsig", statusUsage, takesJobs("as:", qsig)},
		{"qrerun", statusUsage, takesJobs("f", qrerun)},
		{"qmove", statusUsage, takes("", qmove)},
		{"qorder", statusUsage, takes("", qorder)},
		{"qmsg", statusUsage, takes("EO", qmsg)},
		{"qrun", statusFailed, takesJobs("aH:", qrun)},
		{"qmgr", statusFailed, takes("ac:enz", runQmgr)},
		{"qterm", statusFailed, takes("lt:", qterm)},
		{"qenable", statusFailed, queueSwitch(config.AttrEnabled, "True")},
		{"qdisable", statusFailed, queueSwitch(config.AttrEnabled, "False")},
		{"qstart", statusFailed, queueSwitch(config.AttrStarted, "True")},
		{"qstop", statusFailed, queueSwitch(config.AttrStarted, "False")},
		{"pbsdsh", statusUsage, runPbsdsh},
		{"pbs_tmrsh", statusUsage, runTmrsh},
		// Maui's and Moab's.
		{"showq", statusFailed, showq},
		{"checkjob", statusFailed, takes("v", checkjob)},
		{"showstart", statusFailed, takes("", showstart)},
		{"showbf", statusFailed, showbf},
		{"diagnose", statusFailed, takes(diagnoseSubjects+"t:v", diagnose)},
		{"checknode", statusFailed, takes("v", checknode)},
		{"showstats", statusFailed, takes("acgqsuv", showstats)},
		{"showconfig", statusFailed, showconfig},
		{"sethold", statusFailed, takes("absu", sethold)},
		{"releasehold", statusFailed, takes("absu", releasehold)},
		{"setspri", statusFailed, setspri},
		{"setqos", statusFailed, takes("", setqos)},
		{"canceljob", statusUsage, takesJobs("", canceljob)},
		{"mjobctl", statusFailed, mjobctl},
		{"setres", statusUsage, setres},
		{"showres", statusUsage, showres},
		{"releaseres", statusUsage, takes("", releaseres)},
	}
}

// takes returns a command that is run with its options read. Those that need more care read [call.args] themselves.
func takes(options string, run func(*call, givenOptions) int) func(*call) int {
	return func(c *call) int {
		given, err := parseGiven(options, c.args)
		if err != nil {
			return c.usagef("%v", err)
		}
		return run(c, given)
	}
}

// Names returns the names of the commands, sorted.
func Names() []string {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
	}
	slices.Sort(names)
	return names
}

// Run runs the named command on the process's standard streams and returns its exit status.
// If there is no such command, it does nothing and returns false.
func Run(ctx context.Context, name string, args []string) (status int, known bool) {
	server := client.FromEnvironment()
	defer server.Close()
	stdout := bufio.NewWriterSize(os.Stdout, outputBytes)
	c := &call{ctx: ctx, args: args, client: server, stdin: os.Stdin, stdout: stdout, stderr: os.Stderr}
	return c.runAs(name)
}

func (c *call) runAs(name string) (status int, known bool) {
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	if i < 0 {
		return 0, false
	}
	c.name, c.misused = name, all[i].misused
	if !c.answersStandardOption() {
		status = all[i].run(c)
	}
	if err := c.stdout.Flush(); err != nil && status == 0 {
		c.errorf("cannot write the output: %v", err)
		status = statusFailed
	}
	return status, true
}

// call is one run of a command.
type call struct {
	ctx     context.Context
	name    string
	misused int
	args    []string
	stdin   io.Reader
	stdout  *bufio.Writer
	stderr  io.Writer
	client  *client.Client
}

func (c *call) printf(format string, args ...any) { fmt.Fprintf(c.stdout, format, args...) }

// errorf prints a line that starts with the command's name on stderr, after whatever has been printed so far.
func (c *call) errorf(format string, args ...any) {
	_ = c.stdout.Flush() // Run reports a failed write.
	fmt.Fprintf(c.stderr, "%s: %s\n", c.name, fmt.Sprintf(format, args...))
}

// notef is errorf for a terminal only: tools read stderr as part of the answer.
func (c *call) notef(format string, args ...any) {
	if streamIsTerminal(c.stderr) {
		c.errorf(format, args...)
	}
}

// usagef reports a bad command line.
func (c *call) usagef(format string, args ...any) int {
	c.errorf(format, args...)
	fmt.Fprintf(c.stderr, "Run '%s --help' for the options.\n", c.name)
	return c.misused
}

// refused prints text for a refusal, and its hint on a terminal, and returns Torque's exit status for it.
func (c *call) refused(refusal *pbs.Error, text string) int {
	c.errorf("%s", text)
	if refusal.Hint != "" {
		c.notef("%s", refusal.Hint)
	}
	return statusOf(refusal)
}

func statusOf(refusal *pbs.Error) int { return int(refusal.Code) % 256 }

// fail reports err in its own words.
func (c *call) fail(err error) int {
	refusal := pbs.AsError(err)
	return c.refused(refusal, refusal.Error())
}

// failWith is fail for a command that has one exit status for every refusal.
func (c *call) failWith(status int, err error) int {
	c.fail(err)
	return status
}

// streamIsTerminal takes one of a call's standard streams.
func streamIsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
