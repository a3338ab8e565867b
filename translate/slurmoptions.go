package translate

import (
	"fmt"
	"slices"
	"strings"
)

// optionList is options of sbatch, each "--name=value" and not quoted.
type optionList []string

func (list *optionList) text(name, value string) {
	if value != "" {
		*list = append(*list, "--"+name+"="+value)
	}
}

func (list *optionList) number(name string, value int64, unit string) {
	if value != 0 {
		list.text(name, fmt.Sprintf("%d%s", value, unit))
	}
}

// Options returns the options of sbatch that hold for all of the job's parts, each "--name=value" and not quoted.
func (j SlurmJob) Options() []string {
	var list optionList
	list.text("job-name", j.Name)
	list.text("partition", j.Partition)
	list.text("account", j.Account)
	list.text("qos", j.QOS)
	list.text("reservation", j.Reservation)
	list.text("licenses", j.Licenses)
	list.number("time", int64(j.Minutes), "")
	list.number("nice", int64(j.Nice), "")
	return list
}

// Options returns the options of sbatch that ask for the part, in the form of [SlurmJob.Options].
func (p SlurmPart) Options() []string {
	var list optionList
	list.number("nodes", int64(p.Nodes), "")
	list.number("ntasks", int64(p.Tasks), "")
	list.number("ntasks-per-node", int64(p.TasksPerNode), "")
	list.number("cpus-per-task", int64(p.CPUsPerTask), "")
	list.number("mem", p.MemoryPerNode, "M")
	list.number("mem-per-cpu", p.MemoryPerCPU, "M")
	gres := p.Gres
	if p.GPUs > 0 {
		gres = slices.Concat([]string{fmt.Sprintf("gpu:%d", p.GPUs)}, gres)
	}
	list.text("gres", strings.Join(gres, ","))
	list.text("constraint", p.Constraints)
	list.text("nodelist", strings.Join(p.Hosts, ","))
	list.text("exclude", strings.Join(p.Excluded, ","))
	if p.Exclusive {
		list = append(list, "--exclusive")
	}
	return list
}
