package slurm

import (
	"embed"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/account"
	"github.com/pbsgate/pbsgate/internal/hostlist"
	"github.com/pbsgate/pbsgate/internal/jobenv"
	"github.com/pbsgate/pbsgate/internal/shellword"
	"github.com/pbsgate/pbsgate/internal/signals"
	"github.com/pbsgate/pbsgate/internal/task"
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

// readOnlyInBash are the names that /bin/sh cannot export where it is bash.
var readOnlyInBash = []string{"BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID", "OPTIND"}

// head is the part of the batch script that differs from job to job. It defines what the wrapper uses.
type head struct{ strings.Builder }

func (h *head) set(name string, value any) {
	fmt.Fprintf(h, "pbs_%s=%s\n", name, word(fmt.Sprint(value)))
}

func (h *head) define(name string, lines ...string) {
	fmt.Fprintf(h, "%s() {\n%s\n}\n", name, strings.Join(append([]string{":"}, lines...), "\n"))
}

func (b *Backend) siteOf(a *attempt, user account.User, parts []translate.SlurmPart) jobenv.Site {
	tmpDir := jobenv.TmpDir(a.Spec, a.Key)
	return jobenv.Site{
		Dir: path.Join(b.spoolOf(user), "jobs", a.name()), TmpDir: tmpDir, PipeDir: tmpDir + ".io", Attempt: jobenv.AttemptName(a.Spec, a.Key),
		Language: os.Getenv("LANG"), Program: b.opts.Program, Shims: b.opts.Shims, OffPath: b.opts.OffPath, Slurm: true, Heterogeneous: len(parts) > 1,
	}
}

// wrap returns the batch script that carries out a job's plan. The user's script is in it as data, byte for byte.
func (b *Backend) wrap(a *attempt, job translate.SlurmJob, payload *backends.Payload, user account.User) string {
	spec, request, spool := a.Spec, &a.Spec.Request, b.spoolOf(user)
	site := b.siteOf(a, user, job.Parts)
	plan := jobenv.New(spec, payload, user, site)
	warnSignal, _ := signals.Parse(request.WarnSignal)
	h := &head{}
	h.WriteString("#!/bin/sh\n")
	for _, v := range []struct {
		name  string
		value any
	}{
		{"tag", b.tag(a)}, {"uid", user.UID}, {"gid", user.Groups[0].GID}, {"group", user.Groups[0].Name}, {"cookie", jobenv.CookieVariable + "=" + jobenv.Cookie(spec)},
		{"home", user.Home}, {"spool", spool}, {"dir", site.Dir}, {"result", b.resultFile(a, user)}, {"tmp", site.TmpDir}, {"start", plan.StartDir},
		{"nodefile", plan.NodeFile}, {"gpufile", plan.GPUFile}, {"before", plan.Before}, {"preamble", jobenv.Preamble},
		{"epilogue", plan.Epilogue}, {"stageout", plan.StageOut}, {"stages_from_tmp", plan.StagesFromTmpDir},
		{"out", plan.Stdout.Pipe}, {"err", plan.Stderr.Pipe}, {"io", site.PipeDir}, {"file_limit", request.FileSize}, {"delivery", withoutComments(jobenv.DeliverScript)},
		{"append", spec.Append}, {"mode", fmt.Sprintf("%03o", uint32(0o666&^spec.Umask))},
		{"limit", int(request.Walltime.Seconds())}, {"delay", int(spec.KillDelay.Seconds())},
		{"warn", int(warnSignal)}, {"warn_before", int(request.WarnBefore.Seconds())},
		{"grace", backends.LeftoverGrace.Milliseconds() / 10}, {"filter_wait", int(backends.FilterWait.Seconds())},
		{"relays", strings.Join(task.Relays, " ")},
	} {
		h.set(v.name, v.value)
	}
	h.define("write_script", "printf "+printfFormat(payload.Script))
	h.define("describe_parts", hostlist.PartCalls("describe_part", job.Parts)...)
	h.define("apply_limits", limitLines(request)...)
	h.define("with_streams", streamCalls(plan)...)
	h.defineLaunch(plan, request)
	return h.String() + wrapperBody()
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

// defineLaunch exports what sh can, so that no secret shows in a process list. The other variables, such as bash's
// functions, go in through env, after which no sh runs that could drop them.
func (h *head) defineLaunch(plan *jobenv.Plan, request *translate.Request) {
	var exports, through []string
	for _, entry := range plan.Environment {
		if name, _, _ := strings.Cut(entry, "="); jobenv.IsShellName(name) && !slices.Contains(readOnlyInBash, name) && !strings.HasPrefix(name, "pbs_") {
			exports = append(exports, "export "+word(entry))
		} else {
			through = append(through, word(entry))
		}
	}
	h.define("export_variables", exports...)
	if len(through) > 0 {
		through = slices.Insert(through, 0, "/usr/bin/env --")
	}
	h.define("exec_with_variables", `exec `+strings.Join(through, " ")+` "$@"`)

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
		lines = append(lines, fmt.Sprintf(`%s) "$1" %s %s %s %s ;;`, pattern, word(launch.Shell), word(launch.Argv[0]), word(launch.Feed), strings.Join(argv, " ")))
	}
	h.define("with_launch", append(lines, "esac")...)
}

// word makes text one word of sh that is valid UTF-8, since the script travels in JSON.
func word(text string) string {
	var out strings.Builder
	for !utf8.ValidString(text) {
		valid := 0
		for r, size := utf8.DecodeRuneInString(text); r != utf8.RuneError || size > 1; r, size = utf8.DecodeRuneInString(text[valid:]) {
			valid += size
		}
		fmt.Fprintf(&out, `%s"$(printf '\%03o')"`, shellword.Quote(text[:valid]), text[valid])
		text = text[valid+1:]
	}
	return out.String() + shellword.Quote(text)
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
