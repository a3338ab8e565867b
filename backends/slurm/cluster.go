package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/translate"
)

// cluster is Slurm's nodes and partitions at one time. The zero value is a cluster of which nothing is known.
type cluster struct {
	read       time.Time
	nodes      []rest.Node
	partitions []rest.Partition
	// features holds the words that are a node's feature and no node's name.
	features map[string]bool
	// featuresByNode has an entry for every node.
	featuresByNode map[string][]string
	cpusPerCore    map[string]int
	// byPartition holds a *placement.Cluster for each partition that has been asked about.
	byPartition sync.Map
	// offersByPartition holds a []backends.Offer in the same way.
	offersByPartition sync.Map
}

func newCluster(nodes []rest.Node, partitions []rest.Partition) *cluster {
	c := &cluster{read: time.Now(), nodes: nodes, partitions: partitions, features: map[string]bool{}}
	c.featuresByNode, c.cpusPerCore = map[string][]string{}, map[string]int{}
	for _, n := range nodes {
		c.featuresByNode[n.Name] = n.Features
		c.cpusPerCore[n.Name] = n.CPUsPerCore
		for _, feature := range n.Features {
			c.features[feature] = true
		}
	}
	for _, n := range nodes {
		delete(c.features, n.Name)
	}
	return c
}

// partition returns the named partition, the default one for no name, or the zero value.
func (c *cluster) partition(name string) rest.Partition {
	i := slices.IndexFunc(c.partitions, func(p rest.Partition) bool { return p.Name == name || (name == "" && p.Default) })
	if i < 0 {
		return rest.Partition{}
	}
	return c.partitions[i]
}

// feasibility describes a partition's nodes with the property names that users know. For a partition that is not
// known it describes all nodes, and leaves the last word to Slurm.
func (c *cluster) feasibility(partition string, renamed map[string]string) *placement.Cluster {
	if known, found := c.byPartition.Load(partition); found {
		return known.(*placement.Cluster)
	}
	var nodes []backends.Node
	for _, n := range c.nodes {
		if partition != "" && !slices.Contains(n.Partitions, partition) {
			continue
		}
		node := backends.Node{Name: n.Name, Cores: n.CPUs, GPUs: n.GPUs, Memory: n.Memory, Features: slices.Clone(n.Features)}
		for property, feature := range renamed {
			if !c.features[feature] || slices.Contains(n.Features, feature) {
				node.Features = append(node.Features, property)
			}
		}
		nodes = append(nodes, node)
	}
	made := placement.NewCluster(nodes)
	c.byPartition.Store(partition, made)
	return made
}

func (b *Backend) knownCluster() *cluster {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.cluster
}

func (b *Backend) translate(spec *backends.Spec, c *cluster) (translate.SlurmJob, []translate.Finding) {
	return c.translate(spec, b.opts.Site)
}

func (c *cluster) translate(spec *backends.Spec, site translate.SlurmSite) (translate.SlurmJob, []translate.Finding) {
	request := spec.Request
	site.Partition = cmp.Or(spec.Partition, site.Partition)
	site.IsFeature = func(word string) bool { return c.features[word] }
	// The nodes are read before anything is submitted.
	site.Nodes, site.NodesFollow = c.featuresByNode, c.read.IsZero()
	site.DefaultPartition = c.partition("").Name
	if len(spec.Hosts) > 0 {
		request.Hosts = spec.Hosts
	}
	return translate.ToSlurm(
		translate.SlurmInput{Request: request, Name: spec.Name, Account: spec.Account, Priority: spec.Priority}, site)
}

// Check implements [backends.Backend]. It goes by the nodes as they were last seen.
func (b *Backend) Check(spec *backends.Spec) ([]translate.Finding, error) {
	c := b.knownCluster()
	// Only admission looks at the partitions: one that is made later must not end a job that waits.
	site := b.opts.Site
	site.IsPartition = func(name string) bool { return c.partition(name).Name == name }
	job, findings := c.translate(spec, site)
	partition := c.partition(job.Partition)
	if partition.MaxTime > 0 && spec.Request.Walltime > partition.MaxTime {
		findings = append(findings, translate.Finding{
			Attribute: translate.ResourcePrefix + "walltime",
			Level:     translate.Approximated,
			Subject:   "walltime=" + translate.FormatTime(spec.Request.Walltime),
			Reason: fmt.Sprintf("partition %s allows %s, so Slurm may keep the job waiting; ask for less", partition.Name,
				translate.FormatTime(partition.MaxTime)),
		})
	}
	more, err := c.feasibility(partition.Name, b.opts.Site.Features).Check(new(spec.Request.WithGPUsAsGres()))
	if err == nil && len(more) > 0 {
		// A native job may wait for a larger node, but Slurm would only end it.
		const reason = "no set of Slurm's nodes has that much memory; ask for less, or for more nodes"
		err = &backends.FitError{Err: backends.ErrTooLarge, Reason: reason}
	}
	return append(findings, b.book.Findings(spec)...), cmp.Or(err, c.checkParts(job, partition.Name))
}

// checkParts refuses a part that asks more of each node than any has, in ways that only Slurm's job shows.
func (c *cluster) checkParts(job translate.SlurmJob, partition string) error {
	for _, part := range job.Parts {
		lack := ""
		for _, n := range c.nodes {
			if partition != "" && !slices.Contains(n.Partitions, partition) {
				continue
			}
			lack = lackOf(n, part)
			if lack == "" {
				break
			}
		}
		if lack != "" {
			reason := "none of Slurm's nodes has " + lack + "; ask for less"
			return &backends.FitError{Err: backends.ErrTooLarge, Reason: reason}
		}
	}
	return nil
}

// lackOf names what a node does not have for a part, or nothing.
func lackOf(n rest.Node, part translate.SlurmPart) string {
	cpus := max(part.TasksPerNode, 1) * part.CPUsPerTask
	if part.Exclusive {
		cpus = n.CPUs
	}
	if memory := cmp.Or(part.MemoryPerNode, part.MemoryPerCPU*int64(cpus)); n.Memory > 0 && memory > n.Memory>>20 {
		return fmt.Sprintf("%d MiB of memory", memory)
	}
	for _, gres := range part.Gres {
		name, amount, _ := strings.Cut(gres, ":")
		// A node that was only assumed has no address, and nothing is known of its resources.
		if count, err := strconv.ParseInt(amount, 10, 64); err == nil && n.Address != "" && count > n.Generic[name] {
			return "the gres " + gres
		}
	}
	return ""
}

// Nodes implements [backends.Backend]. While Slurm does not answer, they are as they were last seen.
func (b *Backend) Nodes() []backends.Node {
	b.mu.Lock()
	defer b.mu.Unlock()
	tenants, taken := map[string][]backends.Tenant{}, map[string]int{}
	byID := func(x, y *attempt) int { return cmp.Compare(x.id, y.id) }
	for _, a := range slices.SortedFunc(maps.Values(b.sent), byID) {
		for _, slot := range a.status.Slots {
			// Each job numbers its cores from zero, but tools count the numbers in this list.
			cores := firstNumbers(taken[slot.Host] + len(slot.Cores))[taken[slot.Host]:]
			taken[slot.Host] += len(cores)
			tenants[slot.Host] = append(tenants[slot.Host], backends.Tenant{JobID: a.Spec.ID, Cores: cores})
		}
	}
	nodes := make([]backends.Node, len(b.cluster.nodes))
	for i, n := range b.cluster.nodes {
		nodes[i] = backends.Node{
			Name: n.Name, Cores: n.CPUs, GPUs: n.GPUs, Features: n.Features, Down: n.Down, Offline: n.Drained,
			Full: n.BusyCPUs >= n.CPUs, Note: n.Reason, Jobs: tenants[n.Name], BusyCores: n.BusyCPUs,
			BusyGPUs: n.BusyGPUs, Reported: b.cluster.read, Memory: n.Memory, FreeMemory: min(n.FreeMemory, n.Memory),
			BusyMemory: n.BusyMemory, Load: n.Load, Generic: n.Generic,
		}
	}
	return nodes
}

// Assume has [Backend.Check] go by these nodes, in every partition, until Slurm has been asked for its own.
func (b *Backend) Assume(nodes []backends.Node) {
	assumed := make([]rest.Node, len(nodes))
	for i, n := range nodes {
		assumed[i] = rest.Node{Name: n.Name, CPUs: n.Cores, GPUs: n.GPUs, Memory: n.Memory, Features: n.Features}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cluster = newCluster(assumed, nil)
}
