package translate

import "slices"

// Conventions are a site's readings of the words on which sites disagree. The zero value is Torque 6.1's.
type Conventions struct {
	// PackNodes lets the N of nodes=N:ppn=P share hosts, unless the job has -W x=nmatchpolicy:exactnode.
	PackNodes bool
	BareNodes BareNodes
	// PPNAsThreads makes ppn=P one Slurm task with P CPUs, and not P tasks.
	PPNAsThreads bool
	// MemoryPerNode and VirtualMemoryPerNode make mem and vmem count for each node, and not for the job.
	MemoryPerNode, VirtualMemoryPerNode bool
}

// BareNodes is what nodes=N asks for where it has no ppn.
type BareNodes int

// The readings of a bare nodes=N.
const (
	// BareHosts is one core on each of N hosts.
	BareHosts BareNodes = iota
	// BareCores is N cores anywhere.
	BareCores
	// BareWholeNodes is all cores of N hosts.
	BareWholeNodes
)

// followConventions adjusts one group of nodes=.
func (p *parser) followConventions(g *Group, hasPPN bool) {
	c := p.conventions
	g.OneTask = c.PPNAsThreads && hasPPN
	switch {
	case !hasPPN && c.BareNodes == BareWholeNodes:
		g.WholeHost = true
	case p.exactNodes:
	case !hasPPN && c.BareNodes == BareCores:
		g.Spread, p.nodesAreCores = false, true
	case c.PackNodes:
		g.Spread = false
	}
}

// scopeMemory gives mem and vmem to each node where the site reads them so. source is the word that shaped the groups.
func (p *parser) scopeMemory(source string) {
	r := &p.request
	if chunks(r.Groups) == 1 || source == "select" || source == Tasks {
		return
	}
	countsNodes := (source == "nodes" && !p.nodesAreCores) ||
		!slices.ContainsFunc(r.Groups, func(g Group) bool { return !g.Spread })
	perNode := func(name string, convention bool, amount int64) bool {
		if convention && amount > 0 && !countsNodes {
			p.note(Approximated, p.given[name],
				Reinterpreted.Because("the job asks for cores on any number of nodes, so this counts for the whole job").
					Advise("ask for nodes=N:ppn=P to have it on each"))
		}
		return convention && amount > 0 && countsNodes
	}
	if perNode("mem", p.conventions.MemoryPerNode, r.Memory) {
		r.giveEachChunk(r.Memory)
		r.Memory = 0
	}
	if perNode("vmem", p.conventions.VirtualMemoryPerNode, r.VirtualMemory) {
		r.ChunkVirtualMemory = r.VirtualMemory
		r.VirtualMemory = int64(min(float64(r.VirtualMemory)*float64(chunks(r.Groups)), maxBytes))
	}
}

// giveEachChunk leaves the old groups alone, since a copy of the request may share them.
func (r *Request) giveEachChunk(memory int64) {
	r.Groups = slices.Clone(r.Groups)
	for i := range r.Groups {
		r.Groups[i].Memory = max(r.Groups[i].Memory, memory)
	}
}
