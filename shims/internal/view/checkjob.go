package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// namedHosts is how many of a group's nodes checkjob names without -v.
const namedHosts = 8

// Checkjob writes all that is known of one job. Verbose adds its full id and its resource list, and names every node.
func Checkjob(w io.Writer, o *api.Outlook, verbose bool) {
	job := &o.Job
	fmt.Fprintf(w, "checking job %s", JobNumber(job.ID))
	if verbose {
		fmt.Fprintf(w, " (RM job '%s')", job.ID)
	}
	fmt.Fprintf(w, "\n\nAName: %s\nState: %s\n", Line(string(job.Name)), MoabState(job))
	writeHistory(w, o)
	writeRequest(w, o)
	if verbose {
		for _, r := range o.Resources {
			fmt.Fprintln(w, Line(pbs.ResourcePrefix+r.Name+": "+string(r.Value)))
		}
	}
	fmt.Fprintf(w, "StartCount: %d\n", o.StartCount)
	if o.Handle != "" {
		fmt.Fprintf(w, "SlurmJobID: %s\n", o.Handle)
	}
	if p := job.Priority; p != nil {
		fmt.Fprintf(w, "StartPriority:  %s  (wait %.1f, queue %.1f, job %.1f, size %.1f, fair share %.1f%s%s%s)\n",
			points(job), p.Wait, p.Queue, p.Job, p.Size, p.FairShare, partIfAny("expansion", p.Expansion),
			partIfAny("credentials", p.Parties), partIfAny("operator", p.System))
	}
	if job.Precedence > 0 {
		fmt.Fprintf(w, "SystemPriority:  %d\n", job.Precedence)
	}
	writePlan(w, o, verbose)
	writeDiagnosis(w, o, verbose)
	fmt.Fprintln(w)
}

func partIfAny(name string, points float64) string {
	if points == 0 {
		return ""
	}
	return fmt.Sprintf(", %s %.1f", name, points)
}

func writeHistory(w io.Writer, o *api.Outlook) {
	job := &o.Job
	if job.Completed != 0 {
		fmt.Fprintf(w, "Complete Time:  %s\n", date(job.Completed))
	}
	if job.Completed != 0 && o.Tally == nil {
		fmt.Fprintf(w, "  Completion Code: %s\n", completionCode(job))
	}
	if t := o.Tally; t != nil {
		fmt.Fprintf(w, "Sub-jobs: %d  Active: %d  Waiting: %d  Completed: %d\n", t.Total, t.Running,
			t.Total-t.Running-t.Ended, t.Ended)
	}
	fmt.Fprintf(w, "Creds:  user:%s  group:%s", cell(job.User), cell(job.Group))
	if job.Account != "" {
		fmt.Fprintf(w, "  account:%s", cell(string(job.Account)))
	}
	fmt.Fprintf(w, "  class:%s", cell(job.Queue))
	if job.QOS != "" {
		fmt.Fprintf(w, "  qos:%s", cell(job.QOS))
	}
	fmt.Fprintf(w, "\nWallTime: %s of %s\n", span(job.Elapsed), limit(job.Walltime))
	queued := max(cmp.Or(job.Started, job.Completed, o.Time)-job.Submitted, 0)
	fmt.Fprintf(w, "SubmitTime: %s\n  (Time Queued  Total: %s  Eligible: %s)\n\n", date(job.Submitted), span(queued),
		span(eligibleTime(job, o.Time)))
	if job.Started != 0 {
		fmt.Fprintf(w, "StartTime: %s\n", date(job.Started))
	}
}

func writeRequest(w io.Writer, o *api.Outlook) {
	fmt.Fprintf(w, "Total Tasks: %d\n\n", o.Job.Processors)
	for i, chunk := range o.Asks {
		fmt.Fprintf(w, "Req[%d]  TaskCount: %d  Partition: %s\n", i, chunk.Count*chunk.Cores, cmp.Or(o.Job.Backend, "ALL"))
		fmt.Fprintf(w, "NodeCount: %d  TasksPerNode: %d", chunk.Count, chunk.Cores)
		if chunk.Memory > 0 {
			fmt.Fprintf(w, "  Memory >= %dM", mebibytes(chunk.Memory))
		}
		if chunk.GPUs > 0 {
			fmt.Fprintf(w, "  GPUs: %d", chunk.GPUs)
		}
		if len(chunk.Features) > 0 {
			fmt.Fprintf(w, "  Features: [%s]", Line(strings.Join(api.Convert[string](chunk.Features), "][")))
		}
		if chunk.WholeHost {
			fmt.Fprint(w, "  NodeAccess: SINGLEJOB")
		}
		fmt.Fprintln(w)
	}
	if len(o.Job.Allocated) > 0 {
		fmt.Fprintln(w, "Allocated Nodes:")
		for _, share := range o.Job.Allocated {
			fmt.Fprintf(w, "[%s:%d]", cell(share.Host), share.Cores)
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
}

// writePlan gives the time for which a job holds nodes, or is expected to.
func writePlan(w io.Writer, o *api.Outlook, verbose bool) {
	job, f := &o.Job, o.Job.Forecast
	reservation := func(from int64) {
		until := unlimited
		if job.Walltime > 0 {
			until = span(from + job.Walltime)
		}
		fmt.Fprintf(w, "Reservation '%s' (%s -> %s  Duration: %s)\n", JobNumber(job.ID), span(from), until,
			limit(job.Walltime))
	}
	switch {
	case job.Section == api.Active && job.Started != 0:
		reservation(-job.Elapsed)
	case f == nil:
	case f.Certainty == api.NotBefore:
		fmt.Fprintf(w, "StartDate: %s  %s\n", span(f.Start-o.Time), date(f.Start))
	case f.Certainty == api.Reserved:
		reservation(max(f.Start-o.Time, 0))
		if len(f.Hosts) > 0 {
			fmt.Fprintf(w, "Reserved Nodes: %s\n", hostNames(f.Hosts, verbose))
		}
	default:
		fmt.Fprintf(w, "Estimated start in %s on %s\n", span(max(f.Start-o.Time, 0)), date(f.Start))
	}
}

func writeDiagnosis(w io.Writer, o *api.Outlook, verbose bool) {
	if o.Comment != "" {
		fmt.Fprintf(w, "Message: %s\n", Line(string(o.Comment)))
	}
	if len(o.Job.Waits) > 0 {
		fmt.Fprintln(w)
	}
	for _, wait := range o.Job.Waits {
		if wait.Cause == api.AtBackend {
			fmt.Fprintf(w, "job cannot run in partition %s (%s)\n", o.Job.Backend, Line(string(wait.Reason)))
		} else {
			fmt.Fprintf(w, "job cannot run (%s)\n", Line(string(wait.Reason)))
		}
	}
	if len(o.Offers) > 0 {
		fmt.Fprintf(w, "\nNode Availability:\n%7s %10s\n", "Nodes", "Idle Procs")
	}
	for _, offer := range o.Offers {
		verdict := Line(cmp.Or(string(offer.Obstacle), "could take a part of the job now"))
		fmt.Fprintf(w, "%7d %10d  %s: %s\n", len(offer.Hosts), offer.FreeCores, verdict, hostNames(offer.Hosts, verbose))
	}
	if len(o.Advice) > 0 {
		fmt.Fprintln(w, "\nWhat would help:")
	}
	for _, advice := range o.Advice {
		fmt.Fprintf(w, "  %s\n", Line(string(advice)))
	}
}

func hostNames(hosts []string, all bool) string {
	if all || len(hosts) <= namedHosts {
		return Line(strings.Join(hosts, ","))
	}
	return fmt.Sprintf("%s and %d more", Line(strings.Join(hosts[:namedHosts], ",")), len(hosts)-namedHosts)
}

// Showstart writes when a job starts or started. If that is not known it writes nothing, and the error says why.
func Showstart(w io.Writer, o *api.Outlook) error {
	job, start, basis := &o.Job, o.Job.Started, ""
	switch {
	case job.Section == api.Completed:
		return fmt.Errorf("job %s has ended", JobNumber(job.ID))
	case job.Section == api.Active && o.Tally != nil:
		return fmt.Errorf("all elements of job %s have started", JobNumber(job.ID))
	case job.Section == api.Active:
		start = cmp.Or(start, o.Time)
	case job.Forecast == nil:
		return fmt.Errorf("cannot determine start time for job %s: %s", JobNumber(job.ID),
			cmp.Or(reasons(job), "the scheduler has no estimate yet"))
	default:
		start, basis = max(job.Forecast.Start, o.Time), basisOf(job)
	}
	fmt.Fprintf(w, "job %s requires %s for %s\n", JobNumber(job.ID), text.Count(job.Processors, "proc"),
		limit(job.Walltime))
	fmt.Fprintf(w, "Earliest start in      %11s on %s\n", span(start-o.Time), date(start))
	if job.Walltime > 0 {
		end := max(start, o.Time) + job.Walltime - job.Elapsed
		fmt.Fprintf(w, "Earliest completion in %11s on %s\n", span(end-o.Time), date(end))
	} else {
		fmt.Fprintf(w, "Earliest completion in %11s\n", unlimited)
	}
	fmt.Fprintf(w, "Best Partition: %s\n%s\n", cmp.Or(job.Backend, "ALL"), basis)
	return nil
}

func basisOf(job *api.Standing) string {
	basis := "an estimate"
	switch job.Forecast.Certainty {
	case api.Reserved:
		basis = "a reservation"
	case api.Rough:
		basis = "an estimate that leaves out some of the jobs ahead"
	case api.NotBefore:
		basis = "the job's own start time, at which it joins the line"
	case api.Estimated:
	}
	if why := reasons(job); why != "" {
		basis += " (" + why + ")"
	}
	return "Based on " + basis + "\n"
}
