package view

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// longestShownName keeps one long name from widening every row.
const longestShownName = 32

// FinishedTable writes a line for each job, and nothing if there is none.
func FinishedTable(w io.Writer, jobs []api.FinishedJob) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(jobs) > 0 {
		fmt.Fprintln(table, "ID\tNAME\tUSER\tQUEUE\tENDED\tCORES\tWALLTIME\tCPU\tMEMORY\tEXIT\tOUTCOME")
	}
	for i := range jobs {
		job := &jobs[i]
		walltime, memory := "", ""
		if job.Started != 0 {
			walltime = clock(job.Walltime)
		}
		if job.Memory > 0 {
			memory = roughSize(job.Memory)
		}
		cells := []string{
			job.ID, text.Shorten(string(job.Name), longestShownName), job.User, job.Queue,
			time.Unix(job.Ended, 0).Format("2006-01-02T15:04"), strconv.Itoa(job.Cores), walltime, efficiency(job), memory,
			exitStatus(job), string(job.Ending),
		}
		for i := range cells {
			// The table's writer takes the byte 0xff for an escape.
			cells[i] = cell(strings.ToValidUTF8(cells[i], "?"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func exitStatus(job *api.FinishedJob) string {
	if job.ExitStatus == nil {
		return ""
	}
	return strconv.Itoa(*job.ExitStatus)
}

func efficiency(job *api.FinishedJob) string {
	if job.Efficiency == nil {
		return ""
	}
	return fmt.Sprintf("%.0f%%", 100**job.Efficiency)
}

func roughSize(bytes int64) string {
	size, units := float64(bytes)/1024, []string{"kb", "mb", "gb", "tb"}
	for ; size >= 1024 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + units[0]
}

// FinishedJSON writes a list of objects.
func FinishedJSON(w io.Writer, jobs []api.FinishedJob) error { return writeList(w, jobs) }

// FinishedDetailJSON is [FinishedJSON] for one job, with what would have fitted it.
func FinishedDetailJSON(w io.Writer, d *api.FinishedDetail) error {
	type withFit struct {
		api.FinishedJob
		Fit string `json:"fit,omitempty"`
	}
	job := withFit{d.Job, d.Fit}
	job.Attributes = nil
	return writeList(w, []withFit{job})
}

func writeList[Job any](w io.Writer, jobs []Job) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(jobs)
}

// FinishedCSV writes the fields of [FinishedJSON], with times that a spreadsheet reads.
func FinishedCSV(w io.Writer, jobs []api.FinishedJob) error {
	rows := [][]string{strings.Fields(`id name user group account project queue backend exit_status outcome reason
		submitted started ended hosts cores gpus walltime_limit walltime cpu_time memory_limit memory`)}
	whole := func(n int64) string { return strconv.FormatInt(n, 10) }
	for i := range jobs {
		j := &jobs[i]
		cpuTime := ""
		if j.CPUTime != nil {
			cpuTime = strconv.FormatFloat(*j.CPUTime, 'f', -1, 64)
		}
		rows = append(rows, []string{
			text.Cell(j.ID), text.Cell(j.Name), text.Cell(j.User), text.Cell(j.Group), text.Cell(j.Account),
			text.Cell(j.Project), text.Cell(j.Queue), text.Cell(j.Backend), exitStatus(j), string(j.Ending),
			text.Cell(j.Reason), stamp(j.Submitted), stamp(j.Started), stamp(j.Ended), text.Cell(strings.Join(j.Hosts, " ")),
			strconv.Itoa(j.Cores), strconv.Itoa(j.GPUs), pbs.NonZero(j.WalltimeLimit), whole(j.Walltime), cpuTime,
			pbs.NonZero(j.MemoryLimit), pbs.NonZero(j.Memory),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func stamp(seconds int64) string {
	if seconds == 0 {
		return ""
	}
	return time.Unix(seconds, 0).Format(time.DateTime)
}

// FinishedDetail writes what became of one job or array, and what it asked for against what it used.
func FinishedDetail(w io.Writer, d *api.FinishedDetail) error {
	job := &d.Job
	field := func(label, value string) {
		if value != "" {
			fmt.Fprintf(w, "%-13s%s\n", label+":", Line(value))
		}
	}
	field("Job", job.ID)
	field("Name", string(job.Name))
	field("User", job.User)
	field("Account", string(cmp.Or(job.Account, job.Project)))
	field("Queue", job.Queue)
	field("Backend", job.Backend)
	field("Submitted", stamp(job.Submitted))
	for _, run := range d.Earlier {
		field("Earlier run", fmt.Sprintf("%s to %s: %s", stamp(run.Started), stamp(run.Ended), run.Reason))
	}
	if job.Started != 0 {
		field("Started", stamp(job.Started)+", after waiting "+clock(job.Started-job.Submitted))
	}
	field("Hosts", hostNames(job.Hosts, false))
	field("Ended", stamp(job.Ended))
	usedLabel := "USED"
	if d.Array != nil {
		writeArraySummary(w, d)
		usedLabel = "MOST USED BY AN ELEMENT"
	} else {
		field("Exit status", exitStatus(job))
		field("Outcome", string(job.Reason))
		field("Output", job.Attributes.Get(pbs.AttrOutputPath))
		field("Errors", job.Attributes.Get(pbs.AttrErrorPath))
		field("Note", job.Attributes.Get(pbs.AttrSchedHint))
	}
	if job.Started == 0 && d.Fit == "" {
		return nil
	}
	err := writeAskedAndUsed(w, job, usedLabel)
	if d.Fit != "" {
		fmt.Fprintf(w, "\nWould have fitted: -l %s\n", Line(d.Fit))
		if job.Ending != api.Succeeded {
			fmt.Fprintln(w, "That is a guess, since a run that succeeds may need more.")
		}
	}
	return err
}

func writeArraySummary(w io.Writer, d *api.FinishedDetail) {
	fmt.Fprintf(w, "\n%s:\n", text.Count(d.Array.Total, "element"))
	for _, group := range d.Array.Endings {
		fmt.Fprintf(w, "%8d %s", group.Count, strings.ReplaceAll(string(group.Ending), "_", " "))
		if group.Ending != api.Succeeded {
			fmt.Fprintf(w, " (%s)", group.Indexes)
		}
		fmt.Fprintln(w)
	}
	if d.Array.Unfinished > 0 {
		fmt.Fprintf(w, "%8d not yet ended\n", d.Array.Unfinished)
	}
	fmt.Fprintf(w, "\nFailed indexes: %s\n", cmp.Or(d.Array.Failed, "none"))
	if d.Array.Failed != "" {
		fmt.Fprintf(w, "To submit them again: qrerun --failed '%s'\n", JobNumber(d.Job.ID))
	}
}

func writeAskedAndUsed(w io.Writer, job *api.FinishedJob, usedLabel string) error {
	const unmeasured, noLimit = "not measured", "no limit"
	share := func(used, asked int64) string {
		if asked == 0 {
			return ""
		}
		return fmt.Sprintf(" (%.0f%%)", percent(float64(used), float64(asked)))
	}
	cores, memory, askedMemory, askedTime := unmeasured, unmeasured, noLimit, noLimit
	if job.CPUTime != nil && job.Efficiency != nil {
		cores = fmt.Sprintf("%.1f on average, for %s of CPU time (%s)", *job.Efficiency*float64(job.Cores),
			clock(int64(*job.CPUTime)), efficiency(job))
	}
	if job.Memory > 0 {
		memory = roughSize(job.Memory) + " at the peak" + share(job.Memory, job.MemoryLimit)
	}
	if job.MemoryLimit > 0 {
		askedMemory = roughSize(job.MemoryLimit)
	}
	if job.WalltimeLimit > 0 {
		askedTime = clock(job.WalltimeLimit)
	}
	table := tabwriter.NewWriter(w, 13, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n\tASKED\t%s\nCores\t%d\t%s\n", usedLabel, job.Cores, cores)
	if job.GPUs > 0 {
		fmt.Fprintf(table, "GPUs\t%d\t%s\n", job.GPUs, unmeasured)
	}
	fmt.Fprintf(table, "Memory\t%s\t%s\n", askedMemory, memory)
	fmt.Fprintf(table, "Walltime\t%s\t%s%s\n", askedTime, clock(job.Walltime), share(job.Walltime, job.WalltimeLimit))
	return table.Flush()
}
