package jobenv

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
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

// TMPortVariable names the port on loopback at which a job reaches TM.
const TMPortVariable = "PBS_MOMPORT"

// MayHaveTM is false for another system's job, which lacks the variables that libtorque needs.
func MayHaveTM(spec *backends.Spec) bool { return spec.Direct == nil }

// inherited reports whether a variable describes the job that this one was submitted from, and would mislead it.
func (p *planner) inherited(name, value string, fromJob bool) bool {
	if name == intelMPIHostFile {
		return fromJob
	}
	return isMPIWiring(name, value) || (fromJob && isMPIChoice(name, value)) || slices.Contains(gpuVariables, name) ||
		name == SlurmCommandsVariable || name == pbs.NamedVariable || name == TMPortVariable || name == JobIDVariable
}

// unwantedOnSlurm returns the test for the variables that would mislead Slurm's commands. Those that -v names are
// wanted.
func (p *planner) unwantedOnSlurm(fromJob bool) func(name string) bool {
	named := strings.Fields(Value(p.payload.Environment, pbs.NamedVariable))
	fromJob = fromJob || Value(p.payload.Environment, "SLURM_JOB_ID") != ""
	return func(name string) bool {
		misleads := strings.HasPrefix(name, "SLURM") || (fromJob && strings.HasPrefix(name, "SRUN_"))
		return p.site.Slurm && misleads && !slices.Contains(named, name)
	}
}

var gpuVariables = []string{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}

func (p *planner) setVariable(name, value string) {
	entry := name + "=" + value
	if _, set := p.values[name]; set {
		p.plan.Environment[indexOf(p.plan.Environment, name)] = entry
	} else {
		p.plan.Environment = append(p.plan.Environment, entry)
	}
	p.values[name] = value
}

// setEnvironment lets the user's variables win over the defaults, and the job's own facts win over both.
func (p *planner) setEnvironment() {
	p.values = map[string]string{}
	spec, set := p.spec, p.setVariable
	set("PATH", home.DefaultPath)
	if p.site.Language != "" {
		set("LANG", p.site.Language)
	}
	p.setMPIDefaults()
	fromJob := indexOf(p.payload.Environment, LauncherVariable) >= 0
	unwanted := p.unwantedOnSlurm(fromJob)
	for _, entry := range p.payload.Environment {
		name, value, _ := strings.Cut(entry, "=")
		if name != "SHELL" && !unwanted(name) && !p.inherited(name, value, fromJob) {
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
	if spec.Request.Pro && spec.Direct == nil {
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

// indexOf returns the place of a variable's entry, or -1.
func indexOf(environment []string, name string) int {
	prefix := name + "="
	return slices.IndexFunc(environment, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
}

// Value returns that of a variable, or nothing.
func Value(environment []string, name string) string {
	if i := indexOf(environment, name); i >= 0 {
		return environment[i][len(name)+1:]
	}
	return ""
}

// Merge returns base with the entries of more in place of those of the same names.
func Merge(base []string, more ...string) []string {
	kept := slices.DeleteFunc(slices.Clone(base), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return indexOf(more, name) >= 0
	})
	return append(kept, more...)
}

// Names returns the name of each variable that a job can have, given those that it was submitted with.
func Names(submitted []string) []string {
	// An array's element with a walltime has all that depend on the job.
	spec := &backends.Spec{ID: "1[1]", ArrayID: "1[]"}
	spec.Request = translate.Request{Groups: make([]translate.Group, 1), Walltime: time.Hour}
	plan := New(spec, &backends.Payload{Environment: submitted}, account.User{}, Site{})
	allocated, _, _ := Allocated(nil)
	names := slices.Concat(plan.Environment, allocated, []string{TMPortVariable})
	for i, entry := range names {
		names[i], _, _ = strings.Cut(entry, "=")
	}
	return names
}
