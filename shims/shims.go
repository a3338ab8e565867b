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
	run  func(*call) int
}

// commands is a function, not a variable, so that no command pays for the others at start-up.
func commands() []command {
	return slices.Concat(
		submitCommands(),
		queryCommands(),
		controlCommands(),
		adminCommands(),
		taskCommands(),
		forecastCommands(),
	)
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
	all := commands()
	i := slices.IndexFunc(all, func(c command) bool { return c.name == name })
	if i < 0 {
		return 0, false
	}
	c := &call{
		ctx: ctx, name: name, args: args, client: client.FromEnvironment(),
		stdin: os.Stdin, stdout: bufio.NewWriterSize(os.Stdout, outputBytes), stderr: os.Stderr,
	}
	defer c.client.Close()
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
	ctx    context.Context
	name   string
	args   []string
	stdin  io.Reader
	stdout *bufio.Writer
	stderr io.Writer
	client *client.Client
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
	return statusUsage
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

// streamIsTerminal takes one of a call's standard streams.
func streamIsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
