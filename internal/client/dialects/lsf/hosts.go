package lsf

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// maxHosts bounds the hosts of -m.
const maxHosts = 10_000

// HostType returns LSF's name for this kind of machine. A cluster's hosts are taken to be all of one kind.
func HostType() string {
	return cmp.Or(map[string]string{"amd64": "X86_64", "arm64": "LINUX_ARM64"}[runtime.GOARCH], "LINUX")
}

// NoSuchHost returns LSF's words for an unknown host.
func NoSuchHost(name string) string {
	return fmt.Sprintf("%.200s: Bad host name, host group name or cluster name", name)
}

// selection is one select[].
type selection struct {
	option     submit.Option
	conditions []condition
}

// hostFilter is a test that only a list of hosts can express.
type hostFilter struct {
	option submit.Option
	admits func(siteinfo.Host) bool
	// named stand in for the site's hosts where those are not known. There are none if the test needs more than names.
	named []string
}

// placing is what -m and the selections ask of hosts.
type placing struct {
	*job
	features []string
	filters  []hostFilter
}

func (j *job) settleHosts() error {
	p := &placing{job: j}
	if o := j.given["-m"]; o.Name != "" {
		if err := j.record(o, p.readHosts(o)); err != nil {
			return err
		}
	}
	for _, s := range j.selections {
		for _, c := range s.conditions {
			if err := j.record(s.option, p.readCondition(s.option, c)); err != nil {
				return err
			}
		}
	}
	if len(p.filters) == 0 {
		return nil
	}
	if err := p.listHosts(); err != nil {
		return j.record(p.filters[len(p.filters)-1].option, header.Refuse("%v", err))
	}
	return nil
}

// readHosts reads -m. A host group is a property of hosts.
func (p *placing) readHosts(o submit.Option) header.Outcome {
	allowed, avoided := map[string]bool{}, map[string]bool{}
	var named []string
	outcome := header.Exact("the hosts that the job may use")
	for word := range strings.FieldsSeq(o.Value()) {
		word, isAvoided := strings.CutPrefix(word, "~")
		word, _, isPreferred := strings.Cut(word, "+")
		if isPreferred {
			outcome = header.Approximate("the job may use any of these hosts, with no preference")
		}
		names, err := hostrange.Expand(strings.ReplaceAll(word, ":", "-"), maxHosts-len(named))
		if err != nil || strings.Contains(word, "!") {
			return header.Refuse("a job's first host cannot be chosen").Unless(err)
		}
		named = append(named, names...)
		for _, name := range names {
			map[bool]map[string]bool{false: allowed, true: avoided}[isAvoided][shortName(name)] = true
		}
	}
	everyHost := allowed["others"] || allowed["all"] || len(allowed) == 0
	named = slices.DeleteFunc(named, func(name string) bool { return name == "others" || name == "all" })
	known := map[string]bool{}
	for _, h := range p.site.Hosts() {
		for _, name := range namesOf(h) {
			known[name] = true
		}
	}
	for _, name := range named {
		if len(known) > 0 && !known[shortName(name)] {
			p.phrase = Error{Words: NoSuchHost(name), Complete: true}
			return header.Refuse("%s is no host, and no property of one; lshosts lists them", name)
		}
	}
	admits := func(h siteinfo.Host) bool {
		in := func(set map[string]bool) bool {
			return slices.ContainsFunc(namesOf(h), func(name string) bool { return set[name] })
		}
		return (everyHost || in(allowed)) && !in(avoided)
	}
	if len(named) > 0 {
		p.filters = append(p.filters, hostFilter{o, admits, named})
	}
	return outcome
}

func shortName(host string) string {
	short, _, _ := strings.Cut(strings.ToLower(host), ".")
	return short
}

// namesOf returns the words of -m that stand for a host.
func namesOf(h siteinfo.Host) []string {
	names := []string{shortName(h.Name)}
	for _, property := range h.Properties {
		names = append(names, shortName(property))
	}
	return names
}

// property returns the property that a condition asks a host to have, or with ! to lack. A model is taken for one.
func (c condition) property() (entry string, is bool) {
	negated := c.negated
	switch {
	case c.test == nil:
		return "", false
	case c.Name == "defined" && c.Subject != "":
		entry = c.Subject
	case c.Name == "model" && c.isEquality():
		entry, negated = c.With, negated != (c.Compared == "!=")
	case c.Compared == "" && c.Subject == "" && !isFact(c.Name):
		entry = c.Name
	}
	entry = unquote(entry)
	if entry == "" || strings.ContainsAny(entry, ":|!+ ") {
		return "", false
	}
	if negated {
		entry = "!" + entry
	}
	return entry, true
}

func (t *test) isEquality() bool { return slices.Contains([]string{"==", "=", "!="}, t.Compared) }

// isFact reports whether a name is of something that is known of each host.
func isFact(name string) bool {
	return slices.Contains([]string{"hname", "type", "ncpus", "maxmem", "mem", "ngpus", "ngpus_physical", "server"}, name)
}

func (p *placing) readCondition(o submit.Option, c condition) header.Outcome {
	var properties []string
	for _, choice := range c.choices() {
		if entry, is := choice.property(); is {
			properties = append(properties, entry)
		}
	}
	if len(properties) == len(c.choices()) {
		return p.requireProperty(o, c, properties)
	}
	if c.test != nil && !c.negated {
		if outcome, settled := p.readTest(o, c.test); settled {
			return outcome
		}
	}
	filter := hostFilter{option: o}
	byNames := true
	for _, t := range c.tests() {
		if _, err := p.judge(t, siteinfo.Host{}); err != nil {
			return header.Refuse("%v", err)
		}
		byNames = byNames && t.Name == "hname"
		filter.named = append(filter.named, unquote(t.With))
	}
	if !byNames {
		filter.named = nil
	}
	filter.admits = func(h siteinfo.Host) bool {
		return c.holds(func(t *test) bool {
			passes, _ := p.judge(t, h)
			return passes
		})
	}
	p.filters = append(p.filters, filter)
	return header.Exact("the hosts that the job may use")
}

func (p *placing) requireProperty(o submit.Option, c condition, choices []string) header.Outcome {
	p.features = append(p.features, strings.Join(choices, "|"))
	p.SetResource("feature", strings.Join(p.features, ":"), o.Position)
	if slices.ContainsFunc(c.tests(), func(t *test) bool { return t.Name == "model" }) {
		return header.Approximate("a model is taken for a property of hosts")
	}
	return header.Exact("the properties of the job's hosts")
}

// readTest settles a test that needs no list of hosts.
func (p *placing) readTest(o submit.Option, t *test) (outcome header.Outcome, settled bool) {
	isFloor := t.Compared == ">" || t.Compared == ">="
	passes, err := p.judge(t, siteinfo.Host{GPUs: int(p.gpus.amount)})
	switch {
	case t.Name == "mem" && isFloor && err == nil && p.hasMemory():
		return header.Exact("the hosts have room for the memory that the job reserves"), true
	case t.Name == "mem" && isFloor && err == nil:
		floor, _ := parseFigure(o, t.With)
		floor.unit, floor.scope = cmp.Or(floor.unit, p.site.Vocabulary().LSFMemoryUnit), api.PerHost
		if floor.amount > 0 {
			p.reserve(floor)
			p.Default(pbs.AttrUnlimitedMemory, pbs.FormatBool(true))
		}
		return header.Approximate("this much memory is reserved"), true
	case passes && (t.Name == "type" || t.Name == "server" || isGPUs(t.Name) && isFloor):
		return header.Exact("every host that could take the job passes this"), true
	case !isFact(t.Name) && t.Compared != "":
		return header.Ignore(fmt.Sprintf("the site does not measure %.80s", t.Name)), true
	}
	return outcome, false
}

// judge tries a test on a host. Free memory counts as all that the host has.
func (p *placing) judge(t *test, h siteinfo.Host) (bool, error) {
	with := unquote(t.With)
	if entry, is := (condition{test: t}).property(); is {
		return translate.MeetsFeature(entry, func(name string) bool { return slices.Contains(h.Properties, name) }), nil
	}
	switch {
	case t.Name == "server":
		return true, nil
	case t.Name == "hname" && t.isEquality():
		return translate.SameHost(with, h.Name) != (t.Compared == "!="), nil
	case t.Name == "type" && t.isEquality():
		same := slices.Contains([]string{"ANY", "LOCAL", "LINUX", "LINUX64", HostType()}, strings.ToUpper(with))
		return same != (t.Compared == "!="), nil
	}
	have, known := map[string]int64{
		"ncpus": int64(h.Slots), "ngpus": int64(h.GPUs), "ngpus_physical": int64(h.GPUs), "mem": h.Memory, "maxmem": h.Memory,
	}[t.Name]
	bound, err := parseFigure(submit.Option{}, cmp.Or(with, "0"))
	if !known || err != nil || t.Subject != "" {
		return false, fmt.Errorf("hosts cannot be chosen by this test of %.80s", t.Name)
	}
	if strings.HasSuffix(t.Name, "mem") {
		bound.amount *= float64(cmp.Or(bound.unit, p.site.Vocabulary().LSFMemoryUnit))
	}
	order := cmp.Compare(float64(have), bound.amount)
	operators := map[int][]string{-1: {"<", "<=", "!="}, 0: {"<=", ">=", "==", "="}, 1: {">", ">=", "!=", ""}}
	return slices.Contains(operators[order], t.Compared), nil
}

// listHosts lists the hosts that pass every filter. If the filters only rule some out by name, it lists those instead,
// so that a host which is added later can take the job.
func (p *placing) listHosts() error {
	hosts := p.site.Hosts()
	byNames := !slices.ContainsFunc(p.filters, func(f hostFilter) bool { return f.named == nil })
	if len(hosts) == 0 {
		if !byNames {
			return errors.New("the site's hosts are not known, so none can be chosen by this; name them")
		}
		seen := map[string]bool{}
		for _, f := range p.filters {
			for _, name := range f.named {
				if !seen[name] {
					hosts = append(hosts, siteinfo.Host{Name: name})
				}
				seen[name] = true
			}
		}
	}
	passes := func(h siteinfo.Host) bool {
		return !slices.ContainsFunc(p.filters, func(f hostFilter) bool { return !f.admits(h) })
	}
	var allowed, excluded []string
	for _, h := range hosts {
		if passes(h) {
			allowed = append(allowed, h.Name)
		} else {
			excluded = append(excluded, h.Name)
		}
	}
	switch at := p.filters[len(p.filters)-1].option.Position; {
	case byNames && passes(siteinfo.Host{Name: "\x00"}):
		p.SetResource("excludenodes", strings.Join(excluded, ":"), at)
	case len(allowed) == 0:
		return errors.New("no host passes this; lshosts lists them")
	default:
		p.SetResource("hostlist", strings.Join(allowed, "+"), at)
	}
	return nil
}
