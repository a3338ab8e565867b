package gridengine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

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
