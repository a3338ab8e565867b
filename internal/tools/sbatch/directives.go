package sbatch

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// usualMaxArraySize is the default of Slurm's MaxArraySize, which bounds an array's highest index.
const usualMaxArraySize = 1001

func (s *Script) isArray() bool {
	return s.job.Settings.ArrayRequest != "" || s.job.Settings.ProIndexes != ""
}

func (s *Script) addArray() {
	if !s.isArray() {
		return
	}
	settings, name := &s.job.Settings, pbs.AttrArrayRequest
	if settings.ProIndexes != "" {
		name = pbs.AttrProIndexes
	}
	set, limit, err := pbs.ParseArrayRequest(cmp.Or(settings.ProIndexes, settings.ArrayRequest))
	if err != nil {
		s.remark(name, translate.Refused, err.Error())
		return
	}
	spans := make([]string, len(set))
	for i, span := range set {
		spans[i] = strconv.FormatInt(span.First, 10)
		if span.Last > span.First {
			spans[i] += fmt.Sprintf("-%d", span.Last)
			if span.Step > 1 {
				spans[i] += fmt.Sprintf(":%d", span.Step)
			}
		}
	}
	option := "--array=" + strings.Join(spans, ",")
	limit = cmp.Or(limit, int(settings.SlotLimit))
	if limit > 0 {
		option += "%" + strconv.Itoa(limit)
	}
	switch last := set[len(set)-1].Last; {
	case len(s.job.Slurm.Parts) > 1:
		s.remark(name, translate.Refused,
			"Slurm has no arrays of heterogeneous jobs; make the groups alike, or submit with qsub")
	case last >= usualMaxArraySize:
		s.remark(name, translate.Approximated,
			fmt.Sprintf("becomes %s, which needs a MaxArraySize above %d; Slurm's default is %d", option, last,
				usualMaxArraySize))
	}
	s.add(name, option)
}

func (s *Script) addDependency() {
	requests, err := submit.ReadDependencies(&s.job.Submission)
	possible := err == nil
	var clauses []string
	for _, request := range requests {
		if request.ByName {
			s.remark(pbs.AttrDepend, translate.Refused, "Slurm knows a job only by its id; write the id, or submit with qsub")
			return
		}
		possible = possible && len(request.Before) == 0 && request.On == 0
		for _, d := range request.After {
			clause := fmt.Sprintf("after%s:%d", d.Event, d.Job.Seq)
			_, _, namesCodes := d.Event.ExitCodes()
			switch {
			case d.Event == pbs.OnGone:
				clause = fmt.Sprintf("afterany:%d", d.Job.Seq)
			case d.Count == pbs.Paired && d.Event == pbs.OnSuccess:
				clause, d.Count = fmt.Sprintf("aftercorr:%d", d.Job.Seq), 0
			case d.Count == pbs.Paired || namesCodes:
				s.remark(pbs.AttrDepend, translate.Refused,
					"Slurm can wait neither for an exit code nor for any end of each element; submit with qsub")
				return
			}
			if d.Job.IsElement() {
				clause += fmt.Sprintf("_%d", d.Job.Index)
			}
			clauses = append(clauses, clause)
			possible = possible && d.Count == 0
		}
	}
	if !possible {
		s.remark(pbs.AttrDepend, translate.Refused,
			"Slurm has no before, on or counted dependency; give the later job an after dependency, or submit with qsub")
	} else if len(clauses) > 0 {
		option := "--dependency=" + strings.Join(clauses, ",")
		s.remark(pbs.AttrDepend, translate.Approximated,
			"becomes "+option+", in which the numbers must be Slurm's own job ids")
		s.add(pbs.AttrDepend, option, "--kill-on-invalid-dep=yes")
	}
}

// addMail asks for no mail unless the script speaks of it. Torque's default is mail on abort, which Slurm cannot tell
// from failure.
func (s *Script) addMail() {
	settings := &s.job.Settings
	if settings.MailPoints == "" && settings.MailUsers == "" {
		return
	}
	points := cmp.Or(settings.MailPoints, "a")
	var types []string
	for _, kind := range [][2]string{{"b", "BEGIN"}, {"e", "END"}, {"af", "FAIL"}} {
		if strings.ContainsAny(points, kind[0]) {
			types = append(types, kind[1])
		}
	}
	if len(types) > 0 && s.isArray() {
		types = append(types, "ARRAY_TASKS")
	}
	option := "--mail-type=" + cmp.Or(strings.Join(types, ","), "NONE")
	if strings.Contains(points, "a") && !strings.ContainsAny(points, "ef") {
		s.remark(pbs.AttrMailPoints, translate.Approximated,
			"becomes "+option+", which also mails when the script exits with a failure")
	}
	s.add(pbs.AttrMailPoints, option)
	if settings.MailUsers != "" {
		s.add(pbs.AttrMailUsers, "--mail-user="+settings.MailUsers)
	}
}

func (s *Script) addSwitches() {
	settings := &s.job.Settings
	if settings.Holds != "" {
		s.add(pbs.AttrHoldTypes, "--hold")
	}
	if settings.StartTime > 0 {
		option := "--begin=" + time.Unix(settings.StartTime, 0).Format("2006-01-02T15:04:05")
		s.remark(pbs.AttrExecutionTime, translate.Approximated,
			"becomes "+option+", a fixed date even if the script named only a time of day")
		s.add(pbs.AttrExecutionTime, option)
	}
	isRerunable := func(given api.Setting) bool { return given.Name == pbs.AttrRerunable }
	switch {
	case s.requeuesItself():
		if settings.NoRerun {
			s.remark(pbs.AttrRerunable, translate.Approximated,
				"the job may queue itself again, so Slurm also does that if its node fails")
		}
		s.add("", "--requeue")
	case settings.NoRerun:
		s.add(pbs.AttrRerunable, "--no-requeue")
	case slices.ContainsFunc(s.job.Submission.Settings, isRerunable):
		s.add(pbs.AttrRerunable, "--requeue")
	}
	if settings.Block {
		s.add(pbs.AttrBlock, "--wait")
	}
	// The script itself drops what the job should not get: any other value of --export has Slurm run the user's profile,
	// and loses what PBS_O_* is made from.
	s.add("", "--export=ALL")
}

// remarkOnRest covers the settings that the gateway honours and that sbatch has no means for.
func (s *Script) remarkOnRest() {
	if s.job.Interactive {
		s.remark("", translate.Refused,
			"sbatch runs no interactive job; give the options that the text format shows to salloc or srun --pty")
	}
	s.remark(pbs.AttrGroupList, translate.Ignored,
		"the job runs in the group that sbatch runs in; submit it under sg or newgrp")
	s.remark(pbs.AttrUserList, translate.Ignored, "the job runs as whoever calls sbatch")
	s.remark(pbs.AttrUserKillDelay, translate.Ignored, "Slurm's KillWait sets the time between SIGTERM and SIGKILL")
	s.remark(pbs.AttrIdleSlotLimit, translate.Ignored, "Slurm makes no record for an element until it starts")
	s.remark(pbs.AttrRemoveFiles, translate.Ignored, "Slurm keeps the output files of a job that succeeds too")
	s.remark(pbs.AttrServer, translate.Ignored, "the job goes to the cluster that sbatch talks to")
	if !s.job.Settings.IsDirect() {
		s.remark(pbs.AttrUmask, translate.Approximated,
			"it holds for the script, but the two output files get the umask that sbatch has")
	}
	if comment := s.job.Settings.Comment; comment != "" {
		s.add(pbs.AttrComment, "--comment="+comment)
	}
	if s.job.Settings.ProxyUser != "" && s.job.Settings.Project == "" {
		s.remark(pbs.AttrProxyUser, translate.Ignored, "the job runs as whoever calls sbatch")
	}
	for _, name := range []string{pbs.AttrStageIn, pbs.AttrStageOut} {
		s.remark(name, translate.Approximated, "the script copies the files, which counts as the job's time")
	}
}
