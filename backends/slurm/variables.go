package slurm

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/translate"
)

// readOnlyInBash are the names that /bin/sh cannot export where it is bash.
var readOnlyInBash = []string{"BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID", "OPTIND"}

// alterable are the variables that follow from what qalter can change. None is a secret.
var alterable = []string{"PBS_JOBNAME", "PBS_QUEUE", "PBS_WALLTIME", "PBS_NUM_PPN", "NCPUS"}

// defineVariables keeps every value off command lines, where other users could read it. What sh cannot export, such
// as bash's functions, goes under a name of ours, which env changes last of all.
func (h *head) defineVariables(plan *jobenv.Plan, spec *backends.Spec, job translate.SlurmJob) {
	var exports, facts, carriers, unset, renamed []string
	for _, entry := range plan.Environment {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case name == jobenv.StdoutVariable || name == jobenv.StderrVariable:
			// The wrapper sets these.
		case slices.Contains(alterable, name) || (name == "OMP_NUM_THREADS" && spec.Request.Pro):
			facts = append(facts, "export "+word(entry))
		case strings.HasPrefix(name, "SLURM") && jobenv.IsShellName(name):
			// As under sbatch, what Slurm says of the job wins.
			exports = append(exports, fmt.Sprintf(`[ -n "${%s+set}" ] || export %s`, name, word(entry)))
		case jobenv.IsShellName(name) && !slices.Contains(readOnlyInBash, name) && !strings.HasPrefix(name, "pbs_"):
			exports = append(exports, "export "+word(entry))
		default:
			carrier := "PBSGATE_VALUE" + strconv.Itoa(len(carriers))
			carriers = append(carriers, "export "+carrier+"="+word(value))
			unset = append(unset, "-u "+carrier)
			renamed = append(renamed, "'"+strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(name)+"='${"+carrier+"}")
		}
	}
	// sbatch would say these of the submission, and slurmrestd does not.
	exports = append(exports, "export "+word("SLURM_SUBMIT_DIR="+plan.Value("PBS_O_WORKDIR")),
		"export "+word("SLURM_SUBMIT_HOST="+plan.Value("PBS_O_HOST")))
	for _, entry := range fromSbatchOptions(job) {
		facts = append(facts, "export "+word(entry))
	}
	h.define(private, "export_variables", exports...)
	h.define(public, "export_facts", facts...)
	h.define(private, "export_carriers", carriers...)
	h.set(private, "renaming", strings.Join(slices.Concat(unset, renamed), " "))
}

// fromSbatchOptions returns what sbatch would say of the request, and slurmrestd does not. Tasks are counted as the
// node file has them, as srun will start them.
func fromSbatchOptions(job translate.SlurmJob) []string {
	variables := []string{"SLURM_JOB_NAME=" + job.Name}
	for i, part := range job.Parts {
		suffix := "="
		if len(job.Parts) > 1 {
			suffix = fmt.Sprintf("_HET_GROUP_%d=", i)
		}
		tasks := max(part.TasksPerNode, 1)
		ranks := part.Ranks
		if part.WholeHost || ranks == 0 || ranks > tasks*part.CPUsPerTask {
			ranks = tasks
		}
		variables = append(variables, "SLURM_CPUS_PER_TASK"+suffix+strconv.Itoa(tasks*part.CPUsPerTask/ranks))
		if part.Nodes > 0 && !part.WholeHost {
			variables = append(variables, "SLURM_NTASKS_PER_NODE"+suffix+strconv.Itoa(ranks))
		}
	}
	return variables
}
