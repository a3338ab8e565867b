package gridengine

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Type is the type of a resource's value, as qconf -sc names it.
type Type string

// The types.
const (
	Time    Type = "TIME"
	Memory  Type = "MEMORY"
	Integer Type = "INT"
	Boolean Type = "BOOL"
	String  Type = "STRING"
	HostSet Type = "HOST"
)

// meaning is what a resource does to a job.
type meaning int

const (
	noEffect meaning = iota
	hardTime
	softTime
	cpuTime
	// addressSpace limits the address space, and memoryLimit the memory in use. memoryRoom only chooses a host.
	addressSpace
	memoryLimit
	memoryRoom
	fileSize
	gpus
	counted
	property
	exclusive
	hostName
	hostMemory
	hostSlots
	architecture
	queueName
	slotCount
)

// Complex is a resource that -l may name.
type Complex struct {
	Name, Shortcut string
	Type           Type
	// Scope is what an amount is for: [api.PerSlot], [api.PerHost] or [api.PerJob].
	Scope string
	// Consumable is set for what the site has named as counted.
	Consumable bool

	meaning meaning
	// guessed is set for a name that the site has not defined.
	guessed bool
}

// builtIn returns the resources that every site has. Workflow tools write a job's total as mem_free, virtual_free and
// h_rss, so those are not multiplied by the slots unless the site says so.
func builtIn() []Complex {
	row := func(name, shortcut string, t Type, scope string, m meaning) Complex {
		return Complex{Name: name, Shortcut: cmp.Or(shortcut, name), Type: t, Scope: scope, meaning: m}
	}
	list := []Complex{
		row("arch", "a", String, "", architecture),
		row("exclusive", "excl", Boolean, "", exclusive),
		row("h_rt", "", Time, "", hardTime),
		row("s_rt", "", Time, "", softTime),
		row("h_cpu", "", Time, api.PerSlot, cpuTime),
		row("s_cpu", "", Time, "", noEffect),
		row("h_fsize", "", Memory, "", fileSize),
		row("s_fsize", "", Memory, "", fileSize),
		row("hostname", "h", HostSet, "", hostName),
		row("mem_free", "mf", Memory, api.PerHost, memoryRoom),
		row("virtual_free", "vf", Memory, api.PerHost, memoryRoom),
		row("mem_total", "mt", Memory, api.PerHost, hostMemory),
		row("num_proc", "p", Integer, "", hostSlots),
		row("qname", "q", String, "", queueName),
		{Name: "slots", Shortcut: "s", Type: Integer, Scope: api.PerSlot, Consumable: true, meaning: slotCount},
	}
	for _, prefix := range []string{"h_", "s_"} {
		list = append(list,
			row(prefix+"vmem", "", Memory, api.PerSlot, addressSpace), row(prefix+"data", "", Memory, api.PerSlot, memoryLimit),
			row(prefix+"rss", "", Memory, api.PerHost, memoryLimit),
			row(prefix+"stack", "", Memory, "", noEffect), row(prefix+"core", "", Memory, "", noEffect))
	}
	return list
}

// FullName returns the name that a shortcut stands for.
func FullName(name string) string {
	full := map[string]string{
		"a": "arch", "excl": "exclusive", "h": "hostname", "mf": "mem_free", "vf": "virtual_free", "mt": "mem_total",
		"p": "num_proc", "q": "qname", "s": "slots",
	}
	return cmp.Or(full[name], name)
}

// named returns the built-in resources, and the site's names for memory and GPUs.
func (s *Site) named() []Complex {
	list := builtIn()
	define := func(resources []api.SiteResource, t Type, m meaning) {
		for _, r := range resources {
			c := Complex{Name: r.Name, Shortcut: r.Name, Type: t, meaning: m}
			if i := slices.IndexFunc(list, func(c Complex) bool { return c.Name == FullName(r.Name) }); i >= 0 {
				c = list[i]
				list = slices.Delete(list, i, i+1)
			}
			c.Consumable, c.Scope = true, api.PerJob
			if r.PerSlot {
				c.Scope = api.PerSlot
			}
			list = append(list, c)
		}
	}
	define(s.Vocabulary().MemoryResources, Memory, memoryLimit)
	define(s.Vocabulary().GPUResources, Integer, gpus)
	return list
}

// ofHosts returns the resources that stand for the nodes' generic resources and properties.
func (s *Site) ofHosts() (list []Complex) {
	for _, name := range s.Counted() {
		list = append(list,
			Complex{Name: name, Shortcut: name, Type: Integer, Scope: api.PerJob, Consumable: true, meaning: counted})
	}
	for _, name := range s.Properties() {
		list = append(list, Complex{Name: name, Shortcut: name, Type: Boolean, meaning: property})
	}
	return list
}

// Complexes returns the site's resources, sorted by name.
func (s *Site) Complexes() []Complex {
	list := append(s.named(), s.ofHosts()...)
	slices.SortStableFunc(list, func(a, b Complex) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(list, func(a, b Complex) bool { return a.Name == b.Name })
}

// guess returns the usual sense of a name that many sites define.
func (s *Site) guess(r Resource) (Complex, bool) {
	c := Complex{Name: r.Name, guessed: true}
	switch r.Name {
	case "mem", "tmem", "rmem", "m_mem_free", "mem_req", "mem_requested", "mem_per_core", "mres", "ram_free":
		c.Type, c.Scope, c.meaning = Memory, api.PerSlot, memoryLimit
		return c, s.guesses() && len(s.Vocabulary().MemoryResources) == 0
	case "gpu", "gpus", "ngpus", "cuda":
		c.Type, c.Scope, c.meaning = Integer, api.PerJob, gpus
		return c, s.guesses() && len(s.Vocabulary().GPUResources) == 0
	}
	c.Type, c.meaning = Boolean, property
	return c, !s.HasServer() && strings.EqualFold(r.Value, "true")
}

func (s *Site) complexOf(r Resource) (Complex, error) {
	isIt := func(c Complex) bool { return c.Name == r.Name }
	named := s.named()
	if i := slices.IndexFunc(named, isIt); i >= 0 {
		return named[i], nil
	}
	if c, guessed := s.guess(r); guessed {
		return c, nil
	}
	ofHosts := s.ofHosts()
	if i := slices.IndexFunc(ofHosts, isIt); i >= 0 {
		return ofHosts[i], nil
	}
	return Complex{}, rejectf(r.option, `unknown resource "%s"`, r.Name).advise("qconf -sc lists the resources; " +
		"a site adds its own as memory_resources, gpu_resources, and the properties and gres of nodes")
}

// demand is a resource that has been checked.
type demand struct {
	Resource
	kind Complex
	// amount is seconds, bytes, a count, or 1 for true.
	amount     int64
	expression expression
}

func (s *Site) check(r Resource) (demand, error) {
	kind, err := s.complexOf(r)
	if err != nil {
		return demand{}, err
	}
	d := demand{Resource: r, kind: kind}
	var ok bool
	var noun, form string
	switch kind.Type {
	case Time:
		d.amount, ok = parseSeconds(r.Value)
		noun, form = "a time value", "write seconds, or HOURS:MINUTES:SECONDS"
		if d.amount != unlimited {
			d.Value = strconv.FormatInt(d.amount, 10)
		}
	case Memory:
		d.amount, ok = parseBytes(r.Value)
		noun, form = "a memory value", "write a number with K, M, G or T, such as 4G"
	case Integer:
		d.amount, ok = parseCount(r.Value)
		noun, form = "an integer value", "write a whole number"
	case Boolean:
		d.amount, ok = parseCount(r.Value)
		ok = ok && d.amount <= 1
		noun, form = "a boolean value", "write true or false"
	case String, HostSet:
		d.expression, ok = parseExpression(r.Value)
		noun, form = "a valid expression", "write names or patterns, joined by |, & and !"
	}
	if !ok {
		return demand{}, rejectf(r.option, `attribute "%s" is not %s`, r.Name, noun).advise("%s", form)
	}
	return d, nil
}

// admits reports whether a host offers what is asked for.
func (d demand) admits(h siteinfo.Host) bool {
	switch d.kind.meaning {
	case hostName:
		return d.expression.holds(NamesOf(h))
	case hostMemory, memoryRoom:
		return h.Memory >= d.amount
	case hostSlots:
		return int64(h.Slots) == d.amount
	case gpus:
		return int64(h.GPUs) >= d.amount
	case property:
		return slices.Contains(h.Properties, d.Name) == (d.amount == 1)
	case architecture:
		// Other releases have other names for the same machines.
		cpu := strings.TrimPrefix(Arch, "lx")
		names := []string{Arch, "lx24" + cpu, "lx26" + cpu, "linux" + strings.Replace(cpu, "amd", "x", 1)}
		return slices.ContainsFunc(names, d.expression.matches)
	default:
		return true
	}
}

// Filter returns the test that a value of -l makes of a host in a queue. The queue may be empty for any.
func (s *Site) Filter(list string) (func(queue string, h siteinfo.Host) bool, error) {
	var demands []demand
	for _, r := range parseResources(commandOption("-l", list)) {
		d, err := s.check(r)
		if err != nil {
			return nil, cmp.Or(s.Err(), err)
		}
		demands = append(demands, d)
	}
	return func(queue string, h siteinfo.Host) bool {
		return !slices.ContainsFunc(demands, func(d demand) bool {
			return !d.admits(h) || (d.kind.meaning == queueName && queue != "" && !d.expression.matches(queue))
		})
	}, nil
}
