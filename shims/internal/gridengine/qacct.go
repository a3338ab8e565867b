package gridengine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const department = "defaultdepartment"

// record is one run of a job or task.
type record struct {
	api.FinishedJob
	id    pbs.ID
	words front.Words
}

// facet is something that qacct selects by or, if its option has no value, adds up by.
type facet struct {
	option, title string
	of            func(record) string
}

func (r record) host() string { return cmp.Or(append(r.Hosts, "")[0], "UNKNOWN") }

func facets() []facet {
	return []facet{
		{"-h", "HOST", record.host},
		{"-q", "CLUSTER QUEUE", func(r record) string { return r.Queue }},
		{"-g", "GROUP", func(r record) string { return r.Group }},
		{"-o", "OWNER", func(r record) string { return r.User }},
		{"-P", "PROJECT", func(r record) string { return cmp.Or(string(r.Project), "NONE") }},
		{"-D", "DEPARTMENT", func(record) string { return department }},
		{"-pe", "PE", func(r record) string { return cmp.Or(r.words.GrantedPE, "NONE") }},
		{"-slots", "SLOTS", func(r record) string { return strconv.Itoa(r.Cores) }},
		{"-A", "ACCOUNT", func(r record) string { return cmp.Or(string(r.Account), front.DefaultAccount) }},
	}
}

// accounting is qacct's command line.
type accounting struct {
	commandLine
	query api.HistoryQuery
	// tasks is nil for all. from and until bound the start, or with -E the end; zero is no bound.
	tasks       *front.Range
	from, until int64
}

func qacct(c *call) int {
	a, err := c.parseAccounting()
	if err != nil {
		return c.Usagef("%v", err)
	}
	if !a.has("-j") {
		return c.summarize(a)
	}
	found := false
	status := c.eachRecord(a, func(r record) {
		found = true
		c.printRecord(r)
	})
	switch wanted := a.value("-j"); {
	case found || status != 0:
		return status
	case a.tasks != nil:
		return c.complainf("error: Job-array tasks %s.%v not found", wanted, a.tasks)
	case len(a.query.IDs) > 0:
		return c.complainf("error: job id %s not found", wanted)
	case wanted != "":
		return c.complainf("error: job name %s not found", wanted)
	}
	return c.complainf("no jobs running since startup")
}

func (c *call) parseAccounting() (*accounting, error) {
	line, err := parseLine("-j? -t: -b: -e: -d: -E -m -o? -u? -g? -h? -q? -P? -D? -pe? -slots? -A?", c.Args)
	if err != nil {
		return nil, err
	}
	for i := range line {
		if line[i].Name == "-u" {
			line[i].Name = "-o"
		}
	}
	a := &accounting{commandLine: line, query: api.HistoryQuery{
		Runs: true, Limit: api.MaxHistoryPage, Attributes: []string{pbs.AttrDialect, pbs.AttrDialectWords, pbs.AttrPriority},
	}}
	if _, isNumber := front.ParseNumber(line.value("-j")); isNumber {
		a.query.IDs = []string{line.value("-j")}
	} else {
		a.query.Name = line.value("-j")
	}
	if owner := line.value("-o"); owner != "" && !strings.ContainsAny(owner, "*?[") {
		a.query.Users = []string{owner}
	}
	if line.has("-t") {
		tasks, isRange := front.ParseRange(line.value("-t"))
		if !isRange || line.value("-j") == "" {
			return nil, errors.New("-t takes one range FIRST-LAST[:STEP], and goes with -j JOB")
		}
		a.tasks = &tasks
	}
	return a, c.readPeriod(a)
}

func (c *call) readPeriod(a *accounting) error {
	for option, bound := range map[string]*int64{"-b": &a.from, "-e": &a.until} {
		if !a.has(option) {
			continue
		}
		date, ok := front.ParseDate(a.value(option), c.now())
		if !ok {
			return fmt.Errorf("%s %s: write [[CC]YY]MMDDhhmm[.SS]", option, a.value(option))
		}
		*bound = date.Unix()
	}
	if a.has("-d") {
		days, err := strconv.ParseUint(a.value("-d"), 10, 16)
		if err != nil {
			return fmt.Errorf("-d %s: write a number of days", a.value("-d"))
		}
		if seconds := int64(days) * 24 * 3600; a.from != 0 {
			a.until = cmp.Or(a.until, a.from+seconds)
		} else {
			a.from = max(cmp.Or(a.until, c.now().Unix())-seconds, 0)
		}
	}
	a.query.Since = a.from
	return nil
}

func (a *accounting) wants(r record) bool {
	moment := cmp.Or(r.Started, r.Ended)
	if a.has("-E") {
		moment = r.Ended
	}
	if moment < a.from || (a.until != 0 && moment > a.until) || (a.tasks != nil && !a.tasks.Contains(r.id.Index)) {
		return false
	}
	return !slices.ContainsFunc(a.commandLine, func(o submit.Option) bool { return !r.passes(o) })
}

func (r record) passes(o submit.Option) bool {
	all := facets()
	i := slices.IndexFunc(all, func(f facet) bool { return f.option == o.Name })
	switch {
	case i < 0 || o.Value() == "":
		return true
	case o.Name == "-q":
		instances, ok := front.ParseInstances(o.Value())
		return ok && instances.Has(r.Queue, siteinfo.Host{Name: r.host()})
	case o.Name == "-h" && translate.SameHost(o.Value(), r.host()):
		return true
	}
	return front.Matches(o.Value(), all[i].of(r))
}

// eachRecord goes through the history a page at a time, and returns the exit status.
func (c *call) eachRecord(a *accounting, visit func(record)) int {
	for q := a.query; ; {
		page, err := c.Client.History(c.Ctx, q)
		if err != nil {
			return c.failed(err)
		}
		for _, finished := range page.Jobs {
			r := record{FinishedJob: finished, id: siteinfo.IDOf(api.Job{ID: finished.ID})}
			r.words, _ = front.WordsOf(r.Attributes)
			if a.wants(r) {
				visit(r)
			}
		}
		if q.After = page.Next; page.Next != "" {
			continue
		}
		if page.Incomplete != "" {
			c.complainf("warning: some jobs may be missing: %s", page.Incomplete)
		}
		return 0
	}
}
