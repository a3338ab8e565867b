package translate

import (
	"slices"
	"strconv"
	"strings"
)

const (
	mebibyte = 1 << 20
	// maxParts is the most components that Slurm allows a heterogeneous job.
	maxParts = 128
)

// layOut turns the groups into parts.
func (t *slurmer) layOut() {
	groups := t.joinByHost(t.narrowToOneHost(t.resolveGroups()))
	alone := chunks(groups) == 1
	for _, g := range groups {
		if !g.Spread && g.GPUs > 0 && !alone {
			g.Spread = true
			t.note(Approximated, t.layoutSource(),
				GPUsByNode.Because("Slurm counts GPUs by the node, so each chunk with GPUs gets a node of its own"))
		}
		t.job.Parts = append(t.job.Parts, t.partFor(g, g.Spread || alone))
	}
	t.job.Parts = t.mergeParts(t.job.Parts)
	t.chooseAllowedHosts()
	if len(t.job.Parts) <= maxParts {
		t.excludeNodes()
	}
	switch n := len(t.job.Parts); {
	case n > maxParts:
		t.note(Refused, t.layoutSource(),
			OutOfRange.Because("Slurm allows a job %d unlike groups", maxParts).Advise("make more of them alike"))
	case n > 1:
		const why = "becomes a heterogeneous job of %d parts that share no node; it starts later than a plain job, " +
			"and srun covers only the first part unless given --het-group=0-%d"
		t.note(Approximated, t.layoutSource(), Heterogeneous.Because(why, n, n-1))
	}
}

// resolveGroups returns the groups with all their memory, and with Host only where it is a host's name.
func (t *slurmer) resolveGroups() []Group {
	groups := slices.Clone(t.request.Groups)
	for i := range groups {
		g := &groups[i]
		g.Memory = t.request.ChunkMemory(*g)
		g.Features = slices.Clone(g.Features)
		if g.OneTask {
			g.Ranks = 1
		}
		if g.Host != "" && t.isFeature(g.Host) {
			g.Host, g.Features = "", append(g.Features, g.Host)
		} else if g.Host != "" {
			t.checkName(t.layoutSource(), "host", g.Host)
		}
	}
	return groups
}

func (t *slurmer) isFeature(word string) bool {
	_, mapped := t.site.Features[word]
	return mapped || t.site.IsFeature != nil && t.site.IsFeature(word)
}

// joinByHost makes one spread chunk of all chunks that must share a host.
func (t *slurmer) joinByHost(groups []Group) []Group {
	var joined []Group
	places := map[string]int{}
	for _, g := range groups {
		key := g.Host
		if t.request.Pack {
			key = ""
		} else if key == "" {
			joined = append(joined, g)
			continue
		}
		if _, found := places[key]; !found {
			places[key] = len(joined)
			joined = append(joined, Group{Count: 1, Spread: true})
		}
		node := &joined[places[key]]
		if node.Host == "" {
			node.Host = g.Host
		} else if g.Host != "" && g.Host != node.Host {
			t.note(Refused, t.source("place"),
				Contradictory.Because("the chunks name different hosts, so they cannot be packed on one"))
		}
		node.Cores += g.Count * g.Cores
		node.Ranks += g.Count * g.Ranks
		node.GPUs += g.Count * g.GPUs
		node.Memory = int64(min(float64(node.Memory)+float64(g.Count)*float64(g.Memory), maxBytes))
		node.WholeHost = node.WholeHost || g.WholeHost
		node.Features = append(node.Features, g.Features...)
	}
	return joined
}

func divideUp(a, b int64) int64 { return (a + b - 1) / b }

// partFor gives each chunk a node if byNode is set, and makes it a task otherwise.
func (t *slurmer) partFor(g Group, byNode bool) SlurmPart {
	part := SlurmPart{
		Tasks: g.Count, CPUsPerTask: g.Cores, GPUs: g.GPUs, Ranks: g.Ranks, WholeHost: g.WholeHost,
		Exclusive: t.request.Exclusive || g.WholeHost, Constraints: t.constraintsFor(g.Features),
		Avoided: negatedAmong(g.Features),
	}
	if g.Host != "" {
		part.Hosts = []string{g.Host}
	}
	if g.Ranks > g.Cores {
		t.note(Approximated, t.layoutSource(),
			MoreRanks.Because("there are more ranks than cores; the node file has them all, but plain srun starts fewer"))
	}
	if !byNode && !g.WholeHost {
		part.MemoryPerCPU = divideUp(divideUp(g.Memory, mebibyte), int64(g.Cores))
		if part.Exclusive && part.MemoryPerCPU > 0 {
			t.note(Approximated, t.layoutSource(), ExclusiveMemory.Because("on a node that a job has to itself, "+
				"Slurm asks for each core's memory times all of the node's cores; if no node has that much, ask for "+
				"place=scatter or nodes=N:ppn=P"))
		}
		return part
	}
	part.Nodes, part.TasksPerNode, part.MemoryPerNode = g.Count, 1, divideUp(g.Memory, mebibyte)
	if g.Ranks > 0 && g.Cores%g.Ranks == 0 {
		part.Tasks, part.TasksPerNode, part.CPUsPerTask = g.Count*g.Ranks, g.Ranks, g.Cores/g.Ranks
	}
	return part
}

// shape is what parts must have in common to be one.
type shape struct {
	tasksPerNode, cpusPerTask, gpus, ranks int
	memoryPerNode, memoryPerCPU            int64
	constraints, avoided                   string
	wholeHost                              bool
}

func shapeOf(p SlurmPart) shape {
	return shape{
		p.TasksPerNode, p.CPUsPerTask, p.GPUs, p.Ranks, p.MemoryPerNode, p.MemoryPerCPU,
		p.Constraints, strings.Join(p.Avoided, ","), p.WholeHost,
	}
}

// mergeParts makes one of parts that are alike. Slurm runs the script on the first of a part's nodes in its own order.
func (t *slurmer) mergeParts(parts []SlurmPart) []SlurmPart {
	var merged []SlurmPart
	switch {
	case !leadMayMove(parts):
	case t.request.Pro:
		merged, parts = []SlurmPart{parts[0]}, parts[1:]
	default:
		t.note(Approximated, t.layoutSource(),
			LeadMayMove.Because("Slurm chooses which of the nodes runs the script, and it may not be %s", parts[0].Hosts[0]))
	}
	places := map[shape]int{}
	for _, p := range parts {
		i, found := places[shapeOf(p)]
		if !found {
			places[shapeOf(p)] = len(merged)
			merged = append(merged, p)
			continue
		}
		merged[i].Nodes += p.Nodes
		merged[i].Tasks += p.Tasks
		merged[i].Hosts = append(merged[i].Hosts, p.Hosts...)
	}
	return merged
}

// leadMayMove reports whether the first part names its host, and a like part could bring one that Slurm puts before it.
func leadMayMove(parts []SlurmPart) bool {
	return len(parts) > 1 && len(parts[0].Hosts) > 0 && slices.ContainsFunc(parts[1:], func(p SlurmPart) bool {
		return shapeOf(p) == shapeOf(parts[0]) && (len(p.Hosts) == 0 || !numberedBefore(parts[0].Hosts[0], p.Hosts[0]))
	})
}

// numberedBefore reports whether two names differ only in their final numbers, of which a has the lower.
func numberedBefore(a, b string) bool {
	stem := strings.TrimRight(a, digits)
	if stem != strings.TrimRight(b, digits) {
		return false
	}
	first, errFirst := strconv.Atoi(a[len(stem):])
	second, errSecond := strconv.Atoi(b[len(stem):])
	return errFirst == nil && errSecond == nil && first < second
}
