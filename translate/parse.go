package translate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
)

// Dialect says whose reading applies where Torque and PBS Pro give a word different meanings.
type Dialect int

// The dialects.
const (
	Torque Dialect = iota
	PBSPro
)

const maxNice = 19

// Parse turns a resource list into a request. A later entry of a name replaces an earlier one, except that
// [Tasks], excludenodes and flags add up. With no word for processors, the request is for one core. Dependencies are
// no part of it. The error is an [*Error]; before a job is admitted, see also [Request.Refusals].
func Parse(resources []Resource, dialect Dialect) (Request, []Finding, error) {
	return Conventions{}.Parse(resources, dialect)
}

// Parse is like the function of that name, for a site with these conventions.
func (c Conventions) Parse(resources []Resource, dialect Dialect) (Request, []Finding, error) {
	p := &parser{conventions: c, dialect: dialect, given: map[string]Resource{}}
	list := p.merge(resources)
	p.request.Pro = dialect == PBSPro || slices.ContainsFunc(list, func(r Resource) bool { return isProOnly(r.Name) })
	if err := p.checkConflicts(); err != nil {
		return Request{}, nil, err
	}
	for _, r := range list {
		if err := p.checkName(r); err != nil {
			return Request{}, nil, err
		}
		if err := p.read(r); err != nil {
			return Request{}, nil, refuse(BadValue, r, err)
		}
	}
	if err := p.layOut(); err != nil {
		return Request{}, nil, err
	}
	p.judgeSiteResources()
	for _, r := range list {
		p.request.sources = append(p.request.sources, source{Resource: r, Level: cmp.Or(p.levels[r], Exact)})
	}
	return p.request, p.findings, nil
}

// parser collects what the entries of a list say. The words for processors depend on each other, so they become
// groups only at the end.
type parser struct {
	conventions Conventions
	dialect     Dialect
	request     Request
	findings    []Finding
	given       map[string]Resource
	levels      map[Resource]Level

	nodes, selected, tasks []Group
	// Counts are zero if they were not given.
	procs, ncpus, tpn, mpiprocs, ompthreads, gpus, ngpus int
	size, mppwidth, mppnppn, mppdepth                    int
	// arrangement is place's first word.
	arrangement string
	properties  []string
	// exactNodes is set by nmatchpolicy:exactnode, and nodesAreCores once a bare count has been read as cores.
	exactNodes, nodesAreCores bool
}

// merge returns the entries that count, in the order of the list.
func (p *parser) merge(resources []Resource) []Resource {
	all := make([]Resource, 0, len(resources))
	for _, r := range resources {
		r.Value = strings.TrimSpace(r.Value)
		if r.Name == Extensions {
			all = append(all, p.extensions(r)...)
		} else {
			all = append(all, r)
		}
	}
	kept := make([]Resource, 0, len(all))
	for _, r := range slices.Backward(all) {
		switch {
		case r.Name == "depend":
		case !p.has(r.Name) || slices.Contains([]string{Tasks, "excludenodes", "flags"}, r.Name):
			p.given[r.Name] = r
			kept = append(kept, r)
		default:
			p.checkReplaced(r)
		}
	}
	slices.Reverse(kept)
	return kept
}

func (p *parser) has(name string) bool {
	_, given := p.given[name]
	return given
}

func (p *parser) checkConflicts() error {
	if p.has(Tasks) {
		for name := range strings.FieldsSeq("nodes procs ncpus tpn select size mppwidth mem pmem vmem pvmem") {
			if p.has(name) {
				return refuse(Conflict, p.given[name],
					Overridden.Because("cannot be asked for together with -L, which gives both cores and memory").
						Advise("drop one of them"))
			}
		}
	}
	if p.has("nodes") && p.has("ncpus") {
		return refuse(Conflict, p.given["ncpus"],
			Overridden.Because("cannot be asked for together with nodes").Advise("write nodes=N:ppn=P, or ncpus alone"))
	}
	if p.dialect == PBSPro && p.has("select") && !p.plainNodes() {
		return refuse(Conflict, p.given["nodes"],
			Overridden.Because("cannot be asked for together with select").Advise("drop one of them"))
	}
	return nil
}

func (p *parser) checkName(r Resource) error {
	switch {
	case r.Name == "nodect" || r.Name == "procct" || r.Name == "neednodes":
		return refuse(BadValue, r, Misplaced.Because("the server works this out").Advise("ask for nodes or procs"))
	case r.Name == Tasks || Known(r.Name):
		return nil
	case isNQSV(r.Name):
		return refuse(ForeignResource, r, UnknownName.Because("a resource of NEC's NQSV, which also uses #PBS lines").
			Advise("write walltime, nodes and mem instead"))
	}
	meaning := likelyMeaning(r.Name)
	if p.request.Pro && meaning == "" {
		return nil
	}
	fix := cmp.Or(meaning, "qsub --help lists the usual ones")
	return refuse(UnknownResource, r, UnknownName.Because("no such resource").Advise("%s", fix))
}

// read takes in one entry.
func (p *parser) read(r Resource) (err error) {
	request := &p.request
	switch r.Name {
	case "procs":
		p.procs, err = parseCount(r.Value, 1)
	case "ncpus":
		p.ncpus, err = parseCount(r.Value, 1)
	case "mpiprocs":
		p.mpiprocs, err = parseCount(r.Value, 1)
	case "ompthreads":
		p.ompthreads, err = parseCount(r.Value, 1)
	case "ngpus":
		p.ngpus, err = parseCount(r.Value, 0)
	case "size":
		p.size, err = parseCount(r.Value, 0)
	case "mppwidth":
		p.mppwidth, err = parseCount(r.Value, 0)
	case "mppnppn":
		p.mppnppn, err = parseCount(r.Value, 0)
	case "mppdepth":
		p.mppdepth, err = parseCount(r.Value, 0)
	case "nodes":
		err = p.readNodes(r)
	case "select":
		err = p.readSelect(r)
	case "place":
		err = p.readPlace(r)
	case Tasks:
		err = p.readTasks(r)
	case "tpn":
		p.tpn, err = parseCount(strings.TrimSuffix(r.Value, "+"), 1)
	case "feature":
		p.properties, err = p.features(r, r.Value)
	case "host", "hostlist":
		p.readHosts(r)
	case "excludenodes":
		p.readExcluded(r)
	case "flags", "jobflags":
		p.readFlags(r)
	case "gpus":
		err = p.readGPUs(r)
	case "naccesspolicy":
		p.readAccessPolicy(r)
	case "signal":
		err = p.readSignal(r)
	case "walltime":
		request.Walltime, err = parseTime(r.Value)
	case "cput":
		request.CPUTime, err = parseTime(r.Value)
	case "pcput":
		request.ProcessCPUTime, err = parseTime(r.Value)
	case "mem":
		request.Memory, err = parseBytes(r.Value)
	case "vmem":
		request.VirtualMemory, err = parseBytes(r.Value)
	case "pmem":
		request.ProcessMemory, err = parseBytes(r.Value)
	case "pvmem":
		request.ProcessVirtualMemory, err = parseBytes(r.Value)
	case "file":
		request.FileSize, err = parseBytes(r.Value)
	case "nice":
		err = p.readNice(r)
	case "prologue":
		request.Prologue, err = parsePath(r.Value)
	case "epilogue":
		request.Epilogue, err = parsePath(r.Value)
	case "wd":
		request.StartInWorkDir, err = parseSwitch(r.Value)
	default:
		if kindOf(r.Name) != textKind {
			_, err = canonical(r)
		}
		request.Site = append(request.Site, r)
	}
	return err
}

func (p *parser) readNice(r Resource) error {
	if strings.HasPrefix(r.Value, "-") {
		return OutOfRange.Because("a job may lower its priority but not raise it").Advise("write 0 to 19")
	}
	nice, err := parseCount(r.Value, 0)
	if nice > maxNice {
		p.note(Approximated, r, Reinterpreted.Because("19 is the lowest priority"))
	}
	p.request.Nice = min(nice, maxNice)
	return err
}

func parsePath(text string) (string, error) {
	if text == "" || strings.ContainsAny(text, "\x00\n") {
		return "", Problem{Cause: Malformed, Fix: "write the path of a script"}
	}
	return text, nil
}

// subject returns r as the user wrote it, cut to fit a message.
func subject(r Resource) string {
	const longest = 200
	r.Value = text.Shorten(r.Value, longest)
	if r.Name == Tasks {
		return Tasks + " " + r.Value
	}
	return r.Name + "=" + r.Value
}

func refuse(fault Fault, r Resource, why error) *Error {
	return &Error{Fault: fault, Resource: r.Name, Finding: r.finding(Refused, why)}
}

func (p *parser) note(level Level, r Resource, why Problem) {
	if p.levels == nil {
		p.levels = map[Resource]Level{}
	}
	p.levels[r] = level
	p.findings = append(p.findings, r.finding(level, why))
}

func (p *parser) noteTerm(level Level, r Resource, t term, why Problem) {
	f := Resource{t.Name, t.value(), r.Position}.finding(level, why)
	f.Subject = t.String()
	p.findings = append(p.findings, f)
}

// leaveToSite passes on a term of r as a resource of its own, once however many groups have it.
func (p *parser) leaveToSite(r Resource, t term) {
	if entry := (Resource{Name: t.Name, Value: t.value(), Position: r.Position}); !slices.Contains(p.request.Site, entry) {
		p.request.Site = append(p.request.Site, entry)
	}
}
