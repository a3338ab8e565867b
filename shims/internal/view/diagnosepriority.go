package view

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// priorityColumn is one part of a priority, under the names of Maui's component and subcomponent.
type priorityColumn struct {
	component, name string
	of              func(*api.Priority) float64
}

// priorityColumns leaves out each of the last three parts unless some job has points from it.
func priorityColumns(line *api.Line) []priorityColumn {
	columns := []priorityColumn{
		{"Cred", "Class", func(p *api.Priority) float64 { return p.Queue }},
		{"FS", "Share", func(p *api.Priority) float64 { return p.FairShare }},
		{"Serv", "QTime", func(p *api.Priority) float64 { return p.Wait }},
		{"Serv", "UPrio", func(p *api.Priority) float64 { return p.Job }},
		{"Res", "Proc", func(p *api.Priority) float64 { return p.Size }},
	}
	for _, column := range []priorityColumn{
		{"Serv", "XFctr", func(p *api.Priority) float64 { return p.Expansion }},
		{"Cred", "Parties", func(p *api.Priority) float64 { return p.Parties }},
		{"Sys", "SPrio", func(p *api.Priority) float64 { return p.System }},
	} {
		hasPoints := func(job api.Standing) bool { return job.Priority != nil && column.of(job.Priority) != 0 }
		if slices.ContainsFunc(line.Jobs, hasPoints) {
			columns = append(columns, column)
		}
	}
	return columns
}

// Priorities writes the table of diagnose -p. A cell has a part's percentage of the job's priority, and its points.
func Priorities(w io.Writer, line *api.Line) {
	columns := priorityColumns(line)
	row := func(name, total, mark string, cellOf func(part int) (outer, inner string)) {
		fmt.Fprintf(w, "%-20s %10s%1s", name, total, mark)
		for part := range columns {
			outer, inner := cellOf(part)
			fmt.Fprintf(w, " %5s(%7s)", outer, inner)
		}
		fmt.Fprintln(w)
	}
	tenths := func(x float64) string { return fmt.Sprintf("%.1f", x) }
	fmt.Fprint(w, "diagnosing job priority information (partition: ALL)\n\n")
	row("Job", "PRIORITY", "", func(part int) (string, string) { return columns[part].component, columns[part].name })
	row(fmt.Sprintf("%20s", "Weights"), "--------", "",
		func(part int) (string, string) { return "1", fmt.Sprint(columns[part].of(&line.Weights)) })
	fmt.Fprintln(w)
	sums, footnote := make([]float64, len(columns)), ""
	for i := range line.Jobs {
		job, mark := &line.Jobs[i], ""
		if job.Priority == nil {
			continue
		}
		if job.Precedence > 0 {
			mark, footnote = "*", "\n* indicates system prio set on job\n"
		}
		parts := make([]float64, len(columns))
		for part, column := range columns {
			parts[part] = column.of(job.Priority)
			sums[part] += math.Abs(parts[part])
		}
		row(entryID(job, JobNumber(job.ID)), points(job), mark,
			func(part int) (string, string) { return tenths(weightOf(parts, part)), tenths(parts[part]) })
	}
	fmt.Fprintln(w)
	row("Percent Contribution", "--------", "", func(part int) (string, string) {
		return tenths(weightOf(sums, part)), tenths(weightOf(sums, part))
	})
	fmt.Fprint(w, footnote)
}

// weightOf returns one part's percentage of all, whatever their signs.
func weightOf(parts []float64, part int) float64 {
	sum := 0.0
	for _, p := range parts {
		sum += math.Abs(p)
	}
	return percent(math.Abs(parts[part]), sum)
}
