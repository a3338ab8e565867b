package view

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

const noFigure = "-------"

var (
	mauiKinds  = map[string]string{"account": "acct", "queue": "class"}
	boundSigns = map[string]string{"floor": "+", "ceiling": "-"}
)

// sharePolicy returns the value of Maui's FSPOLICY that comes closest.
func sharePolicy(s *api.Shares) string {
	if !s.Enabled {
		return "[NONE]"
	}
	policy := "DEDICATEDPS"
	if s.Equivalents {
		policy = "DEDICATEDPES"
	}
	if s.Relative {
		policy += "%"
	}
	return policy
}

// FairShare writes the table of diagnose -f.
func FairShare(w io.Writer, s *api.Shares) {
	fmt.Fprintf(w, "FairShare Information\n\nDepth: %d intervals   Interval Length: %s   Decay Rate: %.2f\n\n", s.Depth,
		span(s.Interval), s.Decay)
	fmt.Fprintf(w, "FS Policy: %s\nSystem FS Settings:  Target Usage: 0.00    Flags: 0\n\n", sharePolicy(s))
	row := func(name, used, target, format string, figures []float64) {
		fmt.Fprintf(w, "%-14s %7s %7s", name, used, target)
		for _, figure := range figures {
			fmt.Fprintf(w, format, figure)
		}
		fmt.Fprintln(w)
	}
	var numbers, weights []float64
	for i := range s.Depth {
		numbers, weights = append(numbers, float64(i)), append(weights, math.Pow(s.Decay, float64(i)))
	}
	row("FSInterval", "%   ", "Target", " %7.0f", numbers)
	row("FSWeight", noFigure, noFigure, " %7.4f", weights)
	row("TotalUsage", "100.00", noFigure, " %7.1f", s.Totals)
	kind := ""
	for _, share := range s.Shares {
		if share.Kind != kind {
			kind = share.Kind
			fmt.Fprintf(w, "\n%s\n-------------\n", strings.ToUpper(cmp.Or(mauiKinds[kind], kind)))
		}
		name, target := cell(cmp.Or(string(share.Name), "[NONE]")), noFigure
		if share.Target > 0 || share.Bound != "" {
			target = fmt.Sprintf("%.2f%s", share.Target, boundSigns[share.Bound])
		}
		row(name, fmt.Sprintf("%.2f", share.Used), target, " %7.2f", share.Intervals)
	}
}

// priorityParts returns the parts in the order of the columns of diagnose -p.
func priorityParts(p api.Priority) []float64 {
	return []float64{p.Queue, p.FairShare, p.Wait, p.Job, p.Size}
}

// Priorities writes the table of diagnose -p. A cell has a part's percentage of the job's priority, and its points.
func Priorities(w io.Writer, line *api.Line) {
	row := func(name, total string, cellOf func(part int) (outer, inner string)) {
		fmt.Fprintf(w, "%-20s %10s ", name, total)
		for part := range priorityParts(line.Weights) {
			outer, inner := cellOf(part)
			fmt.Fprintf(w, " %5s(%7s)", outer, inner)
		}
		fmt.Fprintln(w)
	}
	tenths := func(x float64) string { return fmt.Sprintf("%.1f", x) }
	fmt.Fprint(w, "diagnosing job priority information (partition: ALL)\n\n")
	row("Job", "PRIORITY", func(part int) (string, string) {
		return []string{"Cred", "FS", "Serv", "Serv", "Res"}[part], []string{"Class", "Share", "QTime", "UPrio", "Proc"}[part]
	})
	row(fmt.Sprintf("%20s", "Weights"), "--------",
		func(part int) (string, string) { return "1", fmt.Sprint(priorityParts(line.Weights)[part]) })
	fmt.Fprintln(w)
	sums := priorityParts(api.Priority{})
	for i := range line.Jobs {
		job := &line.Jobs[i]
		if job.Priority == nil {
			continue
		}
		parts := priorityParts(*job.Priority)
		row(entryID(job, JobNumber(job.ID)), points(job), func(part int) (string, string) {
			sums[part] += math.Abs(parts[part])
			return tenths(weightOf(parts, part)), tenths(parts[part])
		})
	}
	fmt.Fprintln(w)
	row("Percent Contribution", "--------", func(part int) (string, string) {
		return tenths(weightOf(sums, part)), tenths(weightOf(sums, part))
	})
}

// weightOf returns one part's percentage of all, whatever their signs.
func weightOf(parts []float64, part int) float64 {
	sum := 0.0
	for _, p := range parts {
		sum += math.Abs(p)
	}
	return percent(math.Abs(parts[part]), sum)
}
