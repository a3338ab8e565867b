package view

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// ProVersion is the release of OpenPBS whose forms PBS Pro's clients get.
const ProVersion = "23.06.06"

// proNames has the attributes to which PBS Pro gives another name.
var proNames = map[string]string{
	pbs.AttrExitStatus: "Exit_status", pbs.AttrStartTime: "stime", pbs.AttrStartCount: "run_count",
	pbs.AttrArrayID: "array_index", pbs.AttrSlotLimit: "max_run_subjobs",
}

// AsPro returns the job in PBS Pro's words, where a finished job is in state F.
func AsPro(job api.Job) api.Job {
	if job.State == "C" {
		job.State = "F"
	}
	job.Attributes = slices.Clone(job.Attributes)
	for i := range job.Attributes {
		switch a := &job.Attributes[i]; a.Name {
		case pbs.AttrJobState:
			a.Value = api.Text(job.State)
		case pbs.AttrExecHost:
			a.Value = api.Text(proExecHost(string(a.Value)))
		default:
			a.Name = cmp.Or(proNames[a.Name], a.Name)
		}
	}
	return job
}

// AsVnodes adds the attributes in which PBS Pro gives a node's size and use. Each node is one vnode.
func AsVnodes(nodes []api.Object) []api.Object {
	vnodes := slices.Clone(nodes)
	for i, node := range nodes {
		get := node.Attributes.Get
		_, coresInUse := nodeJobs(get(config.AttrJobs))
		vnodes[i].Attributes = slices.Clone(node.Attributes)
		for _, more := range [][2]string{
			{"Mom", node.Name}, {"pcpus", get(config.AttrNP)},
			{"resources_available.host", node.Name}, {"resources_available.mem", statusField(get(config.AttrStatus), "physmem")},
			{"resources_available.ncpus", get(config.AttrNP)}, {"resources_available.ngpus", get(config.AttrGPUs)},
			{"resources_available.vnode", node.Name}, {"resources_assigned.ncpus", strconv.Itoa(coresInUse)},
		} {
			if more[1] != "" {
				vnodes[i].Attributes = append(vnodes[i].Attributes, api.Attribute{Name: more[0], Value: api.Text(more[1])})
			}
		}
	}
	return vnodes
}

// proExecHost turns "n1/0-3+n2/1" into "n1/0*4+n2/1".
func proExecHost(execHost string) string {
	hosts := strings.Split(execHost, "+")
	for i, entry := range hosts {
		host, cores, _ := strings.Cut(entry, "/")
		if end := strings.IndexAny(cores, ",-"); end >= 0 {
			hosts[i] = host + "/" + cores[:end] + "*" + strconv.Itoa(countCores(cores))
		}
	}
	return strings.Join(hosts, "+")
}

// countCores counts the members of a list such as "0-3,6".
func countCores(list string) int {
	count := 0
	for part := range strings.SplitSeq(list, ",") {
		count++
		if first, last, isRange := strings.Cut(part, "-"); isRange {
			count += number(last) - number(first)
		}
	}
	return count
}
