package translate

import (
	"cmp"
	"slices"
	"strings"
)

// layOut turns the words for processors into the request's groups.
func (p *parser) layOut() error {
	groups, used := p.groups()
	source := used[0]
	if !p.has(source) {
		source = "the default of one"
	}
	const coreWords = "nodes select procs ncpus tpn mpiprocs ompthreads size mppwidth mppnppn mppdepth"
	for name := range strings.FieldsSeq(coreWords) {
		if p.has(name) && !slices.Contains(used, name) && (name != "nodes" || !p.plainNodes()) {
			p.note(Ignored, p.given[name],
				Overridden.Because("the job's cores are given by %s, with which this has no meaning", source))
			if p.contradicts(name, groups) {
				p.refuseLast()
			}
		}
	}
	if tooLarge(groups) {
		return refuse(BadValue, p.given[used[0]],
			OutOfRange.Because("the job would have more than %d cores or ranks", maxCount))
	}
	groups = p.addGPUs(groups)
	for i := range groups {
		g := &groups[i]
		g.Features = append(g.Features, p.properties...)
		if p.arrangement != "" {
			g.Spread = p.arrangement == "scatter" || p.arrangement == "vscatter"
		}
	}
	p.request.Pack = p.arrangement == "pack"
	p.request.Groups = groups
	p.addGresGPUs()
	p.scopeMemory(used[0])
	return nil
}

// contradicts reports whether a word that did not shape the groups asks for other hosts than they do.
func (p *parser) contradicts(name string, groups []Group) bool {
	switch name {
	case "nodes", "select":
		return true
	case "tpn":
		return slices.ContainsFunc(groups, func(g Group) bool { return g.Cores != p.tpn })
	case "procs":
		return p.procs != (&Request{Groups: groups}).Processors()
	}
	return false
}

// plainNodes reports whether nodes is absent or is the 1 that a queue's default adds to any job.
func (p *parser) plainNodes() bool { return !p.has("nodes") || p.given["nodes"].Value == "1" }

// groups returns the groups and the names that shaped them, the main one first.
func (p *parser) groups() (groups []Group, used []string) {
	switch {
	case p.has(Tasks):
		return p.tasks, []string{Tasks}
	case p.has("select") && p.plainNodes():
		return p.selected, []string{"select"}
	case p.procs > 0:
		groups, used = inChunks(p.procs, p.tpn, 1), []string{"procs", "tpn", "nodes", "ncpus"}
		if p.ncpus > 0 {
			return append([]Group{p.singleChunk()}, groups...), append(used, "mpiprocs", "ompthreads")
		}
		return append(p.nodes, groups...), used
	case p.ncpus == 0 && p.mppwidth > 0 && p.plainNodes():
		p.note(Approximated, p.given["mppwidth"],
			Reinterpreted.Because("Cray's processing elements are read as processors; aprun is not provided"))
		return inChunks(p.mppwidth, p.mppnppn, max(p.mppdepth, 1)), []string{"mppwidth", "mppnppn", "mppdepth"}
	case p.ncpus == 0 && p.size > 0 && p.plainNodes():
		p.note(Approximated, p.given["size"], Reinterpreted.Because("Cray's size is read as procs; aprun is not provided"))
		return inChunks(p.size, p.tpn, 1), []string{"size", "tpn"}
	case p.tpn > 0 && isNumber(p.given["nodes"].Value):
		count := p.nodes[0].Count
		p.note(Approximated, p.given["tpn"], Reinterpreted.Because("nodes=%d is read as a number of tasks, as Moab does",
			count).Advise("write nodes=N:ppn=P for N hosts"))
		return inChunks(count, p.tpn, 1), []string{"nodes", "tpn"}
	case p.has("nodes"):
		return p.nodes, []string{"nodes"}
	}
	return []Group{p.singleChunk()}, []string{"ncpus", "mpiprocs", "ompthreads"}
}

func (p *parser) singleChunk() Group {
	cores := max(p.ncpus, 1)
	ranks := cores
	if p.request.Pro {
		ranks = cmp.Or(p.mpiprocs, 1)
	}
	return Group{Count: 1, Cores: cores, Ranks: ranks, Threads: cmp.Or(p.ompthreads, cores)}
}

// inChunks lays out ranks of depth cores each: perHost on every host and the rest on one more, or anywhere if
// perHost is zero.
func inChunks(ranks, perHost, depth int) []Group {
	if perHost == 0 {
		return []Group{{Count: ranks, Cores: depth, Ranks: 1, Threads: depth}}
	}
	var groups []Group
	for _, g := range []Group{{Count: ranks / perHost, Ranks: perHost}, {Count: 1, Ranks: ranks % perHost}} {
		if g.Count > 0 && g.Ranks > 0 {
			g.Cores, g.Threads, g.Spread = g.Ranks*depth, depth, true
			groups = append(groups, g)
		}
	}
	return groups
}

func chunks(groups []Group) int {
	total := 0
	for _, g := range groups {
		total += g.Count
	}
	return total
}

func gpusOf(groups []Group) int {
	total := 0
	for _, g := range groups {
		total += g.Count * g.GPUs
	}
	return total
}

func tooLarge(groups []Group) bool {
	room := maxCount
	for _, g := range groups {
		width := max(g.Cores, g.Ranks)
		if width > room/g.Count {
			return true
		}
		room -= g.Count * width
	}
	return false
}

// addGPUs applies gpus= and ngpus=. Beside nodes, gpus counts per node; otherwise both count for the whole job.
func (p *parser) addGPUs(groups []Group) []Group {
	name, wanted := "gpus", p.gpus
	if p.ngpus > 0 {
		if p.gpus > 0 {
			p.note(Ignored, p.given["gpus"], Overridden.Because("ngpus gives the job's GPUs"))
			if p.gpus > p.ngpus {
				p.refuseLast()
			}
		}
		name, wanted = "ngpus", p.ngpus
	}
	each := wanted
	switch total := chunks(groups); {
	case wanted == 0:
		return groups
	case slices.ContainsFunc(groups, func(g Group) bool { return g.GPUs > 0 }):
		p.note(Ignored, p.given[name], Overridden.Because("the nodes or chunks already name their GPUs"))
		if wanted > gpusOf(groups) {
			p.refuseLast()
		}
		return groups
	case name == "gpus" && !p.plainNodes() && p.procs == 0:
	case wanted%total == 0:
		each = wanted / total
	default:
		p.note(Approximated, p.given[name],
			Reinterpreted.Because("the GPUs are all on the job's first host").Advise("ask for nodes=N:gpus=G to spread them"))
		first := groups[0]
		first.Count, first.GPUs, first.Features = 1, wanted, slices.Clone(first.Features)
		groups[0].Count--
		if groups[0].Count == 0 {
			groups = groups[1:]
		}
		return append([]Group{first}, groups...)
	}
	for i := range groups {
		groups[i].GPUs = each
	}
	return groups
}
