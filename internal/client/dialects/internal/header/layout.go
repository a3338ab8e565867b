package header

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Layout asks for tasks on nodes. A count or a size of zero was not given.
type Layout struct {
	Nodes, Tasks, NodeTasks            int
	TaskCores, NodeCores               int
	NodeGPUs, TaskGPUs, JobGPUs        int
	NodeMemory, TaskMemory, CoreMemory int64
	// First is the first directive that gave a count, and memory the last that gave a size.
	First, memory submit.Option
	// hostMemory is the least that the requirement wants a host to have.
	hostMemory  int64
	requirement submit.Option
}

// Number sets one of the layout's counts.
func (j *Job) Number(o submit.Option, field *int, text, effect string) Outcome {
	n, err := Count(text)
	*field = n
	if j.Layout.First.Name == "" {
		j.Layout.First = o
	}
	return Exact(effect).Unless(err)
}

// Memory sets one of the layout's sizes, in place of any other. A bare number counts in the unit.
func (j *Job) Memory(o submit.Option, field *int64, text, unit, what string) Outcome {
	bytes, err := Size(text, unit)
	l := &j.Layout
	l.NodeMemory, l.TaskMemory, l.CoreMemory, l.memory = 0, 0, 0, o
	*field = bytes
	return Exact(pbs.FormatBytes(bytes) + " of memory for " + what).Unless(err)
}

// Shape returns the numbers of nodes and tasks. With no nodes, the tasks may lie anywhere.
func (l *Layout) Shape() (nodes, tasks int) {
	nodes, tasks = l.Nodes, l.Tasks
	switch {
	case tasks == 0:
		nodes = max(nodes, 1)
		tasks = nodes * max(l.NodeTasks, 1)
	case nodes == 0 && l.NodeTasks > 0:
		nodes = (tasks + l.NodeTasks - 1) / l.NodeTasks
	case nodes == 0 && (tasks == 1 || l.NodeGPUs+l.JobGPUs+l.NodeCores > 0):
		nodes = 1
	}
	return min(nodes, tasks), tasks
}

// layOut writes the layout as chunks: one for each node, or one for each task if they may lie anywhere.
func (j *Job) layOut() error {
	l := &j.Layout
	if l.hostMemory > 0 && l.memory.Name == "" {
		l.NodeMemory, l.memory = l.hostMemory, l.requirement
		j.Default(pbs.AttrUnlimitedMemory, pbs.FormatBool(true))
	}
	if l.First.Name == "" {
		if bytes := l.NodeMemory + l.TaskMemory + l.CoreMemory; bytes > 0 {
			j.SetResource("mem", pbs.FormatBytes(bytes), l.memory.Position)
		}
		return nil
	}
	nodes, tasks := l.Shape()
	switch {
	case tasks*max(l.TaskCores, 1) > pbs.MaxSlots:
		return l.First.Refuse(submit.StatusUsage, "a job can have at most %d cores", pbs.MaxSlots)
	case l.NodeTasks > 0 && tasks > nodes*l.NodeTasks:
		return l.First.Refuse(submit.StatusUsage, "%d tasks do not fit on %d nodes with %d each", tasks, nodes, l.NodeTasks)
	case l.JobGPUs > 0 && l.JobGPUs%nodes != 0:
		return l.First.Refuse(submit.StatusUsage, "%d GPUs cannot be shared evenly by %d nodes", l.JobGPUs, nodes)
	case nodes == 0:
		if l.NodeMemory > 0 {
			j.Note(l.memory, translate.Approximated, translate.Reinterpreted.
				Because("the tasks share this amount, however many nodes they lie on").Advise("give the number of nodes"))
		}
		j.SetResource("select", l.chunk(tasks, 1, l.NodeMemory/int64(tasks)), l.First.Position)
		return nil
	}
	each, fuller := tasks/nodes, tasks%nodes
	var chunks []string
	if fuller > 0 {
		chunks = append(chunks, l.chunk(fuller, each+1, l.NodeMemory))
	}
	chunks = append(chunks, l.chunk(nodes-fuller, each, l.NodeMemory))
	j.SetResource("select", strings.Join(chunks, "+"), l.First.Position)
	j.SetResource("place", "scatter", l.First.Position)
	return nil
}

func (l *Layout) chunk(count, tasks int, memory int64) string {
	cores := max(tasks*max(l.TaskCores, 1), l.NodeCores)
	chunk := fmt.Sprintf("%d:ncpus=%d:mpiprocs=%d:ompthreads=%d", count, cores, tasks, cores/tasks)
	if memory += l.TaskMemory*int64(tasks) + l.CoreMemory*int64(cores); memory > 0 {
		chunk += ":mem=" + pbs.FormatBytes(memory)
	}
	nodes, _ := l.Shape()
	if gpus := cmp.Or(l.NodeGPUs, l.TaskGPUs*tasks, l.JobGPUs/max(nodes, 1)); gpus > 0 {
		chunk += fmt.Sprintf(":ngpus=%d", gpus)
	}
	return chunk
}
