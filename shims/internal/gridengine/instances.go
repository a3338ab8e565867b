package gridengine

import (
	"slices"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// selectionOptions choose queue instances, for qstat and qselect.
const selectionOptions = "-q: -l: -pe: -qs: -U:"

// queueType says that a queue takes batch, interactive and parallel jobs.
const queueType = "BIP"

// instance is a queue on one host.
type instance struct {
	queue siteinfo.Queue
	host  siteinfo.Host
}

func (i instance) name() string { return i.queue.Name + "@" + i.host.Name }

// states has u and a for a host that does not answer, and d where no job may start.
func (i instance) states() (letters string) {
	if i.host.Down {
		letters += "a"
	}
	if i.host.Offline || !i.queue.IsStarted() {
		letters += "d"
	}
	if i.host.Down {
		letters += "u"
	}
	return letters
}

func (c *call) allInstances() (all []instance) {
	for _, q := range c.site.Queues() {
		for _, h := range c.site.HostsOf(q) {
			all = append(all, instance{q, h})
		}
	}
	return all
}

// namedBy returns the test for the entries of a -q.
func namedBy(entries []string) func(instance) bool {
	var parsed []front.Instances
	for _, entry := range entries {
		if instances, ok := front.ParseInstances(entry); ok {
			parsed = append(parsed, instances)
		}
	}
	return func(i instance) bool {
		return slices.ContainsFunc(parsed, func(entry front.Instances) bool { return entry.Has(i.queue.Name, i.host) })
	}
}

// selection returns the test that a command line makes of an instance.
func (c *call) selection(line commandLine) (func(instance) bool, error) {
	offers, err := c.site.Filter(strings.Join(line.list("-l"), ","))
	if err != nil {
		return nil, err
	}
	isAsked := func(e api.ParallelEnvironment) bool { return matchesAny(line.list("-pe"), e.Name) }
	if line.has("-pe") && !slices.ContainsFunc(c.site.Environments(), isAsked) {
		return nil, &front.Error{Text: "no such parallel environment"}
	}
	isNamed := namedBy(line.list("-q"))
	return func(i instance) bool {
		a := i.queue.Attributes
		mayUse := func(user string) bool {
			return a.Get("acl_user_enable") != pbs.FormatBool(true) || config.Admits(a.Members("acl_users"), user, hostname())
		}
		return offers(i.queue.Name, i.host) && (!line.has("-q") || isNamed(i)) &&
			(!line.has("-qs") || strings.ContainsAny(i.states(), line.letters("-qs"))) &&
			(!line.has("-U") || slices.ContainsFunc(line.list("-U"), mayUse))
	}, nil
}

func qselect(c *call) int {
	line, err := parseLine(selectionOptions, c.Args)
	if err != nil {
		return c.Usagef("%v", err)
	}
	isSelected, err := c.selection(line)
	if err != nil {
		return c.failed(err)
	}
	selected := cli.Filtered(c.allInstances(), isSelected)
	for _, i := range selected {
		c.Sayf("%s", i.name())
	}
	if len(selected) == 0 {
		return c.finish(statusFailed)
	}
	return c.finish(0)
}

// occupancy counts the slots of running jobs, under the names of their instances and under those of their hosts.
type occupancy map[string]int

// occupancy counts only the jobs that the caller may see.
func (c *call) occupancy() occupancy {
	used := occupancy{}
	for _, j := range c.jobs(api.JobQuery{Running: true, Elements: true, Attributes: []string{pbs.AttrExecHost}}) {
		for _, s := range j.shares() {
			used[j.Queue+"@"+s.Host] += s.Slots
			used[s.Host] += s.Slots
		}
	}
	return used
}

// free returns the slots that no job of any queue has.
func (used occupancy) free(h siteinfo.Host) int {
	return max(h.Slots-max(used[h.Name], h.BusySlots), 0)
}

// summary is a line of qstat -g c.
type summary struct {
	name string
	// load is the mean for each slot of the hosts that answer, of which there are reporting.
	load                                       float64
	reporting, used, available, total, blocked int
}

func summarize(instances []instance, used occupancy) (summaries []summary) {
	for _, i := range instances {
		if len(summaries) == 0 || summaries[len(summaries)-1].name != i.queue.Name {
			summaries = append(summaries, summary{name: i.queue.Name})
		}
		s := &summaries[len(summaries)-1]
		s.total += i.host.Slots
		s.used += used[i.name()]
		if i.states() == "" {
			s.available += used.free(i.host)
		} else {
			s.blocked += i.host.Slots
		}
		if !i.host.Down {
			s.reporting++
			s.load += (i.host.Load/float64(max(i.host.Slots, 1)) - s.load) / float64(s.reporting)
		}
	}
	return summaries
}
