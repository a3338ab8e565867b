package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

// The resources by which a job asks for a partition and for like nodes.
const (
	PartitionResource = "partition"
	NodeSetResource   = "nodeset"
)

// Fence keeps a job to some of the hosts, whatever it asks for. A nil fence keeps it from none.
type Fence struct {
	// queue is set if hosts or features are.
	queue    string
	hosts    map[string]bool
	features []string
	// Unless these are nil, all of the job's hosts are in one of the partitions, and have the features of one set.
	partitions []string
	sets       [][]string
	// Preferred is a narrower fence, which the job keeps to if it can, or nil.
	Preferred *Fence
}

// FenceOf returns the fence of a job whose parties give it a treatment.
func FenceOf(p *backends.Policy, t *backends.Treatment, spec *backends.Spec) *Fence {
	if t.Hosts == nil && len(t.Features)+len(p.Partitions)+len(p.NodeSets)+len(spec.Request.Site) == 0 {
		return nil
	}
	f := Fence{hosts: t.Hosts, features: t.Features, partitions: partitionsOf(p, t, spec)}
	if f.hosts != nil || f.features != nil {
		f.queue = spec.Queue
	}
	asked, _ := ReadNodeSet(spec.Request.SiteValue(NodeSetResource))
	switch {
	case asked.Mixed:
		f.sets = [][]string{{strings.Join(asked.Properties, "|")}}
	case asked.Properties != nil:
		f.sets = setsOf(asked.Properties)[:len(asked.Properties)]
	case !p.LooseNodeSets:
		f.sets = setsOf(p.NodeSets)
	}
	preferred := f
	if preferred.sets == nil {
		preferred.sets = setsOf(p.NodeSets)
	}
	if slices.Contains(f.partitions, t.Partition) {
		preferred.partitions = []string{t.Partition}
	}
	if len(preferred.sets) != len(f.sets) || len(preferred.partitions) != len(f.partitions) {
		f.Preferred = &preferred
	} else if f.queue == "" && f.partitions == nil && f.sets == nil {
		return nil
	}
	return &f
}

// partitionsOf returns nil for a site without partitions, and an empty list if the job may use none.
func partitionsOf(p *backends.Policy, t *backends.Treatment, spec *backends.Spec) []string {
	asked := strings.FieldsFunc(spec.Request.SiteValue(PartitionResource), isListSeparator)
	return slices.DeleteFunc(slices.Clone(p.Partitions), func(name string) bool {
		isOpen := len(t.Partitions) == 0 || name == t.Partition || slices.Contains(t.Partitions, name)
		return !isOpen || (len(asked) > 0 && !slices.Contains(asked, name) && !slices.Contains(asked, "ALL"))
	})
}

func isListSeparator(r rune) bool { return r == ':' || r == ',' || r == '|' }

// setsOf makes a set of each property, and a last one of the hosts that have none of them.
func setsOf(properties []string) (sets [][]string) {
	var others []string
	for _, property := range properties {
		sets, others = append(sets, []string{property}), append(others, "!"+property)
	}
	if others == nil {
		return nil
	}
	return append(sets, others)
}

// NodeSet is the value of a job's nodeset.
type NodeSet struct {
	Properties []string
	// Mixed lets each host have any of the properties. Otherwise all have the same one.
	Mixed bool
}

// ReadNodeSet reads ONEOF:FEATURE:a:b or ANYOF:FEATURE:a:b.
func ReadNodeSet(value string) (set NodeSet, ok bool) {
	words := strings.FieldsFunc(value, isListSeparator)
	if len(words) < 3 || !strings.EqualFold(words[1], "feature") {
		return set, false
	}
	switch strings.ToLower(words[0]) {
	case "oneof", "firstof":
		return NodeSet{Properties: words[2:]}, true
	case "anyof":
		return NodeSet{Properties: words[2:], Mixed: true}, true
	}
	return set, false
}

// Key is the same for fences of one policy that are alike.
func (f *Fence) Key() string {
	if f == nil {
		return ""
	}
	return fmt.Sprintf("%q%q%q", f.queue, f.partitions, f.sets) + f.Preferred.Key()
}

// Admits reports whether the host is inside the fence.
func (f *Fence) Admits(h *Host) bool {
	return f == nil || ((f.hosts == nil || f.hosts[h.Name]) && h.HasAll(f.features) &&
		(f.partitions == nil || slices.Contains(f.partitions, h.partition())) &&
		(f.sets == nil || slices.ContainsFunc(f.sets, h.HasAll)))
}

func (h *Host) partition() string { return cmp.Or(h.Partition, backends.Default) }

// Fit is [Fit] within one partition and one set. The fence must admit all of the hosts.
func (f *Fence) Fit(r *translate.Request, hosts []Host) []Share {
	if f == nil || (len(f.partitions) < 2 && len(f.sets) < 2) {
		return Fit(r, hosts)
	}
	for partition := range max(len(f.partitions), 1) {
		for set := range max(len(f.sets), 1) {
			var alike []Host
			var indexes []int
			for i, h := range hosts {
				if (f.partitions == nil || h.partition() == f.partitions[partition]) && (f.sets == nil || h.HasAll(f.sets[set])) {
					alike, indexes = append(alike, h), append(indexes, i)
				}
			}
			if shares := Fit(r, alike); shares != nil {
				for i := range shares {
					shares[i].Host = indexes[shares[i].Host]
				}
				return shares
			}
		}
	}
	return nil
}

// String says what the fence keeps a job to.
func (f *Fence) String() string {
	var parts []string
	if f.queue != "" {
		parts = append(parts, "the nodes of queue "+f.queue)
	}
	if f.partitions != nil {
		parts = append(parts, "one of the partitions open to it ("+strings.Join(f.partitions, ", ")+")")
	}
	if f.sets != nil {
		parts = append(parts, "one set of like nodes")
	}
	return strings.Join(parts, ", and to ")
}
