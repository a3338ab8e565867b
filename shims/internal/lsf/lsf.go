// Package lsf holds LSF's commands: their command lines go in, and text and exit statuses like those of LSF 10.1 come
// out. [Commands] is the entry point. They show every job, whatever its dialect.
package lsf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/manual"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// version has the form in which tools look for the release, to learn what they may ask for.
const version = "IBM Spectrum LSF Standard 10.1.0.13, as imitated by pbsgate"

const statusFailed = 255

// Commands returns the rows for the table of commands.
func Commands() []cli.Command {
	row := func(name string, run func(*call) int) cli.Command {
		return cli.Command{Name: name, Misused: statusFailed, Run: func(shared *cli.Call) int {
			c := &call{Call: shared, site: siteinfo.New(submit.Ask(shared.Ctx, shared.Client))}
			switch {
			case slices.Equal(c.Args, []string{"-h"}), slices.Equal(c.Args, []string{"-help"}):
				help, _ := manual.Help(name)
				c.Printf("%s", help)
				return 0
			case slices.Equal(c.Args, []string{"-V"}):
				c.complainf("%s", version)
				return 0
			}
			return run(c)
		}}
	}
	return []cli.Command{
		row("bsub", bsub),
		row("bmod", bmod),
		row("bwait", takes("-w: -t:", bwait)),
		row("bjobs", takes("-a -d -p -p0 -p1 -r -s -w -W -l -UF -A -X -noheader -json -o: "+filters, bjobs)),
		row("bhist", takes("-a -d -e -p -r -s -w -l -UF -n: "+filters, bhist)),
		row("bkill", takes("-b -d -r -s: -C: "+filters, bkill)),
		row("bstop", takes("-a -C: "+filters, bstop)),
		row("bresume", takes("-C: "+filters, bresume)),
		row("bpeek", takes("-f -q: -m: -J:", bpeek)),
		row("bqueues", takes("-w -l -noheader -m: -u:", bqueues)),
		row("bhosts", takes("-w -noheader", bhosts)),
		row("lshosts", takes("-w", lshosts)),
		row("lsid", takes("", lsid)),
		row("bparams", takes("-a -l", bparams)),
		row("lsadmin", takes("", lsadmin)),
	}
}

// call is one run of a command.
type call struct {
	*cli.Call
	site *siteinfo.Site
}

// commandLine has the last value of each option, and the other words.
type commandLine struct {
	options  map[string]string
	operands []string
}

func (line commandLine) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, given := line.options[name]
		return given
	})
}

// takes returns a command that is run with its options read. A name in the list ends in ":" if a value follows it.
func takes(list string, run func(*call, commandLine) int) func(*call) int {
	return func(c *call) int {
		line, err := parseLine(strings.Fields(list), c.Args)
		if err != nil {
			return c.Usagef("%s", text.Printable(err.Error()))
		}
		status := run(c, line)
		if err := c.site.Err(); err != nil {
			return c.failed(err)
		}
		return status
	}
}

// parseLine lets options follow the operands, and letters share a hyphen, as in -aw.
func parseLine(names, args []string) (commandLine, error) {
	line := commandLine{options: map[string]string{}}
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		letter := word[:min(2, len(word))]
		switch {
		case len(word) < 2 || word[0] != '-':
			line.operands = append(line.operands, word)
		case slices.Contains(names, word+":") && len(args) == 0:
			return line, errors.New(word + ": a value is missing")
		case slices.Contains(names, word+":"):
			line.options[word], args = args[0], args[1:]
		case slices.Contains(names, word) && !strings.HasSuffix(word, ":"):
			line.options[word] = ""
		case slices.Contains(names, letter+":"):
			line.options[letter] = word[2:]
		case slices.Contains(names, letter) && len(word) <= len("-awpr"):
			line.options[letter], args = "", slices.Concat([]string{"-" + word[2:]}, args)
		default:
			return line, fmt.Errorf("%.80s: there is no such option", word)
		}
	}
	return line, nil
}

// complainf prints a line on standard error, and returns the status for a failure.
func (c *call) complainf(format string, args ...any) int {
	c.Warnf(format, args...)
	return statusFailed
}

// failed reports an error that concerns no single job.
func (c *call) failed(err error) int { return c.complainf("%s: %s", c.Name, pbs.WithHint(err)) }

// The layouts of times.
const (
	shortLayout = "Jan _2 15:04"
	wideLayout  = "01/02-15:04:05"
	longLayout  = "Mon Jan _2 15:04:05"
)

// date returns nothing for no time.
func (c *call) date(layout string, seconds int64) string {
	if seconds <= 0 {
		return ""
	}
	return time.Unix(seconds, 0).In(c.Zone()).Format(layout)
}
