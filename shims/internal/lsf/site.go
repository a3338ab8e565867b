package lsf

import (
	"cmp"
	"slices"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/lsf"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/translate"
)

// tally counts slots by the state of their jobs.
type tally map[state]int

func (t tally) total() (slots int) {
	for _, n := range t {
		slots += n
	}
	return slots
}

// tallies counts the unfinished jobs that the caller may see, by queue and by host.
func (c *call) tallies(onlyRunning bool) (byQueue, byHost map[string]tally) {
	byQueue, byHost = map[string]tally{}, map[string]tally{}
	count := func(in map[string]tally, name string, j job, slots int) {
		if in[name] == nil {
			in[name] = tally{}
		}
		in[name][j.state()] += slots
	}
	for _, listed := range c.site.Jobs(api.JobQuery{Elements: true, Running: onlyRunning, Attributes: basicAttributes}) {
		j := jobOf(listed)
		count(byQueue, j.Queue, j, j.slots())
		for _, s := range j.shares() {
			count(byHost, s.Host, j, s.Slots)
		}
	}
	return byQueue, byHost
}

func bqueues(c *call, line commandLine) int {
	queues := c.site.Queues()
	for _, name := range line.operands {
		if c.site.Err() == nil && !slices.ContainsFunc(queues, func(q siteinfo.Queue) bool { return q.Name == name }) {
			return c.complainf("%s", front.NoSuchQueue(name))
		}
	}
	onHost := func(h siteinfo.Host) bool { return translate.SameHost(line.options["-m"], h.Name) }
	queues = cli.Filtered(queues, func(q siteinfo.Queue) bool {
		return (len(line.operands) == 0 || slices.Contains(line.operands, q.Name)) &&
			(!line.has("-m") || slices.ContainsFunc(c.site.HostsOf(q), onHost))
	})
	priority := func(q siteinfo.Queue) int64 { return q.Attributes.Number(config.AttrPriority) }
	slices.SortStableFunc(queues, func(a, b siteinfo.Queue) int { return cmp.Compare(priority(b), priority(a)) })
	counts, _ := c.tallies(false)
	if c.site.Err() != nil {
		return statusFailed
	}
	const form = "%-15s %4v %-15s %4s %4s %4s %4s %5v %5v %5v %5v"
	for i, q := range queues {
		if line.has("-l") {
			c.Printf("\nQUEUE: %s\n\nPARAMETERS/STATISTICS\n", q.Name)
		}
		if line.has("-l") || i == 0 && !line.has("-noheader") {
			c.Sayf(form, "QUEUE_NAME", "PRIO", "STATUS", "MAX", "JL/U", "JL/P", "JL/H", "NJOBS", pending, running, "SUSP")
		}
		status := map[bool]string{true: "Open:", false: "Closed:"}[q.IsEnabled()] +
			map[bool]string{true: "Active", false: "Inact"}[q.IsStarted()]
		limit := func(attribute string) string { return cmp.Or(q.Attributes.Get(attribute), "-") }
		t := counts[q.Name]
		c.Sayf(form, q.Name, priority(q), status, limit(config.AttrMaxRunning), limit(config.AttrMaxUserRun), "-", "-",
			t.total(), t[pending]+t[held], t[running], t[suspended])
		if line.has("-l") {
			c.printQueueLimits(q)
		}
	}
	return 0
}

func (c *call) printQueueLimits(q siteinfo.Queue) {
	if seconds, set := q.Attributes.Amount(config.AttrResourcesMax+".", "walltime"); set {
		c.Printf("\n RUNLIMIT\n %.1f min\n", float64(seconds)/60)
	}
	if bytes, set := q.Attributes.Amount(config.AttrResourcesMax+".", "mem"); set {
		c.Printf("\n MEMLIMIT\n %s\n", scaled(bytes))
	}
	var names []string
	for _, h := range c.site.HostsOf(q) {
		names = append(names, h.Name)
	}
	c.Printf("\nHOSTS: %s\n", cmp.Or(strings.Join(names, " "), "none"))
}

// hostsNamed returns the hosts that the operands stand for, by name or by property, or all.
func (c *call) hostsNamed(line commandLine) (hosts []siteinfo.Host, ok bool) {
	is := func(h siteinfo.Host, word string) bool {
		return translate.SameHost(word, h.Name) || slices.Contains(h.Properties, word)
	}
	hosts = c.site.Hosts()
	for _, word := range line.operands {
		if c.site.Err() == nil && !slices.ContainsFunc(hosts, func(h siteinfo.Host) bool { return is(h, word) }) {
			c.complainf("%s", front.NoSuchHost(word))
			return nil, false
		}
	}
	return cli.Filtered(hosts, func(h siteinfo.Host) bool {
		return len(line.operands) == 0 || slices.ContainsFunc(line.operands, func(word string) bool { return is(h, word) })
	}), c.site.Err() == nil
}

func bhosts(c *call, line commandLine) int {
	_, counts := c.tallies(true)
	hosts, ok := c.hostsNamed(line)
	if !ok {
		return statusFailed
	}
	const form = "%-18s %-15s %4s %6v %6v %6v %6v %6v %6v"
	if !line.has("-noheader") {
		c.Sayf(form, "HOST_NAME", "STATUS", "JL/U", "MAX", "NJOBS", running, "SSUSP", suspended, "RSV")
	}
	for _, h := range hosts {
		t := counts[h.Name]
		// The host's own count has the jobs that the caller may not see.
		used := max(t.total(), h.BusySlots, h.TakenSlots)
		status := "ok"
		switch {
		case h.Down:
			status = "unavail"
		case h.Offline:
			status = "closed_Adm"
		case used >= h.Slots:
			status = "closed_Full"
		}
		if !line.has("-w") {
			status, _, _ = strings.Cut(status, "_")
		}
		c.Sayf(form, h.Name, status, "-", h.Slots, used, used-t[suspended], 0, t[suspended], 0)
	}
	return 0
}

func lshosts(c *call, line commandLine) int {
	hosts, ok := c.hostsNamed(line)
	if !ok {
		return statusFailed
	}
	const form = "%-11s %7s %8s %5s %5v %6s %6s %6s %s"
	c.Sayf(form, "HOST_NAME", "type", "model", "cpuf", "ncpus", "maxmem", "maxswp", "server", "RESOURCES")
	for _, h := range hosts {
		memory := "-"
		if h.Memory > 0 {
			memory = scaled(h.Memory)
		}
		c.Sayf(form, h.Name, front.HostType(), "DEFAULT", "1.0", h.Slots, memory, "-", "Yes",
			"("+strings.Join(h.Properties, " ")+")")
	}
	return 0
}

func lsid(c *call, _ commandLine) int {
	if name := c.site.ServerName(); c.site.Err() == nil {
		c.Printf("%s\n\nMy cluster name is %s\nMy master name is %[2]s\n", version, name)
	}
	return 0
}

func bparams(c *call, line commandLine) int {
	queue := c.site.Attributes().Get(config.AttrDefaultQueue)
	switch {
	case c.site.Err() != nil:
	case line.has("-a", "-l"):
		c.Sayf("lsb.params configuration:")
		settings := []string{"DEFAULT_QUEUE=" + queue, "CLEAN_PERIOD=" + pbs.NonZero(int(front.Remembered.Seconds()))}
		if most := c.site.Attributes().Get("max_job_array_size"); most != "" {
			settings = append(settings, "MAX_JOB_ARRAY_SIZE="+most)
		}
		c.printSettings(append(settings, c.site.Vocabulary().LSFSettings()...))
	default:
		c.Sayf("Default Queues:  %s", queue)
	}
	return 0
}

func lsadmin(c *call, line commandLine) int {
	if len(line.operands) == 0 || line.operands[0] != "showconf" {
		return c.Usagef("only showconf is here; qmgr changes the configuration")
	}
	if settings := c.site.Vocabulary().LSFSettings(); c.site.Err() == nil {
		c.Sayf("LIM configuration:")
		c.printSettings(settings)
	}
	return 0
}

func (c *call) printSettings(settings []string) {
	for _, setting := range settings {
		c.Sayf("    %s", strings.Replace(setting, "=", " = ", 1))
	}
}
