package gridengine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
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

func (r record) ending() ending {
	e := ending{failure: failedLost, status: noStatus}
	if r.ExitStatus != nil {
		e = endOf(*r.ExitStatus)
	}
	switch {
	case r.Attributes.Get(pbs.AttrDialect) == pbs.GridEngineDialect && e.status == front.ExitError:
		e.failure = failedItself
	case r.Ending == api.Requeued && e.failure != failedFile && e.failure != failedFolder:
		e.failure = failedRequeued
	}
	return e
}

func (r record) cpuSeconds() float64 { return *cmp.Or(r.CPUTime, new(0.0)) }

// printRecord shows 0 for what is not measured, since tools read every line as a number.
func (c *call) printRecord(r record) {
	plain := func(name, value string) { c.Sayf("%-13s%s", name, value) }
	padded := func(name string, value any) { c.Sayf("%-13s%-20v", name, value) }
	c.Sayf("%s", strings.Repeat("=", 62))
	padded("qname", r.Queue)
	padded("hostname", r.host())
	padded("group", r.Group)
	padded("owner", r.User)
	padded("project", cmp.Or(r.Project, "NONE"))
	padded("department", department)
	padded("jobname", r.Name)
	padded("jobnumber", r.id.Seq)
	if r.id.IsElement() {
		padded("taskid", r.id.Index)
	} else {
		plain("taskid", "undefined")
	}
	padded("account", cmp.Or(r.Account, front.DefaultAccount))
	padded("priority", cmp.Or(r.Attributes.Get(pbs.AttrPriority), "0"))
	plain("qsub_time", c.date(dateLayout, r.Submitted))
	plain("start_time", c.date(dateLayout, cmp.Or(r.Started, r.Ended)))
	plain("end_time", c.date(dateLayout, r.Ended))
	padded("granted_pe", cmp.Or(r.words.GrantedPE, "NONE"))
	padded("slots", r.Cores)
	e := r.ending()
	if e.code == 0 {
		plain("failed", "0    ")
	} else {
		plain("failed", fmt.Sprintf("%-3d : %s", e.code, e.text))
	}
	if e.signal == 0 {
		padded("exit_status", e.status)
	} else {
		name := e.signal.String()
		plain("exit_status", fmt.Sprintf("%-20d (%s%s)", e.status, strings.ToUpper(name[:1]), name[1:]))
	}
	cpu := fmt.Sprintf("%.3fs", r.cpuSeconds())
	plain("ru_wallclock", fmt.Sprintf("%ds", r.Walltime))
	plain("ru_utime", cpu)
	plain("ru_stime", "0.000s")
	// Grid Engine takes the kernel's KiB for bytes here, and tools allow for that.
	plain("ru_maxrss", scaled(r.Memory>>10, 3)+"B")
	for name := range strings.FieldsSeq("ixrss ismrss idrss isrss") {
		plain("ru_"+name, "0.000B")
	}
	for name := range strings.FieldsSeq("minflt majflt nswap inblock oublock msgsnd msgrcv nsignals nvcsw nivcsw") {
		padded("ru_"+name, 0)
	}
	plain("cpu", cpu)
	plain("mem", "0.000Bs")
	plain("io", "0.000B")
	plain("iow", "0.000s")
	plain("maxvmem", scaled(max(r.VirtualMemory, r.Memory), 3)+"B")
	plain("arid", "undefined")
	plain("ar_sub_time", "undefined")
	plain("category", category(r.words))
}

func category(w front.Words) string {
	var parts []string
	if len(w.Hard.Queues) > 0 {
		parts = append(parts, "-q "+strings.Join(w.Hard.Queues, ","))
	}
	if len(w.Hard.Resources) > 0 {
		parts = append(parts, "-l "+strings.Join(mapped(w.Hard.Resources, front.Resource.String), ","))
	}
	if w.PE != "" {
		parts = append(parts, "-pe "+w.PE+" "+w.Slots)
	}
	return joinOrNone(parts, " ")
}

// summarize adds up the records, for each combination of the facets that the command line names.
func (c *call) summarize(a *accounting) int {
	type sum struct {
		labels    []string
		wallclock int64
		cpu       float64
	}
	named := cli.Filtered(facets(), func(f facet) bool { return a.has(f.option) })
	widths := mapped(named, func(f facet) int { return len(f.title) })
	sums := map[string]*sum{}
	status := c.eachRecord(a, func(r record) {
		labels := mapped(named, func(f facet) string { return f.of(r) })
		key := strings.Join(labels, "\x00")
		s := cmp.Or(sums[key], &sum{labels: labels})
		s.wallclock += r.Walltime
		s.cpu += r.cpuSeconds()
		sums[key] = s
		for i, label := range labels {
			widths[i] = max(widths[i], len(label))
		}
	})
	if status != 0 {
		return status
	}
	lead := func(labels []string) (text string) {
		for i, label := range labels {
			text += fmt.Sprintf("%-*s ", widths[i], label)
		}
		return text
	}
	if len(named) == 0 {
		c.Sayf("Total System Usage")
		sums[""] = cmp.Or(sums[""], &sum{})
	}
	header := lead(mapped(named, func(f facet) string { return f.title })) +
		fmt.Sprintf("%13s %13s %13s %13s %18s %18s %18s", "WALLCLOCK", "UTIME", "STIME", "CPU", "MEMORY", "IO", "IOW")
	c.Sayf("%s", header)
	c.Sayf("%s", strings.Repeat("=", len(header)))
	for _, key := range slices.Sorted(maps.Keys(sums)) {
		s := sums[key]
		c.Sayf("%s%13d %13.3f %13.3f %13.3f %18.3f %18.3f %18.3f", lead(s.labels), s.wallclock, s.cpu, 0., s.cpu, 0., 0., 0.)
	}
	return 0
}
