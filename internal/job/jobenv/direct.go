package jobenv

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// A job with a [backends.Direct] launch starts in a few lines of sh, which find out what only its node knows, open its
// files and replace themselves with the script. The same lines serve on every backend.

// JobIDVariable has the id of a job that is not told it as PBS_JOBID.
const JobIDVariable = "PBSGATE_JOBID"

// OwnJobID returns the id of the job that this process is part of, or nothing.
func OwnJobID() string { return cmp.Or(os.Getenv("PBS_JOBID"), os.Getenv(JobIDVariable)) }

const directUmask fs.FileMode = 0o022

// torqueOnly are the variables by which a script would take its job for Torque's. The node file stays, for MPI.
const torqueOnly = "PBS_JOBID PBS_JOBNAME PBS_QUEUE PBS_ENVIRONMENT PBS_VERSION PBS_JOBDIR PBS_WALLTIME " +
	"PBS_ARRAYID PBS_ARRAY_INDEX PBS_ARRAY_ID"

// eachHost prints "COUNT HOST" for each of the job's hosts.
const eachHost = `command -p uniq -c <"$PBS_NODEFILE"`

// lateMarks has the sh for the marks that the node works out.
var lateMarks = map[string]code{
	pbs.MarkHost: `"$pbsgate_host"`, pbs.MarkSlots: `"$pbsgate_slots"`, pbs.MarkHostCount: `"$PBS_NUM_NODES"`,
	pbs.MarkSlotFile: `"$PBS_NODEFILE"`, pbs.MarkSlotHosts: `"$(command -p xargs <"$PBS_NODEFILE")"`,
	pbs.MarkHostSlots: `"$(` + eachHost + ` | while read -r n h; do echo "$h $n"; done | command -p xargs)"`,
	pbs.MarkHosts:     `"$(command -p uniq <"$PBS_NODEFILE" | command -p paste -sd, -)"`,
	pbs.MarkHostCores: `"$(($(command -p grep -cxF -e "$pbsgate_host" "$PBS_NODEFILE") * PBS_NP / ` +
		`$(command -p grep -c . "$PBS_NODEFILE")))"`,
	pbs.MarkStartDir: `"$pbsgate_dir"`, pbs.MarkStdin: `"$pbsgate_in"`, pbs.MarkPath: `"$PATH"`,
	pbs.MarkStdout: `"$pbsgate_out"`, pbs.MarkStderr: `"$pbsgate_err"`,
}

// direct is the planner's part for such a job.
type direct struct {
	*planner
	*backends.Direct
	facts pbs.Facts
}

func (p *planner) newDirect() *direct {
	spec := p.spec
	number, index := spec.ID, ""
	if end := strings.IndexAny(number, ".["); end >= 0 {
		number = number[:end]
	}
	if spec.ArrayID != "" {
		index = p.values["PBS_ARRAYID"]
	}
	restarted := "0"
	if spec.Append {
		restarted = "1"
	}
	return &direct{p, spec.Direct, pbs.Facts{
		pbs.MarkNumber: number, pbs.MarkIndex: index, pbs.MarkName: spec.Name, pbs.MarkQueue: spec.Queue,
		pbs.MarkUser: p.user.Name, pbs.MarkHome: p.user.Home, pbs.MarkSubmitHost: p.values["PBS_O_HOST"],
		pbs.MarkAccount: spec.Account, pbs.MarkProject: spec.Direct.Project, pbs.MarkRestarted: restarted,
		pbs.MarkTmpDir: p.site.TmpDir, pbs.MarkScript: path.Join(p.site.Dir, ScriptFile),
		pbs.MarkHostFile: path.Join(p.site.TmpDir, ".hosts"),
	}}
}

// word turns a template into one word of sh.
func (d *direct) word(template string) code {
	var word code
	text := ""
	flush := func() {
		if text != "" {
			word, text = word+codef("%s", text), ""
		}
	}
	for piece, isMark := range pbs.Pieces(d.facts.Fill(template)) {
		if late, known := lateMarks[piece]; isMark && known {
			flush()
			word += late
		} else {
			text += piece
		}
	}
	flush()
	return cmp.Or(word, "''")
}

func (d *direct) startDir() string { return pbs.Anchored(d.StartDir, pbs.MarkHome) }

// fileName keeps a job's name from leading out of the folder.
func (d *direct) fileName(f backends.DirectFile) string {
	return strings.ReplaceAll(d.facts.Fill(f.Name), "/", "_")
}

// streams leaves the writing to the job.
func (d *direct) streams() (stdout, stderr Stream) {
	stream := func(label string, f backends.DirectFile) Stream {
		facts := pbs.Facts{pbs.MarkHost: d.site.Host}
		to := Destination{
			Path: facts.Text(d.facts.Fill(pbs.Anchored(f.Path, d.startDir()))), Name: facts.Text(d.fileName(f)),
		}
		if d.spec.Interactive || to.Path == Discard {
			return Stream{Pipe: Discard}
		}
		return Stream{Label: label, Pipe: Discard, To: to, InPlace: true}
	}
	return stream("stdout", d.Stdout), stream("stderr", d.Stderr)
}

// locate adds the lines that set the umask, and the variables of [lateMarks].
func (d *direct) locate(s *script) {
	umask := directUmask
	if d.spec.OwnUmask {
		umask = d.spec.Umask
	}
	s.linef("umask %03o", uint32(umask))
	s.linef(`read -r pbsgate_host <"$PBS_NODEFILE"`)
	s.linef("pbsgate_slots=$PBS_NP pbsgate_dir=%s", d.word(d.startDir()))
	s.linef("pbsgate_in=%s", d.word(pbs.Anchored(cmp.Or(d.Stdin, Discard), d.startDir())))
	for _, f := range d.files() {
		s.linef("%s=%s", f.variable, d.word(pbs.Anchored(f.Path, d.startDir())))
		if f.Path == Discard {
			continue
		}
		isFolder := codef(`[ -d "$%s" ] && `, f.variable)
		if strings.HasSuffix(f.Path, "/") || f.Path == "." {
			isFolder = ""
		}
		s.linef("%s%s=${%[2]s%%/}/%s", isFolder, f.variable, d.word(d.fileName(f.DirectFile)))
	}
}

type directFile struct {
	backends.DirectFile
	variable code
}

func (d *direct) files() []directFile {
	if d.spec.Interactive {
		return nil
	}
	return []directFile{{d.Stdout, "pbsgate_out"}, {d.Stderr, "pbsgate_err"}}
}

// check adds the lines that make the job's folders and files, and exit with the cause if that fails. A tool is asked
// for the reason, since shells differ in their words. A FIFO is left alone: its other end would take it for the job.
func (d *direct) check(s *script) {
	d.locate(s)
	s.linef(`unopened() {
  why=$(shift 2; LC_ALL=C "$@" 2>&1 >/dev/null </dev/null)
  note "%s$2: ${why##*: }"
  exit "$1"
}`, code(backends.UnopenedPrefix))
	if d.MakeStartDir {
		s.linef(`mkdir -p -- "$pbsgate_dir" 2>/dev/null`)
	}
	s.linef(`cd -- "$pbsgate_dir" 2>/dev/null || unopened %d "$pbsgate_dir" ls -d -- "$pbsgate_dir/."`,
		-backends.ExitNoStartDir)
	s.linef(`[ -r "$pbsgate_in" ] && [ ! -d "$pbsgate_in" ] || unopened %d "$pbsgate_in" head -c 1 -- "$pbsgate_in"`,
		-backends.ExitNoInput)
	for _, f := range d.files() {
		if f.MakeFolder {
			s.linef(`mkdir -p -- "${%s%%/*}/" 2>/dev/null`, f.variable)
		}
		redirection := code(">>")
		if f.Replace && !d.spec.Append {
			redirection = ">"
		}
		s.linef(`[ -p "$%s" ] || true 2>/dev/null %s"$%[1]s" || unopened %[3]d "$%[1]s" tee -a -- "$%[1]s"`,
			f.variable, redirection, -backends.ExitNoOutput)
	}
	if d.HostLine != "" {
		s.linef(`%s | while read -r pbsgate_slots pbsgate_host; do printf '%%s\n' %s || exit; done >%s ||`,
			code(eachHost), d.word(d.HostLine), d.word(pbs.MarkHostFile))
		s.linef(`  { note "cannot write the host file"; exit 2; }`)
	}
}

// launch has no line of the job's on a command line, unless a login shell comes first.
func (d *direct) launch() Launch {
	starter := []string{"/bin/sh"}
	if slices.ContainsFunc(d.plan.Environment, isFunction) {
		// Other shells drop the functions that bash has exported. With -p, it passes them on unread.
		starter = []string{"/bin/bash", "-p"}
	}
	if d.LoginShell == "" || d.spec.Interactive {
		return Launch{Shell: d.user.Shell, Argv: starter, Feed: d.start()}
	}
	shell := d.shell(d.LoginShell)
	return d.throughLogin("", shell, func(quote func(string) string) string {
		// The profile may export functions too.
		if path.Base(shell) == "bash" {
			starter = []string{shell, "-p"}
		}
		words := slices.Concat(starter, []string{"-c", d.start()})
		for i := range words {
			words[i] = quote(words[i])
		}
		return "exec " + strings.Join(words, " ") + "\n"
	})
}

func isFunction(entry string) bool { return strings.HasPrefix(entry, "BASH_FUNC_") }

func (d *direct) shell(setting string) string {
	if setting == pbs.UsersShell {
		return d.user.Shell
	}
	return setting
}

// start is one compound command, so that sh has read all of it before it changes its input.
func (d *direct) start() string {
	s := &script{}
	s.linef("{")
	d.locate(s)
	if !d.spec.Interactive {
		s.linef(`exec 2>>"$pbsgate_err" >>"$pbsgate_out"`)
		s.linef(`export %s="$pbsgate_out" %s="$pbsgate_err"`, code(StdoutVariable), code(StderrVariable))
		s.linef(`export %s="$PBS_JOBID"`, code(JobIDVariable))
		s.linef("unset %s", code(torqueOnly))
	}
	s.linef(`cd -- "$pbsgate_dir" || exit %d`, ExitNoShell)
	s.linef("unset OLDPWD")
	s.WriteString(d.limitLine("sh") + d.pathLine("export PATH=", shellword.Quote))
	for _, entry := range d.Variables {
		name, template, _ := strings.Cut(entry, "=")
		if !d.site.Slurm || !describesAllocation(name) {
			s.linef("export %s=%s", code(name), d.word(template))
		}
	}
	if d.SlotAddressSpace > 0 {
		s.linef(`ulimit -v $(($(command -p grep -cxF -e "$pbsgate_host" "$PBS_NODEFILE") * %d / 1024))`, d.SlotAddressSpace)
	}
	fmt.Fprintf(s, "exec %s <\"$pbsgate_in\"\n}\n", strings.Join(d.program(), " "))
	return s.String()
}

// describesAllocation reports whether srun needs a variable to keep the value that Slurm has given it.
func describesAllocation(name string) bool {
	ours := []string{"SLURM_JOB_NAME", "SLURM_SUBMIT_HOST"}
	return strings.HasPrefix(name, "SLURM") && !strings.HasPrefix(name, "SLURM_ARRAY_") && !slices.Contains(ours, name)
}

// program returns the words of sh that run the job.
func (d *direct) program() []string {
	var words, arguments []string
	switch {
	case d.spec.Interactive && d.spec.InteractiveCommand != "":
		words = d.terminal(d.shell(d.LoginShell))
	case d.spec.Interactive:
		words = d.terminal(d.user.Shell)
	case len(d.payload.Command) > 0:
		words = slices.Clone(d.payload.Command)
	default:
		words = strings.Fields(d.spec.Shells)
		if len(words) == 0 && !strings.HasPrefix(d.payload.Script, "#!") {
			words = []string{cmp.Or(d.shell(d.DefaultShell), "/bin/sh")}
		}
		words = append(words, d.facts[pbs.MarkScript])
		arguments = argumentWords(d.spec.Arguments, shellword.Quote)
	}
	for i := range words {
		words[i] = shellword.Quote(words[i])
	}
	return append(words, arguments...)
}
