package sbatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	// hidden goes before a line of the body that sbatch would take for a directive, and comes off when the job runs.
	hidden = "#hidden-from-sbatch "
	// unknown stands in a plan for what is known only when the job runs. No path holds NUL.
	unknown = "\x00"

	blockBytes = 512
	// killSeconds is the time between SIGTERM and SIGKILL, as in Slurm's default KillWait.
	killSeconds = 30
)

// writeBody has the batch script save the job's own as a file, so that it runs under its own interpreter.
func (s *Script) writeBody(t *text) {
	if s.job.Submission.Script == "" {
		return
	}
	lines := strings.Split(strings.TrimSuffix(string(s.job.Submission.Script), "\n"), "\n")
	filter, inHeader := "cat", true
	for i, line := range lines {
		start := strings.TrimSpace(line)
		inHeader = inHeader && (start == "" || start[0] == '#')
		switch {
		case !strings.HasPrefix(start, "#PBS") && !strings.HasPrefix(start, "#SBATCH") && !strings.HasPrefix(start, "#BSUB"):
		case inHeader:
			lines[i] = "#" + start
		default:
			// It may be part of a script that this one writes.
			lines[i], filter = hidden+line, "sed 's/^"+hidden+"//'"
		}
		if strings.HasPrefix(line, hidden) {
			lines[i], filter = hidden+line, "sed 's/^"+hidden+"//'"
		}
	}
	body, end := strings.Join(lines, "\n"), "END_OF_JOB_SCRIPT"
	for n := 2; strings.Contains(body, end); n *= 2 {
		end += strings.Repeat("_", n)
	}
	t.line("\nexport PBS_SCRIPT=\"$pbs_dir/script\"\n%s >\"$PBS_SCRIPT\" <<'%s' || exit\n%s\n%[2]s\nchmod u+x \"$PBS_SCRIPT\"", filter, end, body)
}

// writeLaunch runs the script, between what comes before and after it.
func (s *Script) writeLaunch(t *text) {
	settings, request := &s.job.Settings, &s.job.Request
	t.line("\ncd || exit")
	if settings.Umask != "" {
		t.line("umask %s", settings.Umask)
	}
	s.writeStaging(t, settings.StageIn, "%[2]s %[1]s || exit")
	if request.Prologue != "" {
		t.line(`%s %s %s "$PBS_QUEUE" %s "$PBS_SCRIPT" </dev/null || exit`, hook(request.Prologue), hookIdentity, s.asked(), word(s.job.Slurm.Account))
	}
	t.line("(\n\tcd \"$PBS_JOBDIR\" || exit")
	if limits := slices.DeleteFunc([]time.Duration{request.CPUTime, request.ProcessCPUTime}, func(d time.Duration) bool { return d == 0 }); len(limits) > 0 {
		t.line("\tulimit -t %d", slices.Min(limits)/time.Second)
	}
	if request.FileSize > 0 {
		t.line("\tulimit -f %d", (request.FileSize+blockBytes-1)/blockBytes)
	}
	for _, v := range s.job.Written.Variables {
		if v.Name == "PATH" && !v.Inherited {
			t.line("\tPATH=%s", word(v.Value))
		}
	}
	s.writeShells(t)
	t.line(")\npbs_status=$?")
	if request.Epilogue != "" {
		t.line(`%s %s "$$" %s '' "$PBS_QUEUE" %s "$pbs_status" "$PBS_SCRIPT" </dev/null`, hook(request.Epilogue), hookIdentity, s.asked(), word(s.job.Slurm.Account))
	}
	s.writeStaging(t, settings.StageOut, "%[1]s %[2]s")
	t.line(`exit "$pbs_status"`)
}

// hookIdentity is the first arguments of a prologue and an epilogue.
const hookIdentity = `"$PBS_JOBID" "$USER" "$(id -gn)" "$PBS_JOBNAME"`

func hook(path string) string {
	if strings.HasPrefix(path, "/") || strings.HasPrefix(path, "$") {
		return expanding(path)
	}
	return `"$PBS_O_WORKDIR"/` + expanding(path)
}

func (s *Script) asked() string {
	var entries []string
	for _, r := range s.job.Settings.Resources {
		entries = append(entries, r.Name+"="+r.Value)
	}
	return word(strings.Join(entries, ","))
}

// writeStaging copies files. operands is a format that takes the local and the remote one.
func (s *Script) writeStaging(t *text, list, operands string) {
	transfers, _ := pbs.ParseTransfers(list)
	for _, transfer := range transfers {
		local, remote := withWildcards(transfer.Local), withWildcards(transfer.Remote)
		if s.isLocal(transfer.Host) {
			t.line("[ %s -ef %s ] || cp -Rp -- %s", expanding(transfer.Local), expanding(transfer.Remote), fmt.Sprintf(operands, local, remote))
		} else {
			t.line("scp -Bqrp -- %s", fmt.Sprintf(operands, local, expanding(transfer.Host+":"+transfer.Remote)))
		}
	}
}

func withWildcards(path string) string {
	return strings.ReplaceAll(expanding(strings.TrimPrefix(path, "~/")), "*", "'*'")
}

// writeShells starts the login shell as the gateway would: that of -S for this host, or else the user's own.
func (s *Script) writeShells(t *text) {
	launches := s.launches("/bin/sh" + unknown)
	last := len(launches) - 1
	for _, l := range launches[:last] {
		short, _, _ := strings.Cut(l.Host, ".")
		t.line("\tif [ \"${SLURMD_NODENAME%%%%.*}\" = %s ]; then\n\t\t%s\n\t\texit\n\tfi", word(short), s.command(l))
	}
	if !strings.HasSuffix(launches[last].Shell, unknown) {
		t.line("\t%s", s.command(launches[last]))
		return
	}
	t.line("\tcase $SHELL in\n\t*csh) %s ;;\n\t*) %s ;;\n\tesac", s.command(s.launches(unknown + "/csh")[last]), s.command(launches[last]))
}

func (s *Script) launches(userShell string) []jobenv.Launch {
	spec := &backends.Spec{Request: s.job.Request, Shells: s.job.Settings.Shells, Arguments: s.job.Settings.Arguments}
	payload := &backends.Payload{Command: api.Convert[string](s.job.Submission.Command)}
	return jobenv.New(spec, payload, account.User{Shell: userShell}, jobenv.Site{Dir: unknown}).Launches
}

func (s *Script) command(l jobenv.Launch) string {
	withScript := strings.NewReplacer(shellword.Quote(unknown+"/"+jobenv.ScriptFile), `"$PBS_SCRIPT"`)
	var words []string
	if l.Feed != "" {
		words = append(words, `printf '%s\n'`, word(strings.TrimSuffix(withScript.Replace(l.Feed), "\n")), "|")
	}
	program := `"$SHELL"`
	if !strings.Contains(l.Shell, unknown) {
		words, program = append(words, "SHELL="+word(l.Shell)), word(l.Argv[0])
	}
	words = slices.Concat(words, s.supervisors(), []string{program})
	for _, argument := range l.Argv[1:] {
		words = append(words, word(withScript.Replace(argument)))
	}
	if l.Login {
		words = append(words, "-l")
	}
	return strings.Join(words, " ")
}

// supervisors returns the commands that the login shell runs under.
func (s *Script) supervisors() []string {
	request := &s.job.Request
	var commands []string
	if request.Walltime%time.Minute != 0 {
		commands = append(commands, fmt.Sprintf("/usr/bin/timeout --foreground -k %d %d", killSeconds, request.Walltime/time.Second))
	}
	if request.WarnSignal != "" && request.Walltime > 0 {
		after := cmp.Or(max(request.Walltime-request.WarnBefore, 0), time.Second)
		commands = append(commands, fmt.Sprintf("/usr/bin/timeout --foreground --preserve-status -s %s %d", request.WarnSignal, after/time.Second))
	}
	if request.Nice > 0 {
		commands = append(commands, fmt.Sprintf("/usr/bin/nice -n %d", request.Nice))
	}
	return commands
}
