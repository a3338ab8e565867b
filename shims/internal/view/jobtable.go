package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// plainHeader heads rows that sit one column to its right, as Torque's do.
const plainHeader = `Job ID                    Name             User            Time Use S Queue
------------------------- ---------------- --------------- -------- - -----
`

const (
	plainIDWidth = 29
	nameWidth    = 16
	wordWidth    = 15
	batchBytes   = 32 << 10
	unset        = " -- "
)

// roomyHeader and roomyRow are PBS Pro's layout for -w.
const (
	roomyHeader = `Job id                         Name            User            Time Use S Queue
-----------------------------  --------------- --------------- -------- - ---------------
`
	roomyRow = "%-30s %-15s %-15s %8s %s %-15s\n"
)

// Plain is the table of qstat without options.
type Plain struct {
	// WholeID cuts no id, and Roomy nothing at all.
	WholeID, Roomy bool
	// Progress shows how far each job is in place of its CPU time. It needs [ProgressAttributes] and Unfinished.
	Progress   bool
	Unfinished map[int64]int
}

// Write writes the header and the rows.
func (t Plain) Write(w io.Writer, jobs []api.Job) {
	header := plainHeader
	if t.Roomy {
		header = roomyHeader
	}
	if t.Progress {
		header = strings.Replace(header, "Time Use", "  % done", 1)
	}
	rows := []byte(header)
	for i := range jobs {
		job := &jobs[i]
		used := cmp.Or(job.CPUTime, "0")
		if t.Progress {
			used = progress(job, t.Unfinished)
		}
		if t.Roomy {
			rows = fmt.Appendf(rows, roomyRow, job.ID, cell(string(job.Name)), cell(job.User), used, job.State, cell(job.Queue))
		} else {
			rows = appendPlainRow(rows, job, used, t.WholeID)
		}
		if len(rows) >= batchBytes {
			_, _ = w.Write(rows)
			rows = rows[:0]
		}
	}
	_, _ = w.Write(rows)
}

// appendPlainRow does without fmt, which would take most of the time of a long listing.
func appendPlainRow(row []byte, job *api.Job, used string, wholeID bool) []byte {
	id, name := job.ID, cell(string(job.Name))
	if !wholeID {
		id = id[:min(len(id), plainIDWidth)]
	}
	if extra := utf8.RuneCountInString(name) - nameWidth; extra > 0 {
		name = "..." + name[len(firstLetters(name, extra+len("..."))):]
	}
	user, queue := firstLetters(cell(job.User), wordWidth), firstLetters(cell(job.Queue), wordWidth)
	row = append(append(append(row, id...), padding(id, 26)...), ' ')
	row = append(append(append(row, name...), padding(name, nameWidth)...), ' ')
	row = append(append(append(row, user...), padding(user, wordWidth)...), ' ')
	row = append(append(append(row, padding(used, 8)...), used...), ' ')
	row = append(append(row, job.State...), ' ')
	return append(append(append(row, queue...), padding(queue, wordWidth)...), '\n')
}

// padding returns the blanks that fill a column of at most 32 letters.
func padding(text string, width int) string {
	const blanks = "                                "
	return blanks[:max(width-utf8.RuneCountInString(text), 0)]
}

func firstLetters(text string, count int) string {
	for i := range text {
		count--
		if count < 0 {
			return text[:i]
		}
	}
	return text
}

// SizeUnit is a unit to which sizes are rounded up. The zero value leaves them as they were written.
type SizeUnit struct {
	bytes  int64
	suffix string
}

// The units of qstat -G and -M.
var (
	Gigabytes = SizeUnit{1 << 30, "gb"}
	Megawords = SizeUnit{8 << 20, "mw"}
)

func (u SizeUnit) convert(size string) string {
	if u.bytes == 0 || size == "" {
		return size
	}
	bytes, ok := translate.Amount("mem", size)
	if !ok {
		return size
	}
	return u.format(bytes)
}

func (u SizeUnit) format(bytes int64) string {
	return strconv.FormatInt(bytes/u.bytes+min(bytes%u.bytes, 1), 10) + u.suffix
}

// Wide is the table of qstat -a and its relatives. A number that is too long for its column widens it.
type Wide struct {
	// Hosts and Comments add a line to each row; OneLine joins the first of these to the row.
	Hosts, Comments, OneLine bool
	// Disks is the layout of -R, which has no job names.
	Disks   bool
	WholeID bool
	// Roomy widens the columns of text, and cuts nothing.
	Roomy bool
	// Starts, if set, has the last column show when each waiting job may start.
	Starts *Starts
	Unit   SizeUnit
}

// Attributes names what the rows need.
func (t Wide) Attributes() []string {
	names := []string{pbs.AttrResourceList, pbs.AttrResourcesUsed, pbs.AttrRemaining, pbs.AttrSessionID,
		pbs.AttrProcessors}
	if t.Hosts {
		names = append(names, pbs.AttrExecHost)
	}
	if t.Comments {
		names = append(names, pbs.AttrComment)
	}
	return names
}

const (
	wideHeader = "" +
		`                                                                                  Req'd       Req'd       Elap
Job ID                  Username    Queue    Jobname          SessID  NDS   TSK   Memory      Time    S   Time
----------------------- ----------- -------- ---------------- ------ ----- ------ --------- --------- - ---------
`
	disksHeader = `                                                          Req'd     Req'd       Elap
Job ID                  Username    Queue    NDS   TSK    Memory    Time      S Time       BIG  FAST   PFS
----   ---------------- ----------- -------- ----- ------ --------- --------- - --------- ----- ----- -----
`
	roomyWideHeader = "" +
		"                                                                                " +
		"                    Req'd       Req'd       Elap\n" +
		"Job ID                         Username        Queue           Jobname          " +
		"SessID  NDS   TSK   Memory      Time    S   Time\n" +
		"------------------------------ --------------- --------------- ---------------- " +
		"------ ----- ------ --------- --------- - ---------\n"
	wideIDWidth = 22
)

// Header writes the five lines above the rows.
func (t Wide) Header(w io.Writer, server api.Object) {
	columns := wideHeader
	switch {
	case t.Disks:
		columns = disksHeader
	case t.Roomy:
		columns = roomyWideHeader
	}
	if t.Starts != nil {
		columns = strings.Replace(columns, "  Elap", "Est Start", 1)
	}
	fmt.Fprintf(w, "\n%s: %s\n%s", server.Name, Line(server.Attributes.Get(config.AttrComment)), columns)
}

// Row writes one job. The user's name is never cut, because FireWorks looks for it.
func (t Wide) Row(w io.Writer, job api.Job) {
	id := job.ID
	if !t.WholeID {
		id = id[:min(len(id), wideIDWidth)]
	}
	resource := func(name string) string { return job.Attributes.Get(pbs.ResourcePrefix + name) }
	size := func(text string) string { return orUnset(t.Unit.convert(text)) }

	start, name := "%-23s %-11s %-8.8s ", "%-16.16s %6s "
	if t.Roomy && !t.Disks {
		start, name = "%-30s %-15s %-15s ", "%-16s %6s "
	}
	last := elapsed(job)
	if t.Starts != nil {
		last = t.Starts.text(job.ID)
	}
	fmt.Fprintf(w, start, id, cell(job.User), cell(job.Queue))
	if !t.Disks {
		fmt.Fprintf(w, name, cell(string(job.Name)), orUnset(job.Attributes.Get(pbs.AttrSessionID)))
	}
	fmt.Fprintf(w, "%5s %6s %9s %9s %s %9s", orUnset(resource("nodect")), orUnset(tasks(job)),
		size(cmp.Or(resource("vmem"), resource("pvmem"), resource("pmem"), resource("mem"))),
		orUnset(cmp.Or(resource("cput"), resource("walltime"))), job.State, orUnset(last))
	if t.Disks {
		fmt.Fprintf(w, " %5s %5s %5s", size(resource("srfs_big")), size(resource("srfs_fast")), size(resource("piofs")))
	}
	if !t.OneLine {
		fmt.Fprintln(w)
	}
	if t.Hosts {
		for _, line := range hostLines(cmp.Or(job.Attributes.Get(pbs.AttrExecHost), unset), !t.OneLine) {
			fmt.Fprintf(w, "   %s\n", line)
		}
	}
	if t.Comments {
		fmt.Fprintf(w, "   %s\n", Line(cmp.Or(job.Attributes.Get(pbs.AttrComment), unset)))
	}
}

func orUnset(text string) string {
	if text == "" {
		return unset
	}
	return cell(text)
}

// tasks is empty for a job that gets one core without having asked for any.
func tasks(job api.Job) string {
	count := job.Attributes.Get(pbs.AttrProcessors)
	asked := slices.ContainsFunc([]string{"nodes", "procs", "ncpus", "select"}, func(name string) bool {
		return job.Attributes.Get(pbs.ResourcePrefix+name) != ""
	})
	if !asked && count == "1" {
		return ""
	}
	return count
}

// elapsed measures the same kind of time as the column of requested time.
func elapsed(job api.Job) string {
	get := job.Attributes.Get
	if get(pbs.ResourcePrefix+"cput") != "" {
		return get(pbs.UsedPrefix + "cput")
	}
	if !occupiesNodes(job) {
		return ""
	}
	if remaining, err := strconv.ParseInt(get(pbs.AttrRemaining), 10, 64); err == nil {
		if limit, ok := translate.Amount("walltime", get(pbs.ResourcePrefix+"walltime")); ok {
			return clock(max(limit-remaining, 0))
		}
	}
	return cmp.Or(get(pbs.UsedPrefix+"walltime"), clock(0))
}

func hostLines(execHost string, folded bool) []string {
	lines := []string{""}
	for i, host := range strings.Split(Line(execHost), "+") {
		if i > 0 {
			host = "+" + host
		}
		if folded && i > 0 && len(lines[len(lines)-1])+len(host) >= foldColumn {
			lines = append(lines, "")
		}
		lines[len(lines)-1] += host
	}
	return lines
}

// occupiesNodes is true from a job's start until it has finished.
func occupiesNodes(job api.Job) bool { return job.State == "R" || job.State == "S" || job.State == "E" }
