package sbatch

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/job/hostlist"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/translate"
)

//go:embed hosts.sh
var partFunction string

// keptVariables matches what a job without -V keeps: what Slurm sets, and what this script does.
const keptVariables = `SLURM.*|PBS_O_.*|PBS_N(P|UM_NODES|ODEFILE)|PBS_GPUFILE|pbs_.*|.*_VISIBLE_DEVICES|` +
	`GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|HOSTNAME|HOME|USER|LOGNAME|SHELL|PATH|PWD|LANG|TMPDIR`

// writeSetting writes the lines that give the job what Torque would.
func (s *Script) writeSetting(t *writer, plan *jobenv.Plan) {
	t.line(`
# What Torque gives a job. The job's own script follows.
export PBS_O_WORKDIR="$PWD" PBS_O_HOST="$SLURM_SUBMIT_HOST" PBS_O_HOME="$HOME" PBS_O_LOGNAME="$LOGNAME"
export PBS_O_PATH="$PATH" PBS_O_SHELL="$SHELL" PBS_O_LANG="$LANG" PBS_O_MAIL="$MAIL"
USER=$(id -un) || exit
pbs_account=$(getent passwd "$USER" | cut -d: -f6-)
[ -z "$pbs_account" ] || HOME=${pbs_account%%%%:*} SHELL=${pbs_account#*:}
export USER LOGNAME="$USER" HOME SHELL="${SHELL:-/bin/sh}"
pbs_dir=$(mktemp -d "$HOME/.pbs-job.XXXXXX") || exit
pbs_tmp=$(mktemp -d "${TMPDIR:-/tmp}/pbs.$SLURM_JOB_ID.XXXXXX") || exit
trap 'rm -rf -- "$pbs_dir" "$pbs_tmp"' EXIT
trap : TERM`)
	s.writeHosts(t)
	s.writeVariables(t)
	s.writeFacts(t, plan)
}

func (s *Script) writeHosts(t *writer) {
	parts := s.job.Slurm.Parts
	t.line("\n%s{", partFunction)
	for _, call := range hostlist.PartCalls("pbs_part", parts) {
		t.line("\t%s", call)
	}
	t.line(`} >"$pbs_dir/hosts"
awk '{ for (i = 0; i < $3; i++) print $1 }' "$pbs_dir/hosts" >"$pbs_dir/nodes"
awk '{
	seen = NR == 1 ? split(ENVIRON["CUDA_VISIBLE_DEVICES"], device, ",") : 0
	for (i = 0; i < $4; i++) print $1 "-gpu" (i < seen ? device[i + 1] : i)
}' "$pbs_dir/hosts" >"$pbs_dir/gpus"
PBS_NP=$(awk '{ sum += $2 } END { print sum }' "$pbs_dir/hosts") PBS_NUM_NODES=$(grep -c . "$pbs_dir/hosts")
export PBS_NP PBS_NUM_NODES PBS_NODEFILE="$pbs_dir/nodes" PBS_GPUFILE="$pbs_dir/gpus"`)
	if len(parts) == 1 && hasFewerTasksThanRanks(parts[0]) {
		t.line(`# srun and mpirun are to start a task for each line of the node file.
SLURM_NTASKS=$(grep -c . "$PBS_NODEFILE") SLURM_TASKS_PER_NODE=$(cut -d' ' -f3 "$pbs_dir/hosts" | paste -sd, -)
export SLURM_NTASKS SLURM_NPROCS="$SLURM_NTASKS" SLURM_TASKS_PER_NODE SLURM_OVERCOMMIT=1
unset SLURM_NTASKS_PER_NODE SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK`)
	}
}

func hasFewerTasksThanRanks(p translate.SlurmPart) bool {
	tasks := max(p.TasksPerNode, 1)
	return p.WholeHost || p.Ranks > tasks && p.Ranks <= tasks*p.CPUsPerTask
}

// writeVariables does what -V and -v say.
func (s *Script) writeVariables(t *writer) {
	kept, assignments := []string{keptVariables}, ""
	for _, v := range s.job.Written.Variables {
		switch {
		case !jobenv.IsShellName(v.Name):
		case v.Inherited:
			kept = append(kept, v.Name)
		case v.Name == "PATH": // writeLaunch sets it, once this script needs no more tools.
		case v.Name != "SHELL" && v.Name != "HOME" && v.Name != "USER" && v.Name != "LOGNAME":
			assignments += fmt.Sprintf("export %s=%s\n", v.Name, word(v.Value))
		}
	}
	t.line("")
	if s.job.Written.Has("-V") || s.job.Written.AllVariables {
		t.line("unset PBS_ARRAYID PBS_ARRAY_INDEX PBS_ARRAY_ID PBS_WALLTIME")
	} else {
		t.line("# Without -V, a job gets none of the submitter's variables.")
		t.line("pbs_kept='^(%s)$'", strings.Join(kept, "|"))
		t.line(`unset $(awk -v kept="$pbs_kept" 'BEGIN { for (name in ENVIRON) ` +
			`if (name ~ /^[A-Za-z_][A-Za-z0-9_]*$/ && name !~ kept) print name }') pbs_kept`)
		if !slices.Contains(kept, "PATH") {
			t.line("PATH=%s", home.DefaultPath)
		}
	}
	t.WriteString(assignments)
}

// describesJob reports whether a variable of the plan's is one that the script must set. The rest are set already,
// or serve pbsgate's own commands.
func describesJob(name string) bool {
	switch name {
	case "ENVIRONMENT", "TMPDIR", "NCPUS", "OMP_NUM_THREADS":
		return true
	case "PBS_O_WORKDIR", "PBS_NODEFILE", "PBS_GPUFILE", jobenv.CookieVariable:
		return false
	}
	return strings.HasPrefix(name, "PBS_")
}

// writeFacts sets the variables that describe the job. They win over the user's.
func (s *Script) writeFacts(t *writer, plan *jobenv.Plan) {
	for _, entry := range plan.Environment {
		name, value, _ := strings.Cut(entry, "=")
		if describesJob(name) {
			t.line("export %s=%s", name, shellCode(shellword.Quote(value)))
		}
	}
	t.line(`export PBS_O_QUEUE="$PBS_QUEUE"`)
	if s.isArray() {
		t.line(`[ -z "$MOAB_JOBARRAYRANGE" ] || export MOAB_JOBARRAYINDEX="$PBS_ARRAYID"`)
	}
}

// forSbatch changes quoted text, but not its meaning. sbatch takes any line that starts with #PBS for a directive,
// and refuses CRLF.
var forSbatch = strings.NewReplacer("\n#", "\n''#", "\r\n", "\r''\n")

// word quotes text for sh.
func word(text string) string { return forSbatch.Replace(shellword.Quote(text)) }

// shellCode makes a part of a plan fit for the script.
func shellCode(code string) string { return forSbatch.Replace(resolved(code)) }
