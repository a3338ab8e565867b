package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Node writes a node as pbsnodes -a does.
func Node(w io.Writer, node api.Object) {
	fmt.Fprintln(w, node.Name)
	for _, a := range node.Attributes {
		fmt.Fprintf(w, "     %s = %s\n", a.Name, Line(string(a.Value)))
	}
	fmt.Fprintln(w)
}

// NodeState writes a line of pbsnodes -l.
func NodeState(w io.Writer, node api.Object, withNote bool) {
	state, note := node.Attributes.Get(config.AttrState), node.Attributes.Get(config.AttrNote)
	if withNote && note != "" {
		fmt.Fprintf(w, "%-20s %-26s %s\n", node.Name, state, Line(note))
		return
	}
	fmt.Fprintf(w, "%-20s %s\n", node.Name, state)
}

// NodeLoad is a node as PBS Pro's pbsnodes -Sj sums it up. Its amounts are "free/total".
type NodeLoad struct {
	name, state        string
	jobs               []string
	suspended          int
	memory, cores, gpu string
}

// NodeLoads sums up each node. The jobs need the attribute exec_gpus.
func NodeLoads(nodes []api.Object, jobs []api.Job) []NodeLoad {
	suspended, gpusInUse := map[string]bool{}, map[string]int{}
	for _, job := range jobs {
		if job.State == "S" {
			suspended[job.ID] = true
		}
		for entry := range strings.SplitSeq(job.Attributes.Get(pbs.AttrExecGPUs), "+") {
			if host, indices, found := strings.Cut(entry, "-gpu/"); found && occupiesNodes(job) {
				gpusInUse[host] += countCores(indices)
			}
		}
	}
	loads := make([]NodeLoad, len(nodes))
	for i, node := range nodes {
		get := node.Attributes.Get
		ids, coresInUse := nodeJobs(get(config.AttrJobs))
		loads[i] = NodeLoad{
			name: node.Name, state: strings.ReplaceAll(get(config.AttrState), "job-exclusive", "job-busy"), jobs: ids,
			memory: statusSize(get(config.AttrStatus), "availmem") + "/" + statusSize(get(config.AttrStatus), "physmem"),
			cores:  freeOf(number(get(config.AttrNP)), max(coresInUse, number(get(config.AttrDedicatedThreads)))),
			gpu:    freeOf(number(get(config.AttrGPUs)), max(gpusInUse[node.Name], number(get(config.AttrDedicatedGPUs)))),
		}
		for _, id := range ids {
			if suspended[id] {
				loads[i].suspended++
			}
		}
	}
	return loads
}

func freeOf(total, used int) string { return fmt.Sprintf("%d/%d", max(total-used, 0), total) }

// nodeJobs reads a node's jobs attribute, such as "0-1,3/7.head,2/8.head".
func nodeJobs(list string) (ids []string, cores int) {
	ids = []string{}
	for part := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		indices, id, named := strings.Cut(part, "/")
		cores += countCores(indices)
		if named && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, cores
}

func statusField(status, key string) string {
	for field := range strings.SplitSeq(status, ",") {
		if value, found := strings.CutPrefix(field, key+"="); found {
			return value
		}
	}
	return ""
}

func statusSize(status, key string) string {
	return cmp.Or(Gigabytes.convert(statusField(status, key)), "0kb")
}

// NodeLoadTable writes the table of pbsnodes -Sj.
func NodeLoadTable(w io.Writer, loads []NodeLoad) {
	fmt.Fprintln(w, "                                                        mem       ncpus   nmics   ngpus")
	fmt.Fprintln(w, "vnode           state           njobs   run   susp      f/t        f/t     f/t     f/t   jobs")
	fmt.Fprintln(w, "--------------- --------------- ------ ----- ------ ------------ ------- ------- ------- -------")
	for _, n := range loads {
		fmt.Fprintf(w, "%-15s %-15s %6d %5d %6d %12s %7s %7s %7s %s\n", n.name, n.state, len(n.jobs), len(n.jobs)-n.suspended,
			n.suspended, n.memory, n.cores, freeOf(0, 0), n.gpu, cmp.Or(strings.Join(n.jobs, ","), "--"))
	}
}

// NodeLoadJSON writes the document of pbsnodes -Sj -F json.
func NodeLoadJSON(w io.Writer, stamp Stamp, loads []NodeLoad) error {
	members := make(jsonObject, len(loads))
	for i, n := range loads {
		members[i] = jsonMember{
			n.name,
			jsonObject{
				{"State", n.state},
				{"Total Jobs", len(n.jobs)},
				{"Running Jobs", len(n.jobs) - n.suspended},
				{"Suspended Jobs", n.suspended},
				{"mem f/t", n.memory},
				{"ncpus f/t", n.cores},
				{"nmics f/t", freeOf(0, 0)},
				{"ngpus f/t", n.gpu},
				{"jobs", n.jobs},
			},
		}
	}
	return writeJSON(w, stamp, "nodes", members)
}
