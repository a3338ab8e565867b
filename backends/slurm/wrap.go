package slurm

import (
	"embed"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/base/signals"
	"github.com/pbsgate/pbsgate/internal/job/hostlist"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/job/tm"
	"github.com/pbsgate/pbsgate/translate"
)

//go:embed wrapper
var wrapperFiles embed.FS

// wrapperBody joins the wrapper's files in the order of their names. Slurm stores a copy for each job, so it leaves
// the comments out.
var wrapperBody = sync.OnceValue(func() string {
	var body strings.Builder
	// What is embedded can always be read.
	entries, _ := wrapperFiles.ReadDir("wrapper")
	for _, entry := range entries {
		text, _ := wrapperFiles.ReadFile(path.Join("wrapper", entry.Name()))
		body.WriteString(withoutComments(string(text)))
	}
	return body.String()
})

func withoutComments(script string) string {
	var code strings.Builder
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			code.WriteString(line)
		}
	}
	return code.String()
}

// The wrapper's version goes up when the backend comes to need something that the wrappers of jobs in Slurm may lack.
const (
	wrapperAmends   = 2
	wrapperDecrypts = 3
	wrapperVersion  = wrapperDecrypts
)

// head is the part of the batch script that differs from job to job. It defines what the wrapper uses.
type head struct {
	definitions []definition
	// workDir is where the job was submitted from.
	workDir string
}

// definition is a variable or a function. A private one must not travel in the comment, which others can read.
type definition struct {
	name, code string
	private    bool
}

const (
	private = true
	public  = false
)

func (h *head) set(isPrivate bool, name string, value any) {
	h.definitions = append(h.definitions,
		definition{name, fmt.Sprintf("pbs_%s=%s\n", name, word(fmt.Sprint(value))), isPrivate})
}

func (h *head) define(isPrivate bool, name string, lines ...string) {
	code := fmt.Sprintf("%s() {\n%s\n}\n", name, strings.Join(append([]string{":"}, lines...), "\n"))
	h.definitions = append(h.definitions, definition{name, code, isPrivate})
}

// script returns the batch script. The user's script is in it as data, byte for byte.
func (h *head) script() string {
	var text strings.Builder
	text.WriteString("#!/bin/sh\n")
	for _, d := range h.definitions {
		text.WriteString(d.code)
	}
	return text.String() + wrapperBody()
}

// changesSince returns the sh that turns an older head of the same attempt into this one.
func (h *head) changesSince(old *head) (string, error) {
	var changes strings.Builder
	for i, d := range h.definitions {
		if d == old.definitions[i] {
			continue
		}
		if d.private {
			return "", fmt.Errorf("the wrapper's %s is private", d.name)
		}
		changes.WriteString(d.code)
	}
	return changes.String(), nil
}

func (b *Backend) siteOf(a *backends.Attempt, user account.User, parts []translate.SlurmPart) jobenv.Site {
	tmpDir := jobenv.TmpDir("", a.Spec, a.Key)
	return jobenv.Site{
		Dir: jobFolder(b.spoolOf(user), nameOf(a)), TmpDir: tmpDir, PipeDir: tmpDir + ".io",
		Attempt: jobenv.AttemptName(a.Spec, a.Key), Language: os.Getenv("LANG"), Program: b.opts.Program,
		Shims: b.opts.Shims, OffPath: b.opts.OffPath, Slurm: true, Heterogeneous: len(parts) > 1,
	}
}

// headOf describes a job's plan to the wrapper.
func (b *Backend) headOf(a *backends.Attempt, job translate.SlurmJob) (*head, error) {
	user, err := b.accounts.Owner(a.Spec.User, a.Spec.UID, a.Spec.Group)
	if err != nil {
		return nil, err
	}
	payload, err := a.Payload()
	if err != nil {
		return nil, err
	}
	spec, request, spool := a.Spec, &a.Spec.Request, b.spoolOf(user)
	site := b.siteOf(a, user, job.Parts)
	plan := jobenv.New(spec, &payload, user, site)
	warnSignal, _ := signals.Parse(request.WarnSignal)
	h := &head{workDir: slurmWorkDir(plan)}
	type setting struct {
		name  string
		value any
	}
	for _, v := range []setting{
		{"label_of_job", b.label(a)}, {"attempt", nameOf(a)}, {"uid", user.UID}, {"gid", user.Groups[0].GID},
		{"group", user.Groups[0].Name}, {"cookie", secretOf(spec)}, {"home", user.Home}, {"shell", user.Shell},
		{"dir", site.Dir}, {"result", resultFile(spool, nameOf(a))}, {"tmp", site.TmpDir}, {"io", site.PipeDir},
		{"nodefile", plan.NodeFile}, {"gpufile", plan.GPUFile}, {"program", b.opts.Program}, {"peak_command", PeakCommand},
		{"commands", b.opts.Commands + ":" + home.DefaultPath},
		{"guesses", strings.Join(usualCommandFolders, ":") + ":" + plan.Value("PBS_O_PATH")},
		{"preamble", jobenv.Preamble}, {"delivery", withoutComments(jobenv.DeliverScript)},
		{"grace", backends.LeftoverGrace.Milliseconds() / 10}, {"filter_wait", int(backends.FilterWait.Seconds())},
		{"spool", spool}, {"relays", strings.Join(task.Relays, " ")}, {"tm_command", tm.Command},
	} {
		h.set(private, v.name, v.value)
	}
	for _, v := range []setting{
		{"start", plan.StartDir}, {"before", plan.Before}, {"epilogue", plan.Epilogue}, {"stageout", plan.StageOut},
		{"stages_from_tmp", plan.StagesFromTmpDir}, {"file_limit", request.FileSize},
		{"out", strings.TrimPrefix(plan.Stdout.Pipe, site.PipeDir+"/")},
		{"err", strings.TrimPrefix(plan.Stderr.Pipe, site.PipeDir+"/")},
		{"append", spec.Append}, {"mode", fmt.Sprintf("%03o", uint32(0o666&^spec.Umask))},
		{"limit", int(request.Walltime.Seconds())}, {"delay", int(spec.KillDelay.Seconds())},
		{"kill_signals", numbersOf(spec.EndingSignals(false))}, {"walltime_signals", numbersOf(spec.EndingSignals(true))},
		{"warn", int(warnSignal)}, {"warn_before", int(request.WarnBefore.Seconds())},
		{"tm_nodes", fewestNodesForTM(spec)}, {"asked", spec.Asked},
	} {
		h.set(public, v.name, v.value)
	}
	h.define(private, "write_script", "printf "+printfFormat(payload.Script))
	h.define(public, "describe_parts", hostlist.PartCalls("describe_part", job.Parts)...)
	h.define(public, "apply_limits", limitLines(request)...)
	h.define(public, "with_streams", streamCalls(plan)...)
	h.defineVariables(plan, spec, job)
	h.defineLaunch(plan, request)
	return h, nil
}

// numbersOf puts a blank after each.
func numbersOf(list []syscall.Signal) (numbers string) {
	for _, signal := range list {
		numbers += fmt.Sprintf("%d ", signal)
	}
	return numbers
}

// fewestNodesForTM says how many nodes a job must have to get TM, or 0 if it never does. sh cannot listen, so TM takes
// a process from the job's start. A job on one node gets that only where the site serves libtorque.
func fewestNodesForTM(spec *backends.Spec) int {
	switch {
	case !jobenv.MayHaveTM(spec):
		return 0
	case spec.ServesLibtorque:
		return 1
	}
	return 2
}

// slurmWorkDir is only for squeue and scontrol to show, so a path that Slurm would refuse is left out.
func slurmWorkDir(plan *jobenv.Plan) string {
	const maxPathBytes = 1000
	dir := plan.Value("PBS_O_WORKDIR")
	if !path.IsAbs(dir) || len(dir) > maxPathBytes || !utf8.ValidString(dir) {
		return ""
	}
	return dir
}

func limitLines(r *translate.Request) []string {
	var lines []string
	for _, limit := range []int{int(r.CPUTime.Seconds()), int(r.ProcessCPUTime.Seconds())} {
		if limit > 0 {
			lines = append(lines, fmt.Sprintf("ulimit -t %d 2>/dev/null", limit))
		}
	}
	if r.FileSize > 0 {
		const blockBytes = 512
		lines = append(lines, fmt.Sprintf("ulimit -f %d 2>/dev/null", (r.FileSize+blockBytes-1)/blockBytes))
	}
	return lines
}

func (h *head) defineLaunch(plan *jobenv.Plan, request *translate.Request) {
	lines := []string{`case ${SLURMD_NODENAME%%.*} in`}
	for _, launch := range plan.Launches {
		pattern := "*"
		if short, _, _ := strings.Cut(launch.Host, "."); short != "" {
			pattern = word(short)
		}
		argv := slices.Clone(launch.Argv)
		if launch.Login {
			argv = append(argv, "-l")
		}
		if request.Nice > 0 {
			argv = append([]string{"/usr/bin/nice", "-n", fmt.Sprint(request.Nice)}, argv...)
		}
		for i := range argv {
			argv[i] = word(argv[i])
		}
		lines = append(lines, fmt.Sprintf(`%s) "$1" %s %s %s %s ;;`, pattern, word(launch.Shell), word(launch.Argv[0]),
			word(launch.Feed), strings.Join(argv, " ")))
	}
	h.define(private, "with_launch", append(lines, "esac")...)
}

// word makes text one word of sh that is valid UTF-8, since the script travels in JSON.
func word(text string) string {
	var out strings.Builder
	start := 0
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], "\uFFFD") {
			fmt.Fprintf(&out, `%s"$(printf '\%03o')"`, shellword.Quote(text[start:i]), text[i])
			start = i + 1
		}
	}
	return out.String() + shellword.Quote(text[start:])
}

// printfFormat returns the word with which printf writes any bytes, NUL too.
func printfFormat(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strings.ContainsRune("\x00\r\\%", r) || (r == utf8.RuneError && size == 1) || (r == '-' && out.Len() == 0) {
			fmt.Fprintf(&out, `\%03o`, text[0])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return shellword.Quote(out.String())
}
