// Package gridengine holds Grid Engine's commands: their command lines go in, and the text, XML and exit statuses of
// Grid Engine 8.1.9 come out. [Commands] is the entry point. They show every job, whatever its dialect.
package gridengine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/manual"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// version is the release whose behaviour is matched. Tools read it from the first line of -help.
const version = "SGE 8.1.9"

const statusFailed = 1

// Commands returns the rows for the table of commands.
func Commands() []cli.Command {
	row := func(name, dialect string, misused int, run func(*call) int) cli.Command {
		command := cli.Command{Name: name, Dialect: dialect, Misused: misused}
		command.Run = func(shared *cli.Call) int {
			c := &call{Call: shared, site: front.NewSite(submit.Ask(shared.Ctx, shared.Client))}
			if len(c.Args) > 0 && slices.Contains([]string{"-help", "--version"}, c.Args[0]) {
				help, _ := manual.Help(command.Page())
				c.Printf("%s\n%s", version, help)
				return 0
			}
			return run(c)
		}
		return command
	}
	const shared = pbs.GridEngineDialect
	return []cli.Command{
		row("qsub", shared, front.StatusUsage, qsub),
		row("qalter", shared, front.StatusUsage, qalter),
		row("qstat", shared, statusFailed, qstat),
		row("qselect", shared, statusFailed, qselect),
		row("qdel", shared, statusFailed, qdel),
		row("qhold", shared, statusFailed, qhold),
		row("qrls", shared, statusFailed, qrls),
		row("qacct", "", statusFailed, qacct),
		row("qhost", "", statusFailed, qhost),
		row("qmod", "", statusFailed, qmod),
		row("qconf", "", statusFailed, qconf),
	}
}

// call is one run of a command.
type call struct {
	*cli.Call
	site *front.Site
}

// complainf prints a line on standard error, and returns the status for a failure.
func (c *call) complainf(format string, args ...any) int {
	c.Warnf(format, args...)
	return statusFailed
}

// failed reports an error that concerns no single job. Kaldi tells an outage from a job that has gone by the word
// "qmaster".
func (c *call) failed(err error) int {
	if refusal, ok := errors.AsType[*front.Error](err); ok {
		return c.complainf("error: %s", refusal.Text)
	}
	return c.complainf("error: the request to qmaster failed: %s", pbs.WithHint(err))
}

// finish returns the status, unless a part of the site could not be learnt.
func (c *call) finish(status int) int {
	if err := c.site.Err(); err != nil {
		return c.failed(err)
	}
	return status
}

// The layouts of times.
const (
	stampLayout = "01/02/2006 15:04:05"
	dateLayout  = time.ANSIC
	xmlLayout   = "2006-01-02T15:04:05"
)

func (c *call) now() time.Time { return time.Now().In(c.Zone()) }

func (c *call) date(layout string, seconds int64) string {
	return time.Unix(seconds, 0).In(c.Zone()).Format(layout)
}

// scaled writes a size with a unit that is a power of 1024.
func scaled(bytes int64, decimals int) string {
	amount, units := float64(bytes), []string{"", "K", "M", "G", "T"}
	for amount >= 1024 && len(units) > 1 {
		amount, units = amount/1024, units[1:]
	}
	return fmt.Sprintf("%.*f%s", decimals, amount, units[0])
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// joinOrNone joins a list, or returns the word for an empty one.
func joinOrNone(list []string, separator string) string {
	if len(list) == 0 {
		return none
	}
	return strings.Join(list, separator)
}

func mapped[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, entry := range list {
		converted[i] = convert(entry)
	}
	return converted
}
