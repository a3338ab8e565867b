package slurm

import (
	"cmp"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// perGPU is what a job asks for with each of its GPUs.
type perGPU struct {
	// option is the last that asked.
	option       submit.Option
	tasks, cores int
	memory       int64
}

// countByGPUs turns those amounts into ones for each task or node.
func (j *job) countByGPUs() error {
	l, each := &j.Layout, j.perGPU
	if each.option.Name == "" {
		return nil
	}
	switch all := cmp.Or(l.JobGPUs, l.NodeGPUs*max(l.Nodes, 1)); {
	case each.tasks == 0:
	case l.Tasks == 0:
		l.Tasks = each.tasks * all
	case all+l.TaskGPUs == 0:
		l.JobGPUs = (l.Tasks + each.tasks - 1) / each.tasks
	}
	nodes, _ := l.Shape()
	cores, memory := &l.NodeCores, &l.NodeMemory
	gpus := cmp.Or(l.NodeGPUs, l.JobGPUs/max(nodes, 1))
	if l.TaskGPUs > 0 {
		cores, memory, gpus = &l.TaskCores, &l.TaskMemory, l.TaskGPUs
	}
	const mostBytes = 1 << 48
	switch {
	case gpus == 0:
		return each.option.Refuse(submit.StatusUsage, "the job asks for no GPU on each of its nodes; add --gpus-per-node")
	case each.cores*gpus > pbs.MaxSlots || each.memory > mostBytes/int64(gpus):
		return each.option.Refuse(submit.StatusUsage, "for %d GPUs, this is more than any node has", gpus)
	}
	*cores = max(*cores, each.cores*gpus)
	*memory = max(*memory, each.memory*int64(gpus))
	return nil
}
