// Package cli is what the commands of every dialect share: a [Command] is a row of a dialect's table, and a [Call] is
// one run of it, with its streams, its client and the ways to report a failure.
package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Command is one command of one dialect.
type Command struct {
	Name string
	// Dialect is set only if Torque has a command of the same name.
	Dialect string
	// Misused is the exit status after a bad command line.
	Misused int
	Run     func(*Call) int
}

// Page returns the name of the command's help in internal/client/manual/help.
func (c Command) Page() string {
	if c.Dialect == "" {
		return c.Name
	}
	return c.Name + "-" + c.Dialect
}

// Call is one run of a command.
type Call struct {
	Ctx     context.Context
	Name    string
	Misused int
	Args    []string
	Stdin   io.Reader
	Stdout  *bufio.Writer
	Stderr  io.Writer
	Client  *client.Client

	// These are empty until they are needed.
	dialect string
	zone    *time.Location
}

// Dialect returns the dialect that the user has chosen, or else the server's.
func (c *Call) Dialect() string {
	if c.dialect == "" {
		c.dialect = c.Client.Dialect(c.Ctx)
	}
	return c.dialect
}

// Zone returns the user's time zone.
func (c *Call) Zone() *time.Location {
	if c.zone == nil {
		c.zone = submit.Zone(os.LookupEnv("TZ"))
	}
	return c.zone
}

// Printf prints on standard output.
func (c *Call) Printf(format string, args ...any) { fmt.Fprintf(c.Stdout, format, args...) }

// Sayf prints a line on standard output, with no control character of a user's in it.
func (c *Call) Sayf(format string, args ...any) {
	c.Printf("%s\n", text.Printable(fmt.Sprintf(format, args...)))
}

// Warnf is [Call.Sayf] on standard error, after whatever has been printed so far.
func (c *Call) Warnf(format string, args ...any) {
	_ = c.Stdout.Flush() // A failed write is reported when the command ends.
	fmt.Fprintln(c.Stderr, text.Printable(fmt.Sprintf(format, args...)))
}

// Errorf prints a line that starts with the command's name on stderr, after whatever has been printed so far.
func (c *Call) Errorf(format string, args ...any) {
	_ = c.Stdout.Flush() // A failed write is reported when the command ends.
	fmt.Fprintf(c.Stderr, "%s: %s\n", c.Name, fmt.Sprintf(format, args...))
}

// Notef is [Call.Errorf] for a terminal only: tools read stderr as part of the answer.
func (c *Call) Notef(format string, args ...any) {
	if IsTerminal(c.Stderr) {
		c.Errorf(format, args...)
	}
}

// NoteFindings tells a user at a terminal what is not carried out exactly.
func (c *Call) NoteFindings(findings []translate.Finding) {
	for _, f := range findings {
		if f.Level != translate.Exact {
			c.Notef("%v", f)
		}
	}
}

// Usagef reports a bad command line.
func (c *Call) Usagef(format string, args ...any) int {
	c.Errorf(format, args...)
	fmt.Fprintf(c.Stderr, "Run '%s --help' for the options.\n", c.Name)
	return c.Misused
}

// Refused prints a refusal's message, and its hint on a terminal, and returns Torque's exit status for it.
func (c *Call) Refused(refusal *pbs.Error, message string) int {
	c.Errorf("%s", message)
	if refusal.Hint != "" {
		c.Notef("%s", refusal.Hint)
	}
	return StatusOf(refusal)
}

// StatusOf returns Torque's exit status for a refusal.
func StatusOf(refusal *pbs.Error) int { return int(refusal.Code) % 256 }

// Fail reports err in its own words.
func (c *Call) Fail(err error) int {
	refusal := pbs.AsError(err)
	return c.Refused(refusal, refusal.Error())
}

// FailWith is [Call.Fail] for a command that has one exit status for every refusal.
func (c *Call) FailWith(status int, err error) int {
	c.Fail(err)
	return status
}

// IsTerminal takes one of a call's standard streams.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
