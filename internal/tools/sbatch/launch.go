package sbatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const (
	// hidden goes before a line of the body that sbatch would take for a directive, and comes off when the job runs.
	hidden = "#hidden-from-sbatch "
	// ownShell marks the user's own shell in a plan. No path holds NUL.
	ownShell = "\x00"

	blockBytes = 512
	// killSeconds is the time between SIGTERM and SIGKILL, as in Slurm's default KillWait.
	killSeconds = 30
)

// writeBody has the batch script save the job's own as a file, so that it runs under its own interpreter.
func (s *Script) writeBody(t *writer) {
	if s.job.Submission.Script == "" {
		return
	}
	lines := strings.Split(strings.TrimSuffix(string(s.job.Submission.Script), "\n"), "\n")
	filter, inHeader := "cat", true
	for i, line := range lines {
		start := strings.TrimSpace(line)
		inHeader = inHeader && (start == "" || start[0] == '#')
		isDirective := strings.HasPrefix(start, "#PBS") || strings.HasPrefix(start, "#SBATCH") ||
			strings.HasPrefix(start, "#BSUB")
		if isDirective && inHeader {
			lines[i] = "#" + start
		} else if isDirective || strings.HasPrefix(line, hidden) {
			// It may be part of a script that this one writes.
			lines[i], filter = hidden+line, "sed 's/^"+hidden+"//'"
		}
	}
	body := strings.Join(lines, "\n")
	t.line(
		"\nexport PBS_SCRIPT=\"$pbs_dir/script\"\n%s >\"$PBS_SCRIPT\" <<'%s' || exit\n%s\n%[2]s\nchmod u+x \"$PBS_SCRIPT\"",
		filter, endMark(body), body)
}

// endMark returns a word to end a here-document with.
func endMark(body string) string {
	end := "END_OF_JOB_SCRIPT"
	for n := 2; strings.Contains(body, end); n *= 2 {
		end += strings.Repeat("_", n)
	}
	return end
}

// writeLaunch runs the script, between what comes before and after it.
func (s *Script) writeLaunch(t *writer, plan *jobenv.Plan) {
	settings, request := &s.job.Settings, &s.job.Request
	t.line("\ncd || exit")
	if settings.Umask != "" {
		t.line("umask %s", settings.Umask)
	}
	if plan.Before+plan.Epilogue+plan.StageOut != "" {
		t.line(`pbs_group=$(id -gn)`)
		tell := `pbs_tell() { cat "$pbs_dir/%s" >&2 2>/dev/null; }`
		if settings.IsDirect() {
			// Slurm has no file for this job's output.
			tell = `pbs_tell() { [ ! -s "$pbs_dir/%s" ] || cat "$pbs_dir/%[1]s" >>"$PBS_O_WORKDIR/slurm-$SLURM_JOB_ID.out"; }`
		}
		t.line(tell, jobenv.NotesFile)
		t.line(`trap 'pbs_tell; rm -rf -- "$pbs_dir" "$pbs_tmp"' EXIT`)
	}
	if plan.Before != "" {
		// This is Torque's -2 for a job that could not start. A prologue's own status would pass for the script's.
		t.line("(\n%s) || exit 254", shellCode(plan.Before))
	}
	t.line("(\n\tcd \"$PBS_JOBDIR\" || exit")
	if limits := slices.DeleteFunc([]time.Duration{request.CPUTime, request.ProcessCPUTime},
		func(d time.Duration) bool { return d == 0 }); len(limits) > 0 {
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
	if settings.IsDirect() {
		s.writeDirectShells(t)
	} else {
		s.writeShells(t, plan.Launches)
	}
	t.line(")\npbs_status=$?")
	if plan.Epilogue != "" {
		t.line("(\nset -- \"$$\" '' \"$pbs_status\"\n%s)", shellCode(plan.Epilogue))
	}
	if plan.StageOut != "" {
		keep := ":"
		if plan.StagesFromTmpDir {
			keep = "pbs_tmp="
		}
		t.line("(\n%s) || %s", shellCode(plan.StageOut), keep)
	}
	s.writeRequeues(t)
	t.line(`exit "$pbs_status"`)
}

// writeShells starts the login shell as the gateway would: that of -S for this host, or else the user's own.
func (s *Script) writeShells(t *writer, launches []jobenv.Launch) {
	last := len(launches) - 1
	for _, l := range launches[:last] {
		short, _, _ := strings.Cut(l.Host, ".")
		t.line("\tif [ \"${SLURMD_NODENAME%%%%.*}\" = %s ]; then\n\t\t%s\n\t\texit\n\tfi", word(short), s.command(l))
	}
	if !strings.HasSuffix(launches[last].Shell, ownShell) {
		t.line("\t%s", s.command(launches[last]))
		return
	}
	inCShell := s.plan(ownShell + "/csh").Launches[last]
	t.line("\tcase $SHELL in\n\t*csh) %s ;;\n\t*) %s ;;\n\tesac", s.command(inCShell), s.command(launches[last]))
}

func (s *Script) command(l jobenv.Launch) string {
	withScript := strings.NewReplacer(shellword.Quote(latePath("pbs_dir")+"/"+jobenv.ScriptFile), `"$PBS_SCRIPT"`)
	var words []string
	if l.Feed != "" {
		words = append(words, `printf '%s\n'`, word(strings.TrimSuffix(withScript.Replace(l.Feed), "\n")), "|")
	}
	program := `"$SHELL"`
	if !strings.Contains(l.Shell, ownShell) {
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
		commands = append(commands,
			fmt.Sprintf("/usr/bin/timeout --foreground -k %d %d", killSeconds, request.Walltime/time.Second))
	}
	if request.WarnSignal != "" && request.Walltime > 0 {
		after := cmp.Or(max(request.Walltime-request.WarnBefore, 0), time.Second)
		commands = append(commands,
			fmt.Sprintf("/usr/bin/timeout --foreground --preserve-status -s %s %d", request.WarnSignal, after/time.Second))
	}
	if request.Nice > 0 {
		commands = append(commands, fmt.Sprintf("/usr/bin/nice -n %d", request.Nice))
	}
	return commands
}
