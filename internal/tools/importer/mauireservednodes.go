package importer

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

func (r *standing) count(attribute string) int {
	s := r.last(attribute)
	n, err := strconv.ParseUint(cmp.Or(s.value, "0"), 10, 24)
	if err != nil {
		r.drop(s, translate.Refused, "it is not a whole number")
	}
	return int(n)
}

// coresPerTask is zero for a whole node.
func (r *standing) coresPerTask() int {
	s := r.last("RESOURCES")
	cores := int64(-1)
	if s.isGiven() {
		cores = 0
	}
	for entry := range strings.FieldsFuncSeq(s.word(), func(r rune) bool { return strings.ContainsRune(";,+ ", r) }) {
		name, amount, _ := strings.Cut(strings.Replace(entry, "=", ":", 1), ":")
		if isAmong(name, "PROC PROCS") {
			cores, _ = strconv.ParseInt(strings.Replace(strings.Trim(amount, "[]"), "ALL", "-1", 1), 10, 24)
		} else {
			r.note(s.at, translate.Ignored, s.key+entry, "a reservation keeps only cores")
		}
	}
	if cores == 0 {
		r.drop(s, translate.Refused, "give the cores of a task as PROCS:NUMBER")
	}
	return int(max(cores, 0))
}

// parts returns the attributes that choose the nodes. Where tasks do not fill all alike, each share is a reservation.
func (r *standing) parts() [][]api.Change {
	list, partition, features := r.last("HOSTLIST"), r.last("PARTITION"), r.last("NODEFEATURES FEATURES")
	tasks, perNode, cores := r.count("TASKCOUNT"), r.count("TPN"), r.coresPerTask()
	properties := slices.DeleteFunc(features.list(), func(name string) bool { return name == "NONE" })
	if !list.isGiven() && tasks == 0 && !r.dropped {
		r.drop(r.own[0], translate.Refused, "without a HOSTLIST or a TASKCOUNT, Maui reserved nothing")
	}
	hosts := r.hosts(list, partition)
	lists := inLines(hosts)
	var choice []api.Change
	if len(properties) > 0 {
		choice = append(choice, assignment(config.AttrProperties, strings.Join(properties, ",")))
	}
	switch {
	case r.dropped:
		return nil
	case cores == 0 && tasks == 0:
	case cores == 0:
		// One count cannot span several lists, so it chooses from the first, which is the longest.
		lists = lists[:min(len(lists), 1)]
		choice = append(choice, assignment(config.AttrNodeCount, strconv.Itoa(tasks)))
	case !r.isUnknown(api.Node):
		return r.spread(hosts, properties, tasks, perNode, cores)
	case tasks == 1 || (tasks > 0 && len(hosts) == 1):
		choice = append(choice,
			assignment(config.AttrNodeCount, "1"), assignment(config.AttrCoresPerNode, strconv.Itoa(tasks*cores)))
	default:
		r.drop(r.last("RESOURCES"), translate.Refused, needsNodes)
		return nil
	}
	if hosts == nil {
		return [][]api.Change{choice}
	}
	return onHosts(lists, choice)
}

func onHosts(lists []string, choice []api.Change) (parts [][]api.Change) {
	for _, list := range lists {
		parts = append(parts, slices.Concat([]api.Change{assignment(config.AttrHosts, list)}, choice))
	}
	return parts
}

// hosts returns nil for all nodes.
func (r *standing) hosts(list, partition *setting) (hosts []string) {
	if list.isGiven() && list.word() != "ALL" {
		hosts = r.hostsIn(list)
		r.dropped = r.dropped || hosts == nil
	}
	if !partition.isGiven() || partition.word() == "ALL" || r.dropped {
		return hosts
	}
	var inside []string
	for _, n := range r.config.Nodes {
		isListed := hosts == nil || slices.Contains(hosts, n.Name)
		if isListed && n.Name != everyName && cmp.Or(n.Partition, backends.Default) == partition.value {
			inside = append(inside, n.Name)
		}
	}
	if inside == nil {
		r.drop(partition, translate.Refused, "none of its nodes is known to be in this partition")
	}
	return inside
}

// spread fills the last nodes with tasks, and if it can, ones that no reservation names.
func (r *standing) spread(hosts, properties []string, tasks, perNode, cores int) (parts [][]api.Change) {
	var free, named []*config.Node
	for _, n := range slices.Backward(r.config.Nodes) {
		lacks := func(property string) bool { return !slices.Contains(n.Properties, property) }
		names := func(other *config.Reservation) bool { return slices.Contains(other.Hosts, n.Name) }
		switch {
		case (hosts != nil && !slices.Contains(hosts, n.Name)) || slices.ContainsFunc(properties, lacks):
		case n.Offline || slices.ContainsFunc(r.config.Reservations, names):
			named = append(named, n)
		default:
			free = append(free, n)
		}
	}
	// A node that is taken whole has the share 0.
	byShare, placed := map[int][]string{}, 0
	for _, n := range append(free, named...) {
		fit := n.Cores.Value / cores
		fit = min(fit, cmp.Or(perNode, fit))
		if tasks > 0 {
			fit = min(fit, tasks-placed)
		}
		if fit > 0 {
			share := fit * cores % n.Cores.Value
			byShare[share], placed = append(byShare[share], n.Name), placed+fit
		}
	}
	for _, share := range slices.Sorted(maps.Keys(byShare)) {
		slices.Reverse(byShare[share])
		var choice []api.Change
		if share > 0 {
			choice = append(choice, assignment(config.AttrCoresPerNode, strconv.Itoa(share)))
		}
		parts = append(parts, onHosts(inLines(byShare[share]), choice)...)
	}
	if parts == nil {
		r.drop(r.last("RESOURCES"), translate.Refused, "none of its nodes has so many cores")
	}
	return parts
}
