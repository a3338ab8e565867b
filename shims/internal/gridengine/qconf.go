package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	none = "NONE"
	// startMode is the nearer of Grid Engine's two: a script's first line is obeyed, and no profile is read.
	startMode = "unix_behavior"
	// usualInstances stands in where no max_slot_limit bounds the running tasks of an array.
	usualInstances = "2000"
)

func qconf(c *call) (status int) {
	line, err := parseLine("-sql -spl -sel -sprjl -shgrpl -sm -so -ss -sh -sss -srqsl -sul -sckptl -sc -sconf? "+
		"-sq: -sp: -se: -sprj: -shgrp: -shgrp_resolved:", c.Args)
	if err != nil {
		return c.Usagef("%v; qconf only answers queries, and qmgr changes the configuration", err)
	}
	if len(line) == 0 {
		return c.Usagef("name what to show")
	}
	for _, o := range line {
		names := front.SplitList(o.Value())
		if len(names) == 0 {
			names = []string{""}
		}
		for _, name := range names {
			lines, missing := c.query(o.Name, name)
			if err := c.site.Err(); err != nil {
				return c.failed(err)
			}
			if len(lines) == 0 {
				status = c.complainf("%s", missing)
			}
			for _, line := range lines {
				c.Sayf("%s", line)
			}
		}
	}
	return status
}

// query returns the answer to one option, and what to say if that is empty.
func (c *call) query(option, name string) (lines []string, missing string) {
	names := func(what string, list []string) ([]string, string) {
		return slices.Compact(slices.Sorted(slices.Values(list))), "no " + what + " defined"
	}
	switch option {
	case "-sql":
		return names("cluster queue", mapped(c.site.Queues(), func(q siteinfo.Queue) string { return q.Name }))
	case "-spl":
		return names("parallel environment", c.environmentNames())
	case "-sel":
		return names("execution host", hostNames(c.site.Hosts()))
	case "-sprjl":
		return names("project list", c.site.Vocabulary().Projects)
	case "-shgrpl":
		groups := mapped(c.site.Properties(), func(property string) string { return "@" + property })
		return names("host group list", append(groups, front.AllHosts))
	case "-sm":
		return names("manager", append(c.roleHolders(config.AttrManagers), "root"))
	case "-so":
		return names("operator", c.roleHolders(config.AttrOperators))
	case "-ss":
		return names("submit host", c.submitHosts())
	case "-sh", "-sss":
		return names("administrative host", []string{c.site.ServerName()})
	case "-srqsl", "-sul", "-sckptl":
		what := map[string]string{"-srqsl": "resource quota set list", "-sul": "userset list", "-sckptl": "ckpt interface"}
		return names(what[option], nil)
	case "-sc":
		return c.complexTable(), ""
	case "-sconf":
		return c.globalSettings(), ""
	case "-sq":
		return c.queueSettings(name), fmt.Sprintf(`No cluster queue or queue instance matches the phrase "%s"`, name)
	case "-sp":
		return c.environmentSettings(name), name + " is not a parallel environment"
	case "-se":
		return c.hostSettings(name), fmt.Sprintf(`can't resolve hostname "%s"`, name)
	case "-sprj":
		if slices.Contains(c.site.Vocabulary().Projects, name) {
			lines = settings(0, "name", name, "oticket", "0", "fshare", "0", "acl", none, "xacl", none)
		}
		return lines, name + " is not known as a project"
	}
	isMember := func(h siteinfo.Host) bool { return front.NamesOf(h)(name) }
	members := strings.Join(hostNames(cli.Filtered(c.site.Hosts(), isMember)), " ")
	switch {
	case members == "" || !strings.HasPrefix(name, "@"):
	case option == "-shgrp":
		lines = settings(0, "group_name", name, "hostlist", members)
	default:
		lines = []string{members}
	}
	return lines, fmt.Sprintf(`Host group "%s" does not exist`, name)
}

// settings lays out names and values, which come in turn.
func settings(width int, words ...string) (lines []string) {
	for pair := range slices.Chunk(words, 2) {
		lines = append(lines, fmt.Sprintf("%-*s %s", width, pair[0], pair[1]))
	}
	return lines
}

func hostNames(hosts []siteinfo.Host) []string {
	return mapped(hosts, func(h siteinfo.Host) string { return h.Name })
}

func (c *call) environmentNames() []string {
	return mapped(c.site.Environments(), func(e api.ParallelEnvironment) string { return e.Name })
}

func (c *call) roleHolders(attribute string) []string {
	entries := cli.Filtered(c.site.Attributes().Members(attribute), func(entry string) bool { return entry[0] != '-' })
	return mapped(entries, func(entry string) string {
		user, _, _ := strings.Cut(entry, "@")
		return user
	})
}

func (c *call) submitHosts() []string {
	hosts := append(c.site.Attributes().Members("submit_hosts"), c.site.ServerName())
	if c.site.Attributes().Get("allow_node_submit") != pbs.FormatBool(false) {
		hosts = append(hosts, hostNames(c.site.Hosts())...)
	}
	return hosts
}

func (c *call) complexTable() []string {
	const form = "%-19s %-10s %-9s %-5s %-11s %-10s %-8s %s"
	header := fmt.Sprintf(form, "#name", "shortcut", "type", "relop", "requestable", "consumable", "default", "urgency ")
	lines := []string{header, "#" + strings.Repeat("-", len(header)-1)}
	for _, r := range c.site.Complexes() {
		relation, consumable, usual, urgency := "<=", "NO", "0", "0"
		switch r.Type {
		case front.String, front.HostSet:
			relation, usual = "==", none
		case front.Time:
			usual = "0:0:0"
		case front.Boolean:
			relation = "=="
		default:
		}
		if r.Consumable {
			consumable = map[string]string{api.PerSlot: "YES", api.PerJob: "JOB"}[r.Scope]
		}
		switch r.Name {
		case "slots":
			usual, urgency = "1", "1000"
		case "num_proc":
			relation = "=="
		}
		lines = append(lines, fmt.Sprintf(form, r.Name, r.Shortcut, r.Type, relation, "YES", consumable, usual, urgency))
	}
	return append(lines, "# >#< starts a comment but comments are not saved across edits --------")
}

func (c *call) globalSettings() []string {
	a := c.site.Attributes()
	mostTasks := front.MaxTasks
	if allowed, err := strconv.Atoi(a.Get("max_job_array_size")); err == nil && allowed > 0 {
		mostTasks = min(mostTasks, allowed)
	}
	return append([]string{"#global:"}, settings(28,
		"prolog", "none", "epilog", "none", "shell_start_mode", startMode, "login_shells", "none",
		"enforce_project", "false",
		"max_aj_instances", cmp.Or(a.Get("max_slot_limit"), usualInstances),
		"max_aj_tasks", strconv.Itoa(mostTasks),
		"max_u_jobs", cmp.Or(a.Get("max_user_queuable"), "0"), "max_jobs", "0")...)
}

// queueLimit returns the most of a resource that a queue allows, as Grid Engine writes it.
func (c *call) queueLimit(q siteinfo.Queue, resource string) string {
	name := config.AttrResourcesMax + "." + resource
	most := cmp.Or(q.Attributes.Get(name), c.site.Attributes().Get(name))
	amount, limited := translate.Amount(resource, most)
	switch {
	case most == "" || !limited:
		return "INFINITY"
	case resource == "walltime" || resource == "cput":
		return translate.FormatTime(time.Duration(amount) * time.Second)
	}
	return scaled(amount, 3)
}

func (c *call) queueSettings(name string) (lines []string) {
	isNamed := namedBy([]string{name})
	for _, q := range c.site.Queues() {
		hosts := cli.Filtered(c.site.HostsOf(q), func(h siteinfo.Host) bool { return isNamed(instance{q, h}) })
		if len(hosts) == 0 && !isNamed(instance{queue: q}) {
			continue
		}
		slots := "0"
		for i, h := range hosts {
			if i == 0 {
				slots = strconv.Itoa(h.Slots)
			} else if h.Slots != hosts[0].Slots {
				slots += fmt.Sprintf(",[%s=%d]", h.Name, h.Slots)
			}
		}
		delay, _ := strconv.Atoi(cmp.Or(q.Attributes.Get("kill_delay"), c.site.Attributes().Get("kill_delay"), "2"))
		lines = append(lines, settings(21,
			"qname", q.Name, "hostlist", joinOrNone(hostNames(hosts), " "), "seq_no", "0", "priority", "0",
			"qtype", "BATCH INTERACTIVE", "ckpt_list", none, "pe_list", strings.Join(c.environmentNames(), " "),
			"rerun", "FALSE", "slots", slots, "shell", front.DefaultShell, "shell_start_mode", startMode,
			"notify", translate.FormatTime(time.Duration(delay)*time.Second), "complex_values", none,
			"s_rt", "INFINITY", "h_rt", c.queueLimit(q, "walltime"), "s_cpu", "INFINITY", "h_cpu", c.queueLimit(q, "cput"),
			"s_fsize", "INFINITY", "h_fsize", c.queueLimit(q, "file"), "s_rss", "INFINITY", "h_rss", c.queueLimit(q, "mem"),
			"s_vmem", "INFINITY", "h_vmem", c.queueLimit(q, "pvmem"))...)
	}
	return lines
}

func (c *call) environmentSettings(name string) []string {
	all := c.site.Environments()
	i := slices.IndexFunc(all, func(e api.ParallelEnvironment) bool { return e.Name == name })
	if i < 0 {
		return nil
	}
	rule := all[i].Rule
	if _, isCount := front.ParseNumber(rule); !isCount {
		rule = "$" + rule
	}
	// An environment has no limit of its own, so this is a round number that the cluster does not exceed.
	total := 0
	for _, h := range c.site.Hosts() {
		total += h.Slots
	}
	return settings(18, "pe_name", name, "slots", strings.Repeat("9", max(len(strconv.Itoa(total)), 3)),
		"user_lists", none, "xuser_lists", none, "start_proc_args", none, "stop_proc_args", none, "allocation_rule", rule,
		"control_slaves", "TRUE", "job_is_first_task", "FALSE", "urgency_slots", "min", "accounting_summary", "TRUE",
		"qsort_args", none)
}

func (c *call) hostSettings(name string) (lines []string) {
	for _, h := range cli.Filtered(c.site.Hosts(), func(h siteinfo.Host) bool { return front.NamesOf(h)(name) }) {
		fixed := mapped(h.Properties, func(property string) string { return property + "=TRUE" })
		loads := fmt.Sprintf("arch=%s,num_proc=%d,mem_total=%s,mem_free=%s,load_avg=%.6f", front.Arch, h.Slots,
			scaled(h.Memory, 6), scaled(h.FreeMemory, 6), h.Load)
		lines = append(lines, settings(21, "hostname", h.Name, "load_scaling", none,
			"complex_values", joinOrNone(fixed, ","), "load_values", loads, "processors", strconv.Itoa(h.Slots))...)
	}
	return lines
}
