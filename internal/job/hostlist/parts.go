package hostlist

import (
	"fmt"

	"github.com/pbsgate/pbsgate/translate"
)

// PartCalls returns, for each part of a Slurm job, a line for sh that calls function inside that job. The arguments
// are the part's list of hosts, Slurm's count of units on each, and the cores of a unit, its ranks, and the GPUs of a
// host. A unit is a node, a CPU or a task, whichever the part is counted in.
func PartCalls(function string, parts []translate.SlurmPart) []string {
	lines := make([]string, len(parts))
	for i, part := range parts {
		suffix := ""
		if len(parts) > 1 {
			suffix = fmt.Sprintf("_HET_GROUP_%d", i)
		}
		units, cores, ranks := "1", part.TasksPerNode*part.CPUsPerTask, part.Ranks
		switch {
		case part.WholeHost:
			units, cores, ranks = `"$SLURM_JOB_CPUS_PER_NODE`+suffix+`"`, 1, 1
		case part.Nodes == 0:
			units, cores = `"$SLURM_TASKS_PER_NODE`+suffix+`"`, part.CPUsPerTask
		}
		lines[i] = fmt.Sprintf(`%s "$SLURM_JOB_NODELIST%s" %s %d %d %d`, function, suffix, units, cores, ranks, part.GPUs)
	}
	return lines
}
