package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// amounts are a node's, or a part of them. Memory is in bytes.
type amounts struct {
	cores, gpus int
	memory      int64
}

func (a amounts) String() string {
	var parts []string
	if a.cores > 0 {
		parts = append(parts, fmt.Sprintf("PROCS: %d", a.cores))
	}
	if megabytes := mebibytes(a.memory); megabytes >= 10<<10 {
		parts = append(parts, fmt.Sprintf("MEM: %dG", megabytes>>10))
	} else if megabytes > 0 {
		parts = append(parts, fmt.Sprintf("MEM: %dM", megabytes))
	}
	if a.gpus > 0 {
		parts = append(parts, fmt.Sprintf("GPUS: %d", a.gpus))
	}
	return cmp.Or(strings.Join(parts, "  "), none)
}

// MauiNode is a node as checknode and diagnose -n show it.
type MauiNode struct {
	Name, Partition string

	attributes            api.Attributes
	now                   int64
	configured, dedicated amounts
	// usedMemory is what the node reports, whoever uses it.
	usedMemory   int64
	load         float64
	jobs, queues []string
	claims       []claim
}

// MauiNodes joins the nodes with the active jobs and the reservations that are on them.
func MauiNodes(site *config.Config, objects []api.Object, active *api.Line, reservations []Reservation) []MauiNode {
	held := map[string]amounts{}
	for _, job := range active.Jobs {
		for _, share := range job.Allocated {
			sum := held[share.Host]
			held[share.Host] = amounts{gpus: sum.gpus + share.GPUs, memory: sum.memory + share.Memory}
		}
	}
	nodes, claims, policy := make([]MauiNode, len(objects)), claimsByHost(reservations), site.Policy()
	for i, object := range objects {
		n, get := &nodes[i], object.Attributes.Get
		*n = MauiNode{
			Name: object.Name, Partition: cmp.Or(get(config.AttrPartition), get(config.AttrBackend), backends.Default),
			attributes: object.Attributes, now: active.Time, dedicated: held[object.Name], claims: claims[object.Name],
		}
		n.readStatus()
		for _, q := range site.Queues {
			onBackend := q.Type == config.Execution && site.BackendOf(q) == cmp.Or(get(config.AttrBackend), backends.Native)
			if onBackend && n.suits(policy.Treatments[backends.Party{Kind: backends.Queue, Name: q.Name}]) {
				n.queues = append(n.queues, q.Name)
			}
		}
	}
	return nodes
}

func (n *MauiNode) status(key string) string {
	return statusField(n.attributes.Get(config.AttrStatus), key)
}

func (n *MauiNode) readStatus() {
	get := n.attributes.Get
	bytes := func(size string) int64 {
		amount, _ := translate.Amount("mem", size) // A node that has not reported has none.
		return amount
	}
	n.configured = amounts{
		cores: number(get(config.AttrNP)), gpus: number(get(config.AttrGPUs)),
		memory: bytes(cmp.Or(get(config.AttrMemory), n.status("physmem"))),
	}
	n.usedMemory = bytes(n.status("physmem")) - bytes(n.status("availmem"))
	n.load, _ = strconv.ParseFloat(n.status("loadave"), 64)
	n.jobs, n.dedicated.cores = nodeJobs(get(config.AttrJobs))
	// A suspended job has lent its cores to others.
	n.dedicated.cores = min(max(n.dedicated.cores, number(get(config.AttrDedicatedThreads))), n.configured.cores)
	n.dedicated.gpus = max(n.dedicated.gpus, number(get(config.AttrDedicatedGPUs)))
}

// suits reports whether a queue with this treatment may use the node. Only native nodes are kept from a queue.
func (n *MauiNode) suits(t backends.Treatment) bool {
	properties := n.attributes.Members(config.AttrProperties)
	lacks := func(feature string) bool { return !slices.Contains(properties, feature) }
	return n.attributes.Get(config.AttrBackend) != "" ||
		(t.Hosts == nil || t.Hosts[n.Name]) && !slices.ContainsFunc(t.Features, lacks)
}

func (n *MauiNode) hasState(state string) bool {
	return slices.Contains(n.attributes.Members(config.AttrState), state)
}

// state returns Maui's word for it.
func (n *MauiNode) state() string {
	switch {
	case n.hasState("down"):
		return "Down"
	case n.hasState("offline") && n.dedicated.cores > 0:
		return "Draining"
	case n.hasState("offline"):
		return "Drained"
	case n.hasState("job-exclusive"):
		return "Busy"
	case n.dedicated.cores > 0:
		return "Running"
	}
	return "Idle"
}

// available returns the cores and the memory that a new job could have.
func (n *MauiNode) available() amounts {
	if n.hasState("down") || n.hasState("offline") || n.hasState("job-exclusive") {
		return amounts{}
	}
	return amounts{cores: n.configured.cores - n.dedicated.cores, memory: max(n.configured.memory-n.dedicated.memory, 0)}
}

// classes gives each queue with the node's free and configured cores.
func (n *MauiNode) classes(separator string) string {
	var classes []string
	for _, queue := range n.queues {
		classes = append(classes, fmt.Sprintf("%s%s%d:%d", queue, separator, n.available().cores, n.configured.cores))
	}
	return bracketed(classes)
}

func bracketed(words []string) string {
	if len(words) == 0 {
		return none
	}
	return Line("[" + strings.Join(words, "][") + "]")
}

// Checknode writes all that is known of one node. Verbose adds its partition.
func Checknode(w io.Writer, n *MauiNode, verbose bool) {
	fmt.Fprintf(w, "\n\nchecking node %s\n\nState:  %8s\n", cell(n.Name), n.state())
	fmt.Fprintf(w, "Configured Resources: %s", n.configured)
	for _, generic := range n.attributes.Members(config.AttrGres) {
		fmt.Fprintf(w, "  %s", strings.Replace(generic, ":", ": ", 1))
	}
	fmt.Fprintf(w, "\nUtilized   Resources: %s\n", amounts{cores: n.dedicated.cores, memory: n.usedMemory})
	fmt.Fprintf(w, "Dedicated  Resources: %s\n", n.dedicated)
	fmt.Fprintf(w, "Opsys:      %8s  Arch:      %6s\n", cmp.Or(n.status("opsys"), none), none)
	fmt.Fprintf(w, "Speed:    %6.2f  Load:      %6.3f\n", 1.0, n.load)
	if verbose {
		fmt.Fprintf(w, "Location:   Partition: %s  Frame/Slot:  NA\n", cell(n.Partition))
	}
	fmt.Fprintf(w, "Network:    [DEFAULT]\nFeatures:   %s\n", bracketed(n.attributes.Members(config.AttrProperties)))
	fmt.Fprintf(w, "Classes:    %s\n\nReservations:\n", n.classes(" "))
	for _, c := range n.claims {
		fmt.Fprintf(w, "  %s '%s'(x%s)  %s -> %s (%s)\n", c.kind(), c.ID, c.tasks, span(c.Start-n.now), c.until(n.now),
			c.until(c.Start))
	}
	if len(n.claims) == 0 {
		fmt.Fprintln(w, "NOTE:  no reservations on node")
	}
	if len(n.jobs) > 0 {
		numbers := make([]string, len(n.jobs))
		for i, id := range n.jobs {
			numbers[i] = JobNumber(strings.TrimSpace(id))
		}
		fmt.Fprintf(w, "JobList:  %s\n", strings.Join(numbers, ","))
	}
	if note := n.attributes.Get(config.AttrNote); note != "" {
		fmt.Fprintf(w, "NOTE:  %s\n", Line(note))
	}
	if _, message, failed := strings.Cut(n.attributes.Get(config.AttrStatus), ",message="); failed {
		fmt.Fprintf(w, "ALERT:  %s\n", Line(message))
	}
	fmt.Fprintln(w)
}

// NodeDiagnosis writes the table of diagnose -n. Disk and swap are not scheduled, so no node has any to give.
func NodeDiagnosis(w io.Writer, nodes []MauiNode) {
	lead := func(name, state string, free, all amounts) {
		fmt.Fprintf(w, "%-20s %8s %3d:%-3d %6d:%-6d %6d:%-6d %6d:%-6d", name, state, free.cores, all.cores,
			mebibytes(free.memory), mebibytes(all.memory), 0, 0, 0, 0)
	}
	fmt.Fprintf(w, "diagnosing node table (%d slots)\n", len(nodes))
	fmt.Fprintf(w, "%-20s %8s %7s %13s %13s %13s %5s %6s %6s %3s %6s %3s %-30s %-30s %s\n\n", "Name", "State", " Procs ",
		"   Memory    ", "    Disk     ", "    Swap     ", "Speed", "Opsys", "Arch", "Par", "Load", "Res", "Classes",
		"Network", "Features")
	var free, all amounts
	states := map[string]int{}
	for i := range nodes {
		n := &nodes[i]
		lead(cell(n.Name), n.state(), n.available(), n.configured)
		fmt.Fprintf(w, " %5.2f %6s %6s %3.3s %6.2f %03d %-30s %-30s %s\n", 1.0, cmp.Or(n.status("opsys"), none), none,
			cell(n.Partition), n.load, len(n.claims), n.classes("_"), "[DEFAULT]",
			bracketed(n.attributes.Members(config.AttrProperties)))
		free = amounts{cores: free.cores + n.available().cores, memory: free.memory + n.available().memory}
		all = amounts{cores: all.cores + n.configured.cores, memory: all.memory + n.configured.memory}
		states[n.state()]++
	}
	lead("-----", "---", free, all)
	down := states["Down"] + states["Drained"]
	fmt.Fprintf(w, "\n\nTotal Nodes: %d  (Active: %d  Idle: %d  Down: %d)\n", len(nodes), len(nodes)-states["Idle"]-down,
		states["Idle"], down)
}
