package gridengine

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

const qstatOptions = selectionOptions + " -j? -f -F? -g: -t -s: -u: -r -ext -xml -ne -explain: -pri -urg -ncb"

// row is a line of qstat: a job, a running task, or the waiting tasks of an array that are in one state.
type row struct {
	job
	// tasks is empty for a job that is no array.
	tasks []int64
}

// listing is what qstat shows, unless it is -j.
type listing struct {
	commandLine
	running, waiting []row
	// instances and used are set for -f and -g c.
	instances []instance
	used      occupancy
}

func (l *listing) groups(letter string) bool { return strings.Contains(l.letters("-g"), letter) }
func (l *listing) isFull() bool              { return l.has("-f", "-F", "-explain") }
func (l *listing) bySlot() bool              { return l.groups("t") || l.has("-t") }

func qstat(c *call) int {
	line, err := c.qstatLine()
	if err != nil {
		return c.Usagef("%v", err)
	}
	if line.has("-j") {
		return c.describe(line)
	}
	l := &listing{commandLine: line}
	hasState, ok := c.stateFilter(line.letters("-s"))
	if !ok || strings.Trim(line.letters("-g"), "cdt") != "" {
		return c.Usagef("-s takes p, r, s, z, h, hu, ho, hs, hd, hj, ha and a, and -g takes c, d and t")
	}
	isSelected, err := c.selection(line)
	if err != nil {
		return c.failed(err)
	}
	selects := line.has("-q", "-l", "-pe", "-qs", "-U")
	if selects || l.isFull() || l.groups("c") {
		l.instances = cli.Filtered(c.allInstances(), isSelected)
	}
	if l.isFull() || l.groups("c") {
		l.used = c.occupancy()
	}
	isPlaced := func(job) bool { return true }
	if selects {
		if isPlaced, ok = c.placeFilter(l, isSelected); !ok {
			return c.finish(statusFailed)
		}
	}
	if !l.groups("c") {
		onlyRunning := line.has("-s") && strings.Trim(line.letters("-s"), "rs") == ""
		jobs := c.listJobs(l, c.usersOrCaller(line.list("-u")), onlyRunning)
		l.collect(cli.Filtered(jobs, func(j job) bool { return hasState(j) && isPlaced(j) }))
	}
	if err := c.site.Err(); err != nil {
		return c.failed(err)
	}
	if line.has("-xml") {
		c.writeXML(c.listingXML(l))
	} else {
		c.printListing(l)
	}
	return 0
}

// qstatLine puts the options of ~/.sge_qstat ahead of the command line, less those that it gives itself.
func (c *call) qstatLine() (commandLine, error) {
	line, err := parseLine(qstatOptions, c.Args)
	file := filepath.Join(os.Getenv("HOME"), ".sge_qstat")
	content, readErr := os.ReadFile(file)
	if err != nil || readErr != nil {
		return line, err
	}
	lines, _, err := pbsscript.Syntax{Prefixes: []string{""}, WholeFile: true, HashAnywhere: true}.Lines(content)
	if err != nil {
		return nil, submit.ScriptError(file, err)
	}
	for _, written := range lines {
		words, err := submit.ScriptWords(file, written)
		if err != nil {
			return nil, err
		}
		defaults, err := parseLine(qstatOptions, mapped(words, func(w submit.Word) string { return w.Text }))
		if err != nil {
			return nil, errors.New(submit.Place(file, written.Position).String() + ": " + err.Error())
		}
		line = append(cli.Filtered(defaults, func(o submit.Option) bool { return !line.has(o.Name) }), line...)
	}
	return line, nil
}

// stateFilter reads the value of -s.
func (c *call) stateFilter(letters string) (func(job) bool, bool) {
	now := c.now().Unix()
	holds := func(hold pbs.Holds) func(job) bool {
		return func(j job) bool { return j.holds().Without(hold) != j.holds() }
	}
	isDeferred := func(j job) bool { return j.number(pbs.AttrExecutionTime) > now }
	known := map[string]func(job) bool{
		"a": func(job) bool { return true }, "z": func(job) bool { return false },
		"p": func(j job) bool { return !j.isRunning() }, "s": job.isSuspended,
		"r":  func(j job) bool { return j.isRunning() && !j.isSuspended() },
		"h":  func(j job) bool { return j.holds() != "" || isDeferred(j) },
		"hu": holds(pbs.UserHold), "ho": holds(pbs.OperatorHold), "ha": isDeferred,
		"hs": func(j job) bool { return holds(pbs.SystemHold)(j) && len(j.predecessors(false)) == 0 },
		"hj": func(j job) bool { return len(j.predecessors(false)) > 0 },
		"hd": func(j job) bool { return holds(pbs.SystemHold)(j) && len(j.predecessors(true)) > 0 },
	}
	var tests []func(job) bool
	for rest := cmp.Or(letters, "a"); rest != ""; {
		word := rest[:min(len(rest), 2)]
		if known[word] == nil {
			word = rest[:1]
		}
		if known[word] == nil {
			return nil, false
		}
		tests, rest = append(tests, known[word]), rest[len(word):]
	}
	return func(j job) bool { return slices.ContainsFunc(tests, func(test func(job) bool) bool { return test(j) }) }, true
}

// placeFilter passes the jobs that run in a selected instance or wait in its queue. It also reports whether any queue
// is selected.
func (c *call) placeFilter(l *listing, isSelected func(instance) bool) (func(job) bool, bool) {
	places := map[string]bool{}
	for _, i := range l.instances {
		places[i.name()], places[i.queue.Name] = true, true
	}
	// A routing queue stands for those that it sends jobs to, or a tool that asks about it would lose sight of its jobs.
	var addWhole func(siteinfo.Queue)
	addWhole = func(q siteinfo.Queue) {
		places[q.Name], places[q.Name+"@"] = true, true
		for _, next := range c.site.Queues() {
			if !places[next.Name+"@"] && slices.Contains(q.Attributes.Members(config.AttrRouteDestinations), next.Name) {
				addWhole(next)
			}
		}
	}
	for _, q := range c.site.Queues() {
		if len(c.site.HostsOf(q)) == 0 && isSelected(instance{queue: q}) {
			addWhole(q)
		}
	}
	return func(j job) bool {
		isThere := func(s siteinfo.Share) bool { return places[j.Queue+"@"+s.Host] || places[j.Queue+"@"] }
		return (!j.isRunning() && places[j.Queue]) || slices.ContainsFunc(j.shares(), isThere)
	}, len(places) > 0
}

func (c *call) listJobs(l *listing, users []string, onlyRunning bool) []job {
	attributes := append([]string{
		pbs.AttrCTime, pbs.AttrStartTime, pbs.AttrExecHost, pbs.AttrProcessors, pbs.AttrPriority,
	}, stateAttributes...)
	if l.has("-r") {
		attributes = append(attributes, wordsAttributes...)
	}
	if l.has("-r") || strings.Contains(l.letters("-s"), "h") {
		attributes = append(attributes, pbs.AttrDepend, pbs.AttrExecutionTime)
	}
	if l.has("-ext") {
		attributes = append(attributes, pbs.AttrProject, pbs.AttrResourcesUsed)
	}
	return c.jobsOfUsers(users, api.JobQuery{Elements: true, Running: onlyRunning, Attributes: attributes})
}

// collect makes rows of jobs that come in the order of their ids.
func (l *listing) collect(jobs []job) {
	type group struct {
		number int64
		state  string
	}
	rowOf := map[group]int{}
	for _, j := range jobs {
		r := row{job: j}
		if j.id.IsElement() {
			r.tasks = []int64{j.id.Index}
		}
		key := group{j.id.Seq, j.state()}
		switch i, shared := rowOf[key]; {
		case j.isRunning():
			l.running = append(l.running, r)
		case shared && !l.groups("d"):
			l.waiting[i].tasks = append(l.waiting[i].tasks, j.id.Index)
		default:
			rowOf[key] = len(l.waiting)
			l.waiting = append(l.waiting, r)
		}
	}
}

// tenant is a running job in one instance.
type tenant struct {
	row
	siteinfo.Share
	// leads is set on the host of the job's script.
	leads bool
}

func (r row) tenants() (all []tenant) {
	for i, s := range r.shares() {
		all = append(all, tenant{r, s, i == 0})
	}
	return all
}

// tenants returns the running jobs under the names of their instances.
func (l *listing) tenants() map[string][]tenant {
	byInstance := map[string][]tenant{}
	for _, r := range l.running {
		for _, t := range r.tenants() {
			name := r.Queue + "@" + t.Host
			byInstance[name] = append(byInstance[name], t)
		}
	}
	return byInstance
}

// roles has a word for the script, if it runs here, and one for each slot of a parallel job.
func (t tenant) roles() (roles []string) {
	if t.leads {
		roles = append(roles, "MASTER")
	}
	if t.slots() > 1 {
		roles = append(roles, slices.Repeat([]string{"SLAVE"}, t.Slots)...)
	}
	return roles
}

// offer is a resource of an instance or a host, as -F shows it. Its source is h for the host or q for the queue, and
// then l for a load, c for what is counted, or f for a fixed value.
type offer struct{ source, name, value string }

func hostOffers(h siteinfo.Host, used occupancy) []offer {
	offers := []offer{
		{"hl", "arch", front.Arch}, {"hl", "num_proc", pbs.NonZero(h.Slots)},
		{"hl", "mem_total", scaled(h.Memory, 3)}, {"hl", "mem_free", scaled(h.FreeMemory, 3)},
		{"hl", "virtual_free", scaled(h.FreeMemory, 3)},
		{"hc", "slots", cmp.Or(pbs.NonZero(used.free(h)), "0")},
	}
	for _, property := range h.Properties {
		offers = append(offers, offer{"hf", property, "1"})
	}
	return offers
}

func (c *call) offers(l *listing, i instance) []offer {
	if !l.has("-F") {
		return nil
	}
	offers := append(hostOffers(i.host, l.used), offer{"qf", "qname", i.queue.Name}, offer{"qf", "hostname", i.host.Name},
		offer{"qf", "h_rt", strings.ToLower(c.queueLimit(i.queue, "walltime"))})
	return named(offers, l.list("-F"))
}

// named keeps the offers with one of the names, or all if there is none.
func named(offers []offer, names []string) []offer {
	names = mapped(names, front.FullName)
	return cli.Filtered(offers, func(o offer) bool { return len(names) == 0 || slices.Contains(names, o.name) })
}
