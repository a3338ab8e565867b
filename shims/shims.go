// Package shims holds Torque's commands: their command lines go in, and Torque's text, XML and exit statuses come out.
// [Run] is the entry point, also to the commands of the other dialects, which have packages under internal. The
// commands reach the server only through its API.
package shims

import (
	"bufio"
	"context"
	"os"
	"slices"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/shims/internal/gridengine"
	"github.com/pbsgate/pbsgate/shims/internal/lsf"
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
		{"qrerun", statusUsage, qrerunOrResubmit},
		{"qhist", statusUsage, qhist},
		{"qmove", statusUsage, takes("", qmove)},
		{"qorder", statusUsage, takes("", qorder)},
		{"qmsg", statusUsage, takes("EO", qmsg)},
		{"qpeek", statusUsage, takes("efn:", qpeek)},
		{"qrun", statusFailed, takesJobs("aH:", qrun)},
		{"qmgr", statusFailed, takes("ac:enz", runQmgr)},
		{"qterm", statusFailed, takes("lt:", qterm)},
		{"qenable", statusFailed, queueSwitch(config.AttrEnabled, "True")},
		{"qdisable", statusFailed, queueSwitch(config.AttrEnabled, "False")},
		{"qstart", statusFailed, queueSwitch(config.AttrStarted, "True")},
		{"qstop", statusFailed, queueSwitch(config.AttrStarted, "False")},
		{"pbsdsh", statusUsage, runPbsdsh},
		{"pbs_tmrsh", statusUsage, runTmrsh},
		{"qrsh", statusUsage, qrsh},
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

// takes returns a command that is run with its options read. Those that need more care read the arguments themselves.
func takes(options string, run func(*call, givenOptions) int) func(*call) int {
	return func(c *call) int {
		given, err := parseGiven(options, c.Args)
		if err != nil {
			return c.Usagef("%v", err)
		}
		return run(c, given)
	}
}

// allCommands returns those of every dialect.
func allCommands() []cli.Command {
	var all []cli.Command
	for _, c := range commands() {
		run := func(shared *cli.Call) int { return c.run(&call{shared}) }
		all = append(all, cli.Command{Name: c.name, Misused: c.misused, Run: run})
	}
	return slices.Concat(all, gridengine.Commands(), lsf.Commands())
}

// Names returns the names of the commands, sorted.
func Names() []string {
	var names []string
	for _, c := range allCommands() {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// find returns the command of that name. It asks for the dialect only if the name is in several.
func find(name string, dialect func() string) (found cli.Command, known bool) {
	for _, c := range allCommands() {
		switch {
		case c.Name != name:
		case c.Dialect == "":
			found, known = c, true
		case c.Dialect == dialect():
			return c, true
		}
	}
	return found, known
}

// Run runs the named command on the process's standard streams and returns its exit status.
// If there is no such command, it does nothing and returns false.
func Run(ctx context.Context, name string, args []string) (status int, known bool) {
	server := client.FromEnvironment()
	defer server.Close()
	stdout := bufio.NewWriterSize(os.Stdout, outputBytes)
	c := &call{&cli.Call{Ctx: ctx, Args: args, Client: server, Stdin: os.Stdin, Stdout: stdout, Stderr: os.Stderr}}
	return c.runAs(name)
}

func (c *call) runAs(name string) (status int, known bool) {
	command, known := find(name, c.Dialect)
	if !known {
		return 0, false
	}
	c.Name, c.Misused = name, command.Misused
	if !c.answersStandardOption(command) {
		status = c.run(command)
	}
	if err := c.Stdout.Flush(); err != nil && status == 0 {
		c.Errorf("cannot write the output: %v", err)
		status = statusFailed
	}
	return status, true
}

// run runs no command whose meaning depends on a dialect that is misspelt.
func (c *call) run(command cli.Command) int {
	isNamesake := func(other cli.Command) bool { return other.Name == command.Name && other.Dialect != "" }
	err := pbs.CheckDialect(os.Getenv(pbs.DialectVariable))
	if err != nil && slices.ContainsFunc(allCommands(), isNamesake) {
		c.Errorf("%v", err)
		return statusUsage
	}
	return command.Run(c.Call)
}

// call is one run of a command of Torque's or Maui's.
type call struct{ *cli.Call }
