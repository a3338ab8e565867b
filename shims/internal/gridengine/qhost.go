package gridengine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// hostReport is what qhost shows.
type hostReport struct {
	*listing
	hosts []siteinfo.Host
	// queues and jobs are under the names of hosts.
	queues map[string][]instance
	jobs   map[string][]tenant
}

// globalHost stands for the cluster as a whole, and has no figures.
var globalHost = siteinfo.Host{Name: "global", Down: true}

func qhost(c *call) int {
	line, err := parseLine("-F? -h: -j -l: -ncb -q -u: -xml", c.Args)
	if err != nil {
		return c.Usagef("%v", err)
	}
	offers, err := c.site.Filter(strings.Join(line.list("-l"), ","))
	if err != nil {
		return c.failed(err)
	}
	r := hostReport{listing: &listing{commandLine: line}, queues: map[string][]instance{}, jobs: map[string][]tenant{}}
	names := line.list("-h")
	for _, name := range names {
		isNamed := func(h siteinfo.Host) bool { return front.NamesOf(h)(name) }
		if !slices.ContainsFunc(c.site.Hosts(), isNamed) && c.site.Err() == nil {
			return c.complainf(`error: can't resolve hostname "%s"`, name)
		}
	}
	r.hosts = cli.Filtered(c.site.Hosts(), func(h siteinfo.Host) bool {
		return offers("", h) && (len(names) == 0 || slices.ContainsFunc(names, front.NamesOf(h)))
	})
	if !line.has("-l") {
		r.hosts = slices.Insert(r.hosts, 0, globalHost)
	}
	c.addTenants(&r)
	if err := c.site.Err(); err != nil {
		return c.failed(err)
	}
	if line.has("-xml") {
		c.writeXML(c.hostsXML(r))
	} else {
		c.printHosts(r)
	}
	return 0
}

// addTenants adds the queues and jobs, if they are asked for.
func (c *call) addTenants(r *hostReport) {
	if r.has("-q", "-F") {
		r.used = c.occupancy()
	}
	if r.has("-q") {
		for _, i := range c.allInstances() {
			r.queues[i.host.Name] = append(r.queues[i.host.Name], i)
		}
	}
	if !r.has("-j", "-u") {
		return
	}
	users := r.list("-u")
	if len(users) == 0 {
		users = []string{"*"}
	}
	r.collect(c.listJobs(r.listing, users, true))
	for _, running := range r.running {
		for _, t := range running.tenants() {
			r.jobs[t.Host] = append(r.jobs[t.Host], t)
		}
	}
}

// figure is a column of qhost.
type figure struct {
	title, xmlName string
	width          int
	value          string
}

// figures counts a host's slots as its processors. Its sockets and swap are not known.
func (r hostReport) figures(h siteinfo.Host) []figure {
	arch, slots, total, used := front.Arch, strconv.Itoa(h.Slots), "-", "-"
	if h.Name == globalHost.Name {
		arch, slots = "-", "-"
	}
	if h.Memory > 0 {
		total = scaled(h.Memory, 1)
	}
	if h.Memory > 0 && !h.Down {
		used = scaled(max(h.Memory-h.FreeMemory, 0), 1)
	}
	all := []figure{
		{"ARCH", "arch_string", -12, arch}, {"NCPU", "num_proc", 4, slots},
		{"NSOC", "m_socket", 4, "-"}, {"NCOR", "m_core", 4, slots}, {"NTHR", "m_thread", 4, slots},
		{"LOAD", "load_avg", 5, loadOf(h, 2, "-")}, {"MEMTOT", "mem_total", 7, total}, {"MEMUSE", "mem_used", 7, used},
		{"SWAPTO", "swap_total", 7, "-"}, {"SWAPUS", "swap_used", 7, "-"},
	}
	if r.has("-ncb") {
		return slices.Delete(all, 2, 5)
	}
	return all
}

func (r hostReport) offers(h siteinfo.Host) []offer {
	if !r.has("-F") || h.Name == globalHost.Name {
		return nil
	}
	return named(hostOffers(h, r.used), r.list("-F"))
}

func (c *call) printHosts(r hostReport) {
	line := func(first string, h siteinfo.Host, cell func(figure) string) string {
		cells := mapped(r.figures(h), func(f figure) string { return fmt.Sprintf("%*s", f.width, cell(f)) })
		return fmt.Sprintf("%-23s %s", first, strings.Join(cells, " "))
	}
	header := line("HOSTNAME", globalHost, func(f figure) string { return f.title })
	c.Sayf("%s", header)
	c.Sayf("%s", strings.Repeat("-", len(header)))
	jobHeader := "job-ID  prior   name       user         state submit/start at     queue      master ja-task-ID "
	for _, h := range r.hosts {
		c.Sayf("%s", line(h.Name, h, func(f figure) string { return f.value }))
		lead := "    Host Resource(s):   "
		for _, o := range r.offers(h) {
			c.Sayf("%s   %s:%s=%s", lead, o.source, o.name, o.value)
			lead = ""
		}
		for _, i := range r.queues[h.Name] {
			slots := fmt.Sprintf("0/%d/%d", r.used[i.name()], h.Slots)
			c.Sayf("   %-20s %-5s %-13s %s", i.queue.Name, queueType, slots, i.states())
		}
		for _, t := range r.jobs[h.Name] {
			if jobHeader != "" {
				c.Printf("   %s\n   %s\n", jobHeader, strings.Repeat("-", len(jobHeader)-1))
				jobHeader = ""
			}
			lead := c.plainLead(t.row)
			for _, role := range t.roles() {
				c.Sayf("   %s%-10.10s %-6s %-7s", lead, t.Queue+"@"+h.Name, role, formatTasks(t.tasks))
				lead = strings.Repeat(" ", len(lead))
			}
		}
	}
}

func (c *call) hostsXML(r hostReport) element {
	root := branch("qhost").with("xmlns:xsd", schemas+"qhost/qhost.xsd")
	for _, h := range r.hosts {
		host := branch("host").called("name", h.Name)
		for _, f := range r.figures(h) {
			host.add(leaf("hostvalue", f.value).called("name", f.xmlName))
		}
		for _, o := range r.offers(h) {
			host.add(leaf("resourcevalue", o.value).called("name", o.name).called("dominance", o.source))
		}
		for _, i := range r.queues[h.Name] {
			value := func(name string, value any) element {
				return leaf("queuevalue", value).called("qname", i.queue.Name).called("name", name)
			}
			host.add(branch("queue", value("qtype_string", queueType), value("slots_used", r.used[i.name()]),
				value("slots", h.Slots), value("slots_resv", 0), value("state_string", i.states())).called("name", i.queue.Name))
		}
		for _, t := range r.jobs[h.Name] {
			number := strconv.FormatInt(t.id.Seq, 10)
			value := func(name string, value any) element {
				return leaf("jobvalue", value).called("jobid", number).called("name", name)
			}
			for _, role := range t.roles() {
				host.add(branch("job", value("qinstance_name", t.Queue+"@"+h.Name), value("job_name", t.Name),
					value("job_owner", t.User), value("job_state", t.state()), value("start_time", t.since()),
					value("pe_master", role)).called("name", number))
			}
		}
		root.add(host)
	}
	return root
}
