package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// JobDiagnosis writes the table of diagnose -j. No job chooses its nodes by network, system, disk or size.
func JobDiagnosis(w io.Writer, line *api.Line) {
	const row = "%-18s %8s %3.3s %4v %3s %11s %1v %4v %8s %8s %8s %11s %8s %6s %6s %6s %6s %6s %11s %s\n"
	fmt.Fprintf(w, row+"\n", "Name", "State", "Par", "Proc", "QOS", "WCLimit", "R", "Min", "User", "Group", "Account",
		"QueuedTime", "Network", "Opsys", "Arch", "Mem", "Disk", "Procs", "Class", "Features")
	total := 0
	for i := range line.Jobs {
		job, reserved := &line.Jobs[i], 0
		if job.Section == api.Active || job.Forecast != nil && job.Forecast.Certainty == api.Reserved {
			reserved = 1
		}
		fmt.Fprintf(w, row, entryID(job, JobNumber(job.ID)), MoabState(job), cell(cmp.Or(job.Backend, "ALL")),
			job.Processors, cell(cmp.Or(job.QOS, "-")), limit(job.Walltime), reserved, job.Processors, cell(job.User),
			cell(job.Group), cell(cmp.Or(string(job.Account), "-")), span(max(line.Time-job.Submitted, 0)), none, none, none,
			">=0", ">=0", "NC0", "["+cell(job.Queue)+":1]", strings.ReplaceAll(
				bracketed(api.Convert[string](job.Features)), " ", "_"))
		total += max(job.Elements, 1)
	}
	_, active := jobsIn(line, api.Active)
	fmt.Fprintf(w, "\n\nTotal Jobs: %d  Active Jobs: %d\n", total, active)
}

// BlockedJobs writes the lines of diagnose -q: one for a job's holds, and one for each other reason.
func BlockedJobs(w io.Writer, line *api.Line) {
	fmt.Fprint(w, "Diagnosing blocked jobs (policylevel SOFT  partition ALL)\n\n")
	holdNames := strings.NewReplacer(string(pbs.UserHold), " User", string(pbs.SystemHold), " System",
		string(pbs.OperatorHold), " Batch")
	for i := range line.Jobs {
		job := &line.Jobs[i]
		say := func(what string) { fmt.Fprintf(w, "job %-20s %s\n", entryID(job, JobNumber(job.ID)), what) }
		if job.Holds != "" {
			say("has the following hold(s) in place: " + holdNames.Replace(job.Holds))
		}
		for _, wait := range job.Waits {
			switch {
			case wait.Cause == api.UserHold || wait.Cause == api.SystemHold:
			case wait.Cause == api.StartTime && job.Forecast != nil:
				say("has not reached its start date (" + span(job.Forecast.Start-line.Time) + " to startdate)")
			default:
				say("is blocked: " + Line(string(wait.Reason)))
			}
		}
	}
}
