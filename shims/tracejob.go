package shims

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// defaultRepeats is how often tracejob -z lets one message appear.
const defaultRepeats = 15

// traceOptions is tracejob's command line.
type traceOptions struct {
	days, width int
	// skipped holds the letters of the sources to leave out.
	skipped string
	// repeats is the most records with one text that are shown, or 0 for no limit.
	repeats int
}

func tracejob(c *call, given givenOptions) (status int) {
	options, err := traceOptionsOf(given)
	if err != nil {
		return c.Usagef("%v", err)
	}
	if len(given.operands) == 0 {
		return c.Usagef("name at least one job")
	}
	if given.has("p") {
		dir, err := filepath.Abs(given.value('p'))
		if err != nil {
			return c.Fail(err)
		}
		c.Client = client.New(home.Dir(dir))
		defer c.Client.Close()
	}
	for _, id := range given.operands {
		trace, err := c.Client.Trace(c.Ctx, strings.TrimSpace(id), options.days)
		if err == nil && len(trace.Records) == 0 {
			err = &pbs.Error{
				Code:    pbs.UnknownJob,
				Subject: trace.ID,
				Detail:  fmt.Sprintf("no records in the last %d day(s); -n looks further back", options.days),
			}
		}
		if isOutage(err) {
			return c.Fail(err)
		} else if err != nil {
			status = cmp.Or(status, c.Fail(err))
			continue
		}
		slices.SortStableFunc(trace.Records, func(a, b api.Record) int { return cmp.Compare(a.Time, b.Time) })
		shown := options.filter(trace.Records)
		if given.has("v") || len(shown) == 0 && !given.has("q") {
			c.Errorf("%s: showing %d of %d records", trace.ID, len(shown), len(trace.Records))
		}
		if len(shown) > 0 {
			view.Trace(c.Stdout, api.Trace{ID: trace.ID, Records: shown}, options.width)
		}
	}
	return status
}

func traceOptionsOf(given givenOptions) (traceOptions, error) {
	columns, _, _ := term.GetSize(int(os.Stdout.Fd())) // Zero, and so no wrapping, unless it is a terminal.
	days, daysErr := given.count('n', 1)
	width, widthErr := given.count('w', max(columns, 0))
	repeats, repeatsErr := given.count('c', defaultRepeats)
	if !given.has("zc") {
		repeats = 0
	}
	options := traceOptions{days: days, width: width, repeats: repeats, skipped: strings.ToUpper(given.among("aslm"))}
	for _, name := range given.list('f') {
		sources, err := sourcesOfEvents(name)
		if err != nil {
			return options, err
		}
		options.skipped += sources
	}
	return options, cmp.Or(daysErr, widthErr, repeatsErr)
}

// sourcesOfEvents returns the sources that hold a kind of event, given by name or by its bit in Torque's log_events.
// The server's records are "job" events, and the accounting records "job_usage".
func sourcesOfEvents(kind string) (sources string, err error) {
	kinds := []string{"error", "system", "admin", "job", "job_usage", "security", "sched", "debug", "debug2"}
	mask, err := strconv.ParseUint(strings.TrimPrefix(kind, "0x"), 16, 16)
	if bit := slices.Index(kinds, kind); bit >= 0 {
		mask = 1 << bit
	} else if err != nil {
		return "", fmt.Errorf("illegal -f value %q: it must be a hexadecimal mask or one of %s", kind,
			strings.Join(kinds, ", "))
	}
	if mask&(1<<slices.Index(kinds, "job")) != 0 {
		sources += "S"
	}
	if mask&(1<<slices.Index(kinds, "job_usage")) != 0 {
		sources += "A"
	}
	return sources, nil
}

func (o traceOptions) filter(records []api.Record) []api.Record {
	seen := map[api.Text]int{}
	var shown []api.Record
	for _, record := range records {
		seen[record.Text]++
		if !strings.ContainsAny(record.Source, o.skipped) && (o.repeats == 0 || seen[record.Text] <= o.repeats) {
			shown = append(shown, record)
		}
	}
	return shown
}
