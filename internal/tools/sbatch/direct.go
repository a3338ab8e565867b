package sbatch

import (
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// A job with a direct launch opens its own files, with the same lines of sh as on a backend.

// addDirect takes the place of [Script.addStreams].
func (s *Script) addDirect() {
	s.add("", "--output="+discard)
	for _, name := range []string{pbs.AttrKillSignals, pbs.AttrWalltimeSignals} {
		s.remark(name, translate.Ignored, "Slurm ends a job with SIGTERM, and then SIGKILL")
	}
	s.remark(pbs.AttrUnlimitedMemory, translate.Approximated,
		"the memory is reserved, and is also a limit if Slurm is set up to enforce it")
}

func (s *Script) directPlan() *jobenv.Plan {
	spec := s.spec()
	spec.Direct = s.job.Settings.Direct()
	s.shareNumber(spec.Direct)
	// See [Script.asLoginOnly].
	spec.Direct.LoginShell = ""
	for i, entry := range spec.Direct.Variables {
		spec.Direct.Variables[i] = pbs.Facts{pbs.MarkRestarted: late("pbs_restarted")}.Fill(entry)
	}
	umask, err := strconv.ParseUint(s.job.Settings.Umask, 8, 32)
	spec.Umask, spec.OwnUmask = fs.FileMode(umask), err == nil
	payload := &backends.Payload{
		Script: string(s.job.Submission.Script), Command: api.Convert[string](s.job.Submission.Command),
		Environment: []string{"PBS_O_WORKDIR=" + latePath("PBS_O_WORKDIR"), "PBS_O_HOST=" + late("SLURM_SUBMIT_HOST")},
	}
	user := account.User{Name: late("USER"), Home: latePath("HOME"), Shell: latePath("SHELL")}
	return jobenv.New(spec, payload, user, jobenv.Site{Dir: latePath("pbs_dir"), TmpDir: latePath("pbs_tmp"), Slurm: true})
}

// writeStart saves the lines that start the job as a script, which takes the place of the job's own in what follows.
func (s *Script) writeStart(t *writer, plan *jobenv.Plan) {
	t.line("\n# What opens the job's files and starts it.")
	for _, entry := range plan.Environment {
		// These keep Open MPI from looking for another system's daemons.
		if strings.Contains(entry, "_MCA_plm") || strings.Contains(entry, "_MCA_ras") {
			t.line("export %s", word(entry))
		}
	}
	t.line(`export pbs_dir pbs_tmp pbs_restarted=$((${SLURM_RESTART_COUNT:-0} > 0)) PBS_SCRIPT="$pbs_dir/start"`)
	start := "#!/bin/sh\n" + shellCode(plan.Launches[0].Feed)
	t.line("cat >\"$PBS_SCRIPT\" <<'%s' || exit\n%s%[1]s\nchmod u+x \"$PBS_SCRIPT\"", endMark(start), start)
}

// writeDirectShells starts what [Script.writeStart] has saved.
func (s *Script) writeDirectShells(t *writer) {
	if s.job.Settings.Direct().LoginShell == "" {
		t.line("\t%s", strings.Join(append(s.supervisors(), `"$PBS_SCRIPT"`), " "))
		return
	}
	login := s.asLoginOnly()
	login.writeShells(t, login.plan("/bin/sh"+ownShell).Launches)
}

// asLoginOnly returns the script of a Torque job that only has this one's login shell run a script.
func (s *Script) asLoginOnly() *Script {
	login, submitted := *s, *s.job.Job
	submitted.Submission.Command = nil
	login.job.Job, login.job.Settings = &submitted, pbs.Settings{}
	if shell := s.job.Settings.Direct().LoginShell; shell != pbs.UsersShell {
		login.job.Settings.Shells = shell
	}
	return &login
}

// writeRequeues has Slurm do what the job wants done after some of its exit statuses.
func (s *Script) writeRequeues(t *writer) {
	extras := s.job.Settings.Extra()
	for _, rule := range [][2]string{{extras.HoldOnExit, "requeuehold"}, {extras.RequeueOnExit, "requeue"}} {
		isNotScripts := func(status string) bool { return status == "" || status[0] == '-' }
		if statuses := slices.DeleteFunc(strings.Split(rule[0], ","), isNotScripts); len(statuses) > 0 {
			t.line(`case $pbs_status in %s) scontrol %s "$SLURM_JOB_ID" ;; esac`, strings.Join(statuses, " | "), rule[1])
		}
	}
}

// requeuesItself reports whether [Script.writeRequeues] needs Slurm to allow that.
func (s *Script) requeuesItself() bool {
	extras := s.job.Settings.Extra()
	return extras.HoldOnExit+extras.RequeueOnExit != ""
}
