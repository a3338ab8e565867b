package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Showq writes showq's tables.
type Showq struct {
	// Names puts jobs' names in place of their ids. Verbose gives ids in full, and a note on each job that waits.
	Names, Verbose bool
}

// jobsIn returns the entries of one section, and the number of jobs that they stand for.
func jobsIn(line *api.Line, section api.Section) (jobs []*api.Standing, count int) {
	for i := range line.Jobs {
		if job := &line.Jobs[i]; job.Section == section {
			jobs, count = append(jobs, job), count+max(job.Elements, 1)
		}
	}
	return jobs, count
}

func (q Showq) label(job *api.Standing) string {
	switch {
	case q.Names && job.Elements > 0:
		return fmt.Sprintf("%s(%d)", cell(string(job.Name)), job.Elements)
	case q.Names:
		return cell(string(job.Name))
	case q.Verbose:
		return entryID(job, job.ID)
	}
	return entryID(job, JobNumber(job.ID))
}

// note follows a row's last column.
func (q Showq) note(job *api.Standing) string {
	note := reasons(job)
	if f := job.Forecast; f != nil && f.Certainty == api.Reserved {
		note = "reserved for " + date(f.Start)
	}
	if !q.Verbose || note == "" {
		return ""
	}
	return "  " + note
}

// Overview writes the active, idle and blocked jobs.
func (q Showq) Overview(w io.Writer, line *api.Line) {
	section := func(title string, section api.Section, spanTitle, dateTitle string) int {
		const row = "%-18s %8s %10s %5v %11s %20s%s\n"
		fmt.Fprintf(w, "%s\n"+row+"\n", title, "JOBNAME", "USERNAME", "STATE", "PROC", spanTitle, dateTitle, "")
		jobs, count := jobsIn(line, section)
		for _, job := range jobs {
			since := job.Submitted
			if section == api.Active {
				since = cmp.Or(job.Started, line.Time)
			}
			fmt.Fprintf(w, row, q.label(job), cell(job.User), MoabState(job), job.Processors, remaining(job), date(since),
				q.note(job))
		}
		return count
	}
	c := line.Capacity
	active := section("ACTIVE JOBS--------------------", api.Active, "REMAINING", "STARTTIME")
	fmt.Fprintf(w, "\n%18s    %4d of %4d Processors Active (%.2f%%)\n", jobCount(active, "Active"), c.BusyCores, c.UpCores,
		percent(c.BusyCores, c.UpCores))
	if c.UpNodes != c.UpCores {
		fmt.Fprintf(w, "%21s %4d of %4d Nodes Active      (%.2f%%)\n", "", c.BusyNodes, c.UpNodes,
			percent(c.BusyNodes, c.UpNodes))
	}
	idle := section("\nIDLE JOBS----------------------", api.Idle, "WCLIMIT", "QUEUETIME")
	fmt.Fprintf(w, "\n%s\n", jobCount(idle, "Idle"))
	blocked := section("\nBLOCKED JOBS----------------", api.Blocked, "WCLIMIT", "QUEUETIME")
	fmt.Fprintf(w, "\nTotal Jobs: %d   Active Jobs: %d   Idle Jobs: %d   Blocked Jobs: %d\n", active+idle+blocked, active,
		idle, blocked)
}

// jobCount has Maui's blank in place of the plural's s.
func jobCount(n int, kind string) string {
	if n == 1 {
		return "1 " + kind + " Job "
	}
	return fmt.Sprintf("%d %s Jobs", n, kind)
}

// Section writes the detailed table of one section.
func (q Showq) Section(w io.Writer, line *api.Line, section api.Section) {
	jobs, count := jobsIn(line, section)
	c := line.Capacity
	switch section {
	case api.Active:
		q.running(w, line.Time, jobs)
		fmt.Fprintf(w, "\n%3d Jobs   %5d of %5d Processors Active (%.2f%%)\n", count, c.BusyCores, c.UpCores,
			percent(c.BusyCores, c.UpCores))
	case api.Idle:
		hours := q.idle(w, line.Time, jobs)
		fmt.Fprintf(w, "\nJobs: %d  Total Backlog:  %.2f ProcHours  (%.2f Hours)\n", count, hours,
			hours/float64(max(c.UpCores, 1)))
	case api.Blocked:
		fmt.Fprintf(w, "%18s %9s %20s\n\n", "JobName", "User", "Reason")
		for _, job := range jobs {
			fmt.Fprintf(w, "%18s %9s %s\n", q.label(job), cell(job.User), reasons(job))
		}
	case api.Completed:
		q.completed(w, jobs)
		fmt.Fprintf(w, "\n%s\n\nTotal jobs:  %d\n", text.Count(count, "completed job"), count)
	}
}

// expansion is Maui's XFactor: the wait and the walltime together, in walltimes.
func expansion(job *api.Standing, now int64) float64 {
	if job.Walltime == 0 {
		return 1
	}
	return 1 + float64(cmp.Or(job.Started, now)-job.Submitted)/float64(job.Walltime)
}

func (q Showq) running(w io.Writer, now int64, jobs []*api.Standing) {
	const row = "%18s  %1.1s %3.3s %6s %8s %2s %9s %8s %8s %5v %11s  %19s\n"
	fmt.Fprintf(w, row+"\n", "JobName", "S", "Par", "Effic", "XFactor", "Q", "User", "Group", "MHost", "Procs",
		"Remaining", "StartTime")
	for _, job := range jobs {
		efficiency := "------"
		if job.Elapsed > 0 && job.CPUTime > 0 {
			efficiency = fmt.Sprintf("%.2f", percent(float64(job.CPUTime), float64(job.Elapsed)*float64(job.Processors)))
		}
		fmt.Fprintf(w, row, q.label(job), MoabState(job), cell(job.Backend), efficiency,
			fmt.Sprintf("%.1f", expansion(job, now)), qosCell(job), cell(job.User), cell(job.Group), cell(job.Host()),
			job.Processors, remaining(job), date(cmp.Or(job.Started, now)))
	}
}

// idle returns the core hours that the jobs ask for.
func (q Showq) idle(w io.Writer, now int64, jobs []*api.Standing) (hours float64) {
	const row = "%18s%1s%11s %8s %2s %9s %8s %6v %11s %9s %20s%s\n"
	fmt.Fprintf(w, row+"\n", "JobName", "", "Priority", "XFactor", "Q", "User", "Group", "Procs", "WCLimit", "Class",
		"SystemQueueTime", "")
	for _, job := range jobs {
		mark := ""
		if job.Forecast != nil && job.Forecast.Certainty == api.Reserved {
			mark = "*"
		}
		fmt.Fprintf(w, row, q.label(job), mark, points(job), fmt.Sprintf("%.1f", expansion(job, now)), qosCell(job),
			cell(job.User), cell(job.Group), job.Processors, limit(job.Walltime), cell(job.Queue),
			date(cmp.Or(job.Eligible, job.Submitted)), q.note(job))
		hours += float64(max(job.Elements, 1)) * float64(job.Processors) * float64(job.Walltime) / 3600
	}
	return hours
}

func (q Showq) completed(w io.Writer, jobs []*api.Standing) {
	const row = "%-18s %1.1s %-10s %3.3s %9s %9s %16s %5v %11s  %19s\n"
	fmt.Fprintln(w, "completed jobs---------------------")
	fmt.Fprintf(w, row+"\n", "JOBID", "S", "CCODE", "PAR", "USERNAME", "GROUP", "MHOST", "PROCS", "WALLTIME",
		"COMPLETIONTIME")
	slices.SortStableFunc(jobs, func(a, b *api.Standing) int { return cmp.Compare(a.Completed, b.Completed) })
	for _, job := range jobs {
		fmt.Fprintf(w, row, q.label(job), strings.Replace(MoabState(job), "Removed", "V", 1), completionCode(job),
			cell(job.Backend), cell(job.User), cell(job.Group), cell(job.Host()), job.Processors, span(job.Elapsed),
			date(job.Completed))
	}
}

func completionCode(job *api.Standing) string {
	switch {
	case job.ExitStatus == nil:
		return "CNCLD"
	case job.Removed:
		return fmt.Sprintf("CNCLD(%d)", *job.ExitStatus)
	}
	return fmt.Sprint(*job.ExitStatus)
}

// LineXML writes the document of Moab's showq --xml, on one line. Tools match its end tags as text.
func LineXML(w io.Writer, line *api.Line, sections []api.Section) {
	c := line.Capacity
	const cluster = `<cluster LocalActiveNodes="%d" LocalAllocProcs="%d" LocalConfigNodes="%d" LocalIdleNodes="%d"` +
		` LocalIdleProcs="%d" LocalUpNodes="%d" LocalUpProcs="%d" RemoteActiveNodes="0" RemoteAllocProcs="0"` +
		` RemoteConfigNodes="0" RemoteIdleNodes="0" RemoteIdleProcs="0" RemoteUpNodes="0" RemoteUpProcs="0"` +
		` time="%d"></cluster>`
	fmt.Fprintf(w, "<Data><Object>queue</Object>"+cluster, c.BusyNodes, c.BusyCores, c.Nodes, c.UpNodes-c.BusyNodes,
		c.UpCores-c.BusyCores, c.UpNodes, c.UpCores, line.Time)
	for _, section := range sections {
		jobs, count := jobsIn(line, section)
		fmt.Fprintf(w, `<queue count="%d" option="%s">`, count,
			strings.Replace(string(section), string(api.Idle), "eligible", 1))
		for _, job := range jobs {
			jobXML(w, job, line.Time)
		}
		fmt.Fprint(w, "</queue>")
	}
	fmt.Fprintln(w, "</Data>")
}

func jobXML(w io.Writer, job *api.Standing, now int64) {
	put := func(name string, value any, wanted bool) {
		if wanted {
			fmt.Fprintf(w, ` %s="%s"`, name, xmlText(fmt.Sprint(value)))
		}
	}
	ran, ended, forecast := job.Started != 0, job.Section == api.Completed, cmp.Or(job.Forecast, &api.Forecast{})
	fmt.Fprint(w, "<job")
	put("AWDuration", job.Elapsed, ran)
	put("Account", job.Account, job.Account != "")
	put("BlockReason", reasons(job), job.Section == api.Blocked)
	put("Class", job.Queue, true)
	put("CompletionCode", completionCode(job), ended)
	put("CompletionTime", job.Completed, ended)
	put("DRMJID", job.ID, true)
	put("EEDuration", eligibleTime(job, now), true)
	put("EstStartTime", forecast.Start, forecast.Certainty == api.Estimated)
	put("GJID", entryID(job, JobNumber(job.ID)), true)
	put("Group", job.Group, true)
	put("JobID", entryID(job, JobNumber(job.ID)), true)
	put("JobName", job.Name, true)
	put("MasterHost", job.Host(), job.Host() != "")
	put("PAL", job.Backend, job.Backend != "")
	put("QOS", job.QOS, job.QOS != "")
	put("ReqAWDuration", cmp.Or(job.Walltime, 100*secondsPerDay-1), true) // Moab's number for no limit.
	put("ReqNodes", job.Nodes, true)
	put("ReqProcs", job.Processors, true)
	put("RsvStartTime", cmp.Or(job.Started, forecast.Start), ran || forecast.Certainty == api.Reserved)
	put("StartPriority", wholePoints(job), true)
	put("StartTime", job.Started, true)
	put("StatPSDed", job.Elapsed*int64(job.Processors), ran)
	put("StatPSUtl", job.CPUTime, ran)
	put("State", MoabState(job), true)
	put("SubmissionTime", job.Submitted, true)
	put("User", job.User, true)
	fmt.Fprint(w, "></job>")
}

// eligibleTime is how long the job has waited since it was first free to run.
func eligibleTime(job *api.Standing, now int64) int64 {
	if job.Eligible == 0 {
		return 0
	}
	return max(cmp.Or(job.Started, job.Completed, now)-job.Eligible, 0)
}
