// Package jobenv is the one definition of what a job sees and of what is done around its script. The native
// supervisor and the Slurm wrapper both carry out a [Plan]. The package touches no file.
package jobenv

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/home"
)

// The files in a job's folder, besides the node file, which MPI libraries expect to be named after the job.
const (
	ScriptFile = "script"
	// EnvironmentFile holds the variables that the job started with, each ended by NUL, for pbsdsh's tasks.
	EnvironmentFile = "environment"
	// NotesFile collects what went wrong before and after the script.
	NotesFile = "notes"
	// TaskTimeFile starts the names of the files in which tasks on Slurm leave their CPU time, in milliseconds.
	TaskTimeFile = "tasktime"
)

// Site is where a job runs.
type Site struct {
	// Dir is the job's own folder, and TmpDir the name for its $TMPDIR.
	Dir, TmpDir string
	// PipeDir is a folder on the job's own host, for its streams' FIFOs.
	PipeDir string
	// Attempt is what [AttemptName] returned.
	Attempt string
	// Program is the pbsgate binary, which an interactive job runs.
	Program string
	// Shims is a folder of links to the commands. It goes on the job's PATH if OffPath is set.
	Shims   string
	OffPath bool
	// Language is the value of LANG for a job that brings none.
	Language string
	// Home, if set, is the node's own PBSGATE_HOME.
	Home string
	// Host is the node's name. Joined is set if the node is not on the server's own host.
	Host   string
	Joined bool
	// OneMachine is set if all of the job's nodes are on the server's own host.
	OneMachine bool
	// Slurm is set if Slurm runs the job, and Heterogeneous if it does so in several parts.
	Slurm, Heterogeneous bool
}

// Plan is how to run one attempt. Everything in it runs as the job's owner.
type Plan struct {
	// Environment lacks SHELL, CUDA_VISIBLE_DEVICES and what [Allocated] adds.
	Environment       []string
	StartDir          string
	NodeFile, GPUFile string
	Stdout, Stderr    Stream
	// Launches ends with the one for any host.
	Launches []Launch

	// These are POSIX sh, or empty. They run in the home folder with the job's variables, and the first two with its
	// streams. Before exits 0 to go on, with a verdict (see [Verdict]), or with anything else if it failed. Epilogue takes
	// the session id, the usage and the exit status. StageOut fails if it has left a file that it should have
	// copied.
	Before, Epilogue, StageOut string
	// StagesFromTmpDir is set if such a file may be in $TMPDIR, which must then stay.
	StagesFromTmpDir bool
}

// Value returns that of one of the job's variables, or nothing.
func (p *Plan) Value(name string) string { return Value(p.Environment, name) }

// Preamble goes ahead of the plan's sh. The job's own PATH may lack the tools that it needs.
const Preamble = "cd 2>/dev/null; PATH=" + home.DefaultPath + ":$PATH\n"

// Vetoed is the exit status of a [Plan.Before] that has decided that the job must not run.
const Vetoed = 1

// Verdict returns the job's exit status if that of [Plan.Before] says that it ends without running.
func Verdict(status int) (exitStatus int, decided bool) {
	if status == Vetoed {
		return backends.ExitVetoed, true
	}
	return -status, -status != backends.ExitVetoed && backends.NotRun(-status)
}

// planner holds the inputs of a plan.
type planner struct {
	spec    *backends.Spec
	payload *backends.Payload
	user    account.User
	site    Site
	plan    *Plan
	values  map[string]string
	// direct is nil for a job that starts as under Torque.
	direct *direct
}

// GPUFile returns the path of the GPU file in a job's folder.
func GPUFile(dir string, spec *backends.Spec) string { return path.Join(dir, spec.ID+"gpu") }

// New returns the plan for a job.
func New(spec *backends.Spec, payload *backends.Payload, user account.User, site Site) *Plan {
	plan := &Plan{NodeFile: path.Join(site.Dir, spec.ID), GPUFile: GPUFile(site.Dir, spec)}
	p := &planner{spec: spec, payload: payload, user: user, site: site, plan: plan}
	p.setEnvironment()
	plan.StartDir = cmp.Or(p.values["PBS_O_INITDIR"], user.Home)
	if spec.Request.StartInWorkDir {
		plan.StartDir = cmp.Or(p.values["PBS_O_WORKDIR"], plan.StartDir)
	}
	if spec.Direct != nil {
		// The launch goes on from there.
		plan.StartDir = "/"
		p.direct = p.newDirect()
		plan.Stdout, plan.Stderr = p.direct.streams()
	} else {
		p.setStreams()
	}
	p.setVariable("PBS_JOBDIR", plan.StartDir)
	p.setVariable(StdoutVariable, plan.Stdout.Pipe)
	p.setVariable(StderrVariable, plan.Stderr.Pipe)
	plan.Launches, plan.Before, plan.Epilogue, plan.StageOut = p.launches(), p.before(), p.epilogue(), p.stageOut()
	return plan
}

// place expands a path, and anchors a local one at the home folder.
func (p *planner) place(at backends.Place) backends.Place {
	at.Path = p.expand(at.Path)
	if at.Host == "" && !path.IsAbs(at.Path) {
		at.Path = p.user.Home + "/" + strings.TrimPrefix(at.Path, "~/")
	}
	return at
}

// expand replaces $NAME and ${NAME} with the job's variables. Any other "$" stays, since it may be part of a name.
func (p *planner) expand(text string) string {
	var out strings.Builder
	for text != "" {
		name, length := variableAt(text)
		if value, set := p.values[name]; set {
			out.WriteString(value)
		} else {
			length = 1
			out.WriteByte(text[0])
		}
		text = text[length:]
	}
	return out.String()
}

var variablePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\$([A-Za-z_]\w*|\{[A-Za-z_]\w*\})`)
})

// variableAt returns the name and length of the $NAME or ${NAME} that text starts with, or nothing.
func variableAt(text string) (name string, length int) {
	written := variablePattern().FindString(text)
	return strings.Trim(written, "${}"), len(written)
}

// IsShellName reports whether a shell can hold a variable of that name.
func IsShellName(name string) bool {
	found, _ := variableAt("$" + name)
	return name != "" && found == name
}

const tmpDirPrefix = "/pbs."

// TmpDir returns the name of an attempt's $TMPDIR, which no other user can guess and make first. It is in the given
// folder, or else in /tmp.
func TmpDir(folder string, spec *backends.Spec, k backends.Key) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "tmpdir %s %v", spec.Cookie, k))
	return path.Join(cmp.Or(folder, "/tmp"), fmt.Sprintf("%s%s.%x", tmpDirPrefix, spec.ID, sum[:6]))
}

// AttemptName returns the start of the names of an attempt's output files while they are on their way. It tells the
// tries of a job apart, and the jobs of two clusters that share a folder.
func AttemptName(spec *backends.Spec, k backends.Key) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "output %s %v", spec.Cookie, k))
	return fmt.Sprintf("%s.%x", spec.ID, sum[:3])
}
