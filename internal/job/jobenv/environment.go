package jobenv

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Variables of our own, which pbsdsh reads.
const (
	StdoutVariable = "PBSGATE_STDOUT"
	StderrVariable = "PBSGATE_STDERR"
	// LauncherVariable is "slurm" or "native".
	LauncherVariable = "PBSGATE_LAUNCHER"
	// SlurmCommandsVariable is the folder in which the wrapper has found srun.
	SlurmCommandsVariable = "PBSGATE_SLURM_COMMANDS"
)

// CookieVariable marks every process of a job that keeps its environment.
const CookieVariable = "PBS_JOBCOOKIE"

// inherited reports whether a variable describes the job that this one was submitted from, and would mislead it.
func (p *planner) inherited(name, value string, fromJob bool) bool {
	if name == intelMPIHostFile {
		return fromJob
	}
	return isMPIWiring(name, value) || (fromJob && isMPIChoice(name, value)) || choosesGPUs(name) ||
		name == SlurmCommandsVariable || name == pbs.NamedVariable
}

// unwantedOnSlurm returns the test for the variables that would mislead Slurm's commands. Those that -v names are
// wanted.
func (p *planner) unwantedOnSlurm(fromJob bool) func(name string) bool {
	given := &Plan{Environment: p.payload.Environment}
	named := strings.Fields(given.Value(pbs.NamedVariable))
	fromJob = fromJob || given.Value("SLURM_JOB_ID") != ""
	return func(name string) bool {
		misleads := strings.HasPrefix(name, "SLURM") || (fromJob && strings.HasPrefix(name, "SRUN_"))
		return p.site.Slurm && misleads && !slices.Contains(named, name)
	}
}

func choosesGPUs(name string) bool {
	return name == "CUDA_VISIBLE_DEVICES" || name == "HIP_VISIBLE_DEVICES" || name == "ROCR_VISIBLE_DEVICES"
}

func (p *planner) setVariable(name, value string) {
	entry := name + "=" + value
	if _, set := p.values[name]; set {
		i := slices.IndexFunc(p.plan.Environment, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		p.plan.Environment[i] = entry
	} else {
		p.plan.Environment = append(p.plan.Environment, entry)
	}
	p.values[name] = value
}

// setEnvironment lets the user's variables win over the defaults, and the job's own facts win over both.
func (p *planner) setEnvironment() {
	const ownVariables = 64
	room := ownVariables + len(p.payload.Environment)
	p.values, p.plan.Environment = make(map[string]string, room), make([]string, 0, room)
	spec, set := p.spec, p.setVariable
	set("PATH", home.DefaultPath)
	if p.site.Language != "" {
		set("LANG", p.site.Language)
	}
	p.setMPIDefaults()
	fromJob := slices.ContainsFunc(p.payload.Environment, func(entry string) bool {
		return strings.HasPrefix(entry, LauncherVariable+"=")
	})
	unwanted := p.unwantedOnSlurm(fromJob)
	for _, entry := range p.payload.Environment {
		if name, value, _ := strings.Cut(entry, "="); name != "SHELL" && !unwanted(name) &&
			!p.inherited(name, value, fromJob) {
			set(name, value)
		}
	}
	p.excludeMPIComponents()
	first := spec.Request.Groups[0]
	facts := [][2]string{
		{"HOME", p.user.Home}, {"USER", p.user.Name}, {"LOGNAME", p.user.Name}, {"TMPDIR", p.site.TmpDir},
		{"PBS_JOBID", spec.ID}, {"PBS_JOBNAME", spec.Name}, {"PBS_QUEUE", spec.Queue}, {CookieVariable, Cookie(spec)},
		{"PBS_ENVIRONMENT", "PBS_BATCH"}, {"ENVIRONMENT", "BATCH"}, {"PBS_VERSION", "TORQUE-" + pbs.TorqueVersion},
		{"PBS_NODEFILE", p.plan.NodeFile}, {"PBS_GPUFILE", p.plan.GPUFile},
		{"PBS_NODENUM", "0"}, {"PBS_VNODENUM", "0"}, {"PBS_TASKNUM", "1"},
		{"PBS_NUM_PPN", strconv.Itoa(first.Cores)}, {"NCPUS", strconv.Itoa(first.Threads)}, {LauncherVariable, "native"},
	}
	for _, fact := range facts {
		set(fact[0], fact[1])
	}
	p.setOptionalFacts()
}

func (p *planner) setOptionalFacts() {
	spec, set := p.spec, p.setVariable
	if spec.Request.Walltime > 0 {
		set("PBS_WALLTIME", strconv.Itoa(int(spec.Request.Walltime.Seconds())))
	}
	if spec.Request.Pro {
		set("OMP_NUM_THREADS", p.values["NCPUS"])
	}
	if p.site.Home != "" {
		set(home.Variable, p.site.Home)
	}
	if spec.Interactive {
		set("PBS_ENVIRONMENT", "PBS_INTERACTIVE")
		p.setPathAtPrompt()
	}
	if spec.ArrayID != "" {
		index := spec.ID[strings.IndexByte(spec.ID, '[')+1 : strings.IndexByte(spec.ID, ']')]
		set("PBS_ARRAYID", index)
		set("PBS_ARRAY_INDEX", index)
		set("PBS_ARRAY_ID", spec.ArrayID)
		// msub marks its arrays with the range.
		if p.values["MOAB_JOBARRAYRANGE"] != "" {
			set("MOAB_JOBARRAYINDEX", index)
		}
	}
	if p.site.Slurm {
		set(LauncherVariable, "slurm")
		set("SLURM_EXPORT_ENV", "ALL")
	}
}

// Cookie returns the value of [CookieVariable]. An array's elements differ in it.
func Cookie(spec *backends.Spec) string { return spec.Cookie + "-" + spec.ID }

// Allocated returns the variables, the node file and the GPU file that follow from where a job was placed.
// The Slurm wrapper works out the same from Slurm's variables.
func Allocated(slots []backends.Slot) (variables []string, nodeFile, gpuFile string) {
	var nodes, gpus strings.Builder
	cores := 0
	for _, slot := range slots {
		cores += len(slot.Cores)
		nodes.WriteString(strings.Repeat(slot.Host+"\n", slot.Ranks))
		for _, gpu := range slot.GPUs {
			gpus.WriteString(slot.Host + "-gpu" + strconv.Itoa(gpu) + "\n")
		}
	}
	variables = []string{"PBS_NP=" + strconv.Itoa(cores), "PBS_NUM_NODES=" + strconv.Itoa(len(slots))}
	return variables, nodes.String(), gpus.String()
}

// Merge returns base with the entries of more in place of those of the same names.
func Merge(base []string, more ...string) []string {
	kept := slices.DeleteFunc(append(make([]string, 0, len(base)+len(more)), base...), func(entry string) bool {
		name := entry[:strings.IndexByte(entry, '=')+1]
		return slices.ContainsFunc(more, func(other string) bool { return other[:strings.IndexByte(other, '=')+1] == name })
	})
	return append(kept, more...)
}
