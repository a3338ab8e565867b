package gridengine

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// table prints a listing as text.
type table struct {
	*call
	*listing
	// queueWidth is that of the column of instances.
	queueWidth int
}

func (c *call) printListing(l *listing) {
	t := table{c, l, 30}
	if width, err := strconv.ParseUint(os.Getenv("SGE_LONG_QNAMES"), 10, 8); err == nil {
		t.queueWidth = max(int(width), len("queuename"))
	}
	switch {
	case l.groups("c"):
		t.printSummaries()
	case l.isFull():
		t.printInstances()
	case len(l.running)+len(l.waiting) > 0:
		t.printJobs()
	}
}

func (t table) queueCell(name string) string {
	return fmt.Sprintf("%-*.*s ", t.queueWidth, t.queueWidth, name)
}

func (t table) printJobs() {
	header := "job-ID  prior   name       user         state submit/start at     "
	if t.has("-ext") {
		header = "job-ID  prior   ntckts  name       user         project          department state cpu        mem     " +
			"io      tckts ovrts otckt ftckt stckt share "
	}
	header += t.queueCell("queue") + either(t.bySlot(), "master", "slots") + " ja-task-ID "
	t.Sayf("%s", header)
	t.Sayf("%s", strings.Repeat("-", len(header)-1))
	for _, r := range t.running {
		if !t.bySlot() {
			t.printRow(r, t.queueCell(r.instance()), r.slots(), nil)
			continue
		}
		for _, tenant := range r.tenants() {
			t.printRow(r, t.queueCell(r.Queue+"@"+tenant.Host), 0, tenant.roles())
		}
	}
	for _, r := range t.waiting {
		t.printRow(r, t.queueCell(""), r.slots(), []string{""})
	}
}

// lead returns the columns ahead of the queue.
func (t table) lead(r row) string {
	if !t.has("-ext") {
		return t.plainLead(r)
	}
	var cpu string
	if seconds, measured := r.amount(pbs.UsedPrefix, "cput"); measured && r.isRunning() {
		cpu = fmt.Sprintf("%d:%02d:%02d:%02d", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60)
	}
	usage := fmt.Sprintf("%-26s", "")
	if r.isRunning() {
		usage = fmt.Sprintf("%-10s %-7s %-7s", cmp.Or(cpu, "NA"), "NA", "NA")
	}
	return fmt.Sprintf("%7d %7.5f 0.00000 %-10.10s %-12.12s %-16.16s %-10.10s %-5s %s %s 0.00  ", r.id.Seq, r.priority(),
		r.Name, r.User, cmp.Or(r.get(pbs.AttrProject), "NA"), department, r.state(), usage, strings.Repeat("     0", 5)[1:])
}

func (c *call) plainLead(r row) string {
	return fmt.Sprintf("%7d %7.5f %-10.10s %-12.12s %-5s %s ", r.id.Seq, r.priority(), r.Name, r.User, r.state(),
		c.date(stampLayout, r.since()))
}

// printRow shows the slots, or with -g t a line for each role.
func (t table) printRow(r row, queue string, slots int, roles []string) {
	const noTasks = "       "
	lead, tasks := t.lead(r), cmp.Or(formatTasks(r.tasks), noTasks)
	if !t.bySlot() {
		t.Sayf("%s%s%5d %s", lead, queue, slots, tasks)
		roles = nil
	}
	for _, role := range roles {
		t.Sayf("%s%s%-6s %s", lead, queue, role, tasks)
		lead = strings.Repeat(" ", len(lead))
	}
	if t.has("-r") {
		t.printRequests(r)
	}
}

func (t table) printRequests(r row) {
	w := r.words()
	always := func(label, value string) { t.Sayf("       %-17s %s", label, value) }
	given := func(label, value string) {
		if value != "" {
			always(label, value)
		}
	}
	resources := func(label string, list []front.Resource, suffix string) {
		if len(list) == 0 {
			always(label, "")
		}
		for _, resource := range list {
			always(label, resource.String()+suffix)
			label = ""
		}
	}
	always("Full jobname:", string(r.Name))
	given("Master Queue:", r.instance())
	given("Requested PE:", strings.TrimSpace(w.PE+" "+w.Slots))
	if r.isRunning() && w.PE != "" {
		always("Granted PE:", fmt.Sprintf("%s %d", w.GrantedPE, r.slots()))
	}
	resources("Hard Resources:", w.Hard.Resources, " (0.000000)")
	resources("Soft Resources:", w.Soft.Resources, "")
	given("Hard requested queues:", strings.Join(w.Hard.Queues, ", "))
	given("Soft requested queues:", strings.Join(w.Soft.Queues, ", "))
	given("Predecessor Jobs (request):", strings.Join(w.Predecessors, ", "))
	given("Predecessor Jobs:", strings.Join(r.predecessors(false), ", "))
	given("Predecessor Array Jobs (request):", strings.Join(w.TaskPredecessors, ", "))
	given("Predecessor Array Jobs:", strings.Join(r.predecessors(true), ", "))
	always("Binding:", cmp.Or(w.Binding, "NONE"))
}

// loadOf returns a host's load, or the word for one that is not known.
func loadOf(h siteinfo.Host, decimals int, unknown string) string {
	if h.Down {
		return unknown
	}
	return strconv.FormatFloat(h.Load, 'f', decimals, 64)
}

func (t table) printInstances() {
	tenants := t.tenants()
	header := t.queueCell("queuename") + "qtype resv/used/tot. load_avg arch          states"
	rule := strings.Repeat("-", len(header))
	for _, i := range t.instances {
		if t.has("-ne") && len(tenants[i.name()]) == 0 {
			continue
		}
		if header != "" {
			t.Sayf("%s", header)
			header = ""
		}
		t.Sayf("%s", rule)
		t.Sayf("%s%-5s %-14s %-8s %-13s %s", t.queueCell(i.name()), queueType,
			fmt.Sprintf("0/%d/%d", t.used[i.name()], i.host.Slots), loadOf(i.host, 2, "-NA-"), front.Arch, i.states())
		for _, o := range t.offers(t.listing, i) {
			t.Printf("\t%s:%s=%s\n", o.source, o.name, o.value)
		}
		for _, tenant := range tenants[i.name()] {
			t.printRow(tenant.row, "", tenant.Slots, tenant.roles())
		}
	}
	if len(t.waiting) > 0 {
		rule := strings.Repeat("#", 76)
		t.Printf("\n%s\n%s\n%s\n", rule, strings.Repeat(" - PENDING JOBS", 5), rule)
	}
	for _, r := range t.waiting {
		t.printRow(r, "", r.slots(), []string{""})
	}
}

func (t table) printSummaries() {
	t.Sayf("%s CQLOAD   USED    RES  AVAIL  TOTAL aoACDS  cdsuE  ", t.queueCell("CLUSTER QUEUE"))
	t.Sayf("%s", strings.Repeat("-", t.queueWidth+50))
	for _, s := range summarize(t.instances, t.used) {
		load := "-NA-"
		if s.reporting > 0 {
			load = fmt.Sprintf("%.2f", s.load)
		}
		t.Sayf("%s%7s %6d %6d %6d %6d %6d %6d ", t.queueCell(s.name), load, s.used, 0, s.available, s.total, 0, s.blocked)
	}
}
