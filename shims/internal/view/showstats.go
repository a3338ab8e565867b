package view

import (
	"fmt"
	"io"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/mauicfg"
)

const (
	secondsPerHour = 3600
	// unknown stands where Maui has a figure that the server does not keep, or that no job has given yet.
	unknown = "<N/A>"
)

// quotient formats part / whole, or returns fallback if there is no whole.
func quotient[N int | float64](format string, part float64, whole N, fallback string) string {
	if whole == 0 {
		return fallback
	}
	return fmt.Sprintf(format, part/float64(whole))
}

// Summary writes showstats' figures for the whole cluster. Verbose adds the time and the nodes.
func Summary(w io.Writer, s *api.Statistics, verbose bool) {
	t, c := &s.Total, s.Capacity
	ratio := func(title string, part, whole int) {
		fmt.Fprintf(w, "%-30s %9d/%-9d (%.3f%%)\n", title, part, whole, percent(part, whole))
	}
	pair := func(title, first, second string) { fmt.Fprintf(w, "%-30s %9s/%s\n", title, first, second) }
	meanAndMost := func(title string, sum, most float64, jobs int) {
		pair(title, quotient("%.2f", sum, jobs, unknown), quotient("%.2f", most, min(jobs, 1), unknown))
	}
	fmt.Fprintln(w)
	if verbose {
		fmt.Fprintf(w, "current scheduler time: %s\n\n", date(s.Time))
	}
	fmt.Fprintf(w, "pbsgate active for   %11s  stats initialized on %s\n\n", unknown, date(s.Since))
	ratio("Eligible/Idle Jobs:", t.Idle, t.Idle+t.Blocked)
	fmt.Fprintf(w, "%-30s %9d\n", "Active Jobs:", t.Active)
	ratio("Successful/Completed Jobs:", t.Succeeded, t.Ended)
	meanAndMost("Avg/Max QTime (Hours):", t.Wait/secondsPerHour, t.MaxWait/secondsPerHour, t.Ended)
	meanAndMost("Avg/Max XFactor:", t.Expansion, t.MaxExpansion, t.Timed)
	fmt.Fprintln(w)
	pair("Dedicated/Total ProcHours:", fmt.Sprintf("%.2f", t.Dedicated/secondsPerHour), unknown)
	fmt.Fprintln(w)
	ratio("Current Active/Total Procs:", c.BusyCores, c.UpCores)
	if verbose {
		ratio("Current Active/Total Nodes:", c.BusyNodes, c.UpNodes)
	}
	fmt.Fprintf(w, "\n%-30s %9s\n", "Avg WallClock Accuracy:", quotient("%.3f%%", 100*t.Accuracy, t.Timed, unknown))
	fmt.Fprintf(w, "%-30s %9s\n", "Avg Job Proc Efficiency:", quotient("%.3f%%", 100*t.CPUTime, t.Dedicated, unknown))
	pair("Est/Avg Backlog (Hours):", quotient("%.2f", t.Backlog/secondsPerHour, c.UpCores, unknown), unknown)
	if s.OnlyOwn {
		fmt.Fprintln(w, "\nNOTE:  only your own jobs are counted")
	}
}

// PartyStatistics writes the table of showstats -u and its kin.
func PartyStatistics(w io.Writer, s *api.Statistics, kind backends.PartyKind, settings mauicfg.Parties) {
	const (
		row    = "%-9s %4v %5v %9s %4s %6s %6s %6s %6s %6s %5s %6s %6s %6s %6s %6s\n"
		dashes = "------"
	)
	total := s.Total
	if s.OnlyOwn {
		total = api.Workload{} // A part of one's own jobs would pass for a part of the cluster.
	}
	fmt.Fprintf(w, "statistics initialized %s\n\n", date(s.Since))
	fmt.Fprintf(w, "         |------ Active ------|%s Completed %s|\n", strings.Repeat("-", 33), strings.Repeat("-", 35))
	fmt.Fprintf(w, row, strings.NewReplacer("account", "acct", "queue", "class").Replace(string(kind)), "Jobs", "Procs",
		"ProcHours", "Jobs", "  %  ", "PHReq", "  %  ", "PHDed", "  %  ", "FSTgt", "AvgXF", "MaxXF", "AvgQH", "Effic",
		"WCAcc")
	for _, p := range s.Parties {
		anyEnded, anyTimed := min(p.Ended, 1), min(p.Timed, 1)
		fmt.Fprintf(w, row, cell(string(p.Name)), p.Active, p.Cores, fmt.Sprintf("%.2f", p.Outstanding/secondsPerHour),
			quotient("%.0f", float64(p.Ended), anyEnded, "----"),
			quotient("%.2f", 100*float64(p.Ended), anyEnded*total.Ended, dashes),
			quotient("%.1f", p.Requested/secondsPerHour, anyTimed, dashes),
			quotient("%.2f", 100*p.Requested, float64(anyTimed)*total.Requested, dashes),
			fmt.Sprintf("%.1f", p.Dedicated/secondsPerHour),
			quotient("%.2f", 100*p.Dedicated, total.Dedicated, dashes),
			shareTarget(settings.InForce(backends.Party{Kind: kind, Name: string(p.Name)}), "-----"),
			quotient("%.2f", p.Expansion, p.Timed, dashes),
			quotient("%.2f", p.MaxExpansion, anyTimed, dashes),
			quotient("%.2f", p.Wait/secondsPerHour, p.Ended, dashes),
			quotient("%.2f", 100*p.CPUTime, p.Dedicated, dashes),
			quotient("%.2f", 100*p.Accuracy, p.Timed, dashes))
	}
	fmt.Fprint(w, "\n\n")
}
