package simulate

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/translate"
)

// mostShown is how many entries of a listing the text names.
const mostShown = 10

// noFigure fills a cell that has no value.
const noFigure = "-"

// column is one of the results that the text sets side by side.
type column struct {
	title string
	*Result
}

type page struct {
	*tabwriter.Writer
	columns []column
}

// WriteText writes the report for people.
func (r *Report) WriteText(out io.Writer) error {
	p := page{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0), []column{{"policy", &r.Policy}, {"first come", &r.FirstCome}}}
	if r.Recorded != nil {
		p.columns = append(p.columns, column{"recorded", r.Recorded})
	}
	p.row("Jobs", fmt.Sprintf("%d, from %s", r.Jobs, r.Source))
	p.row("Cluster", r.Cluster.describe())
	p.row("Policy", r.PolicyFrom)
	p.totals()
	p.widths()
	p.users()
	p.listing("Jobs that can never fit, and are in no figure above", r.NeverFit)
	p.listing("Jobs that never started under the policy", r.Policy.NeverStarted)
	p.listing("Lines and files passed over", r.Unread)
	p.listing("Findings in the configuration", r.Findings)
	if len(r.Notes) > 0 {
		p.row()
	}
	for _, note := range r.Notes {
		p.row(fmt.Sprintf("%s%s: %d", strings.ToUpper(note.What[:1]), note.What[1:], note.Count))
	}
	return p.Flush()
}

func (c *Cluster) describe() string {
	text := fmt.Sprintf("%d nodes with %d cores in all, %s", c.Nodes, c.Cores, c.Source)
	if c.Offline > 0 {
		text += fmt.Sprintf("; %d more offline", c.Offline)
	}
	if c.Unsized > 0 {
		text += fmt.Sprintf("; memory unlimited on %d", c.Unsized)
	}
	return text
}

func (p page) row(cells ...string) {
	for i := range cells {
		cells[i] = text.Printable(cells[i])
	}
	fmt.Fprintln(p, strings.Join(cells, "\t"))
}

func (p page) each(cell func(column) string) (cells []string) {
	for _, c := range p.columns {
		cells = append(cells, cell(c))
	}
	return cells
}

func (p page) titles(prefix string) []string {
	titles := p.each(func(c column) string { return c.title })
	titles[0] = prefix + titles[0]
	return titles
}

func (p page) totals() {
	figure := func(name string, cell func(column) string) { p.row(append([]string{name}, p.each(cell)...)...) }
	simulated := func(name string, cell func(column) string) {
		figure(name, func(c column) string {
			if c.Use == nil {
				return noFigure
			}
			return cell(c)
		})
	}
	p.row()
	p.row(append([]string{""}, p.titles("")...)...)
	simulated("Utilisation", func(c column) string { return percent(c.Use.Overall) })
	simulated("  while work waits", func(c column) string {
		if c.Use.Waiting == 0 {
			return noFigure
		}
		return percent(c.Use.WhileWaiting)
	})
	simulated("Time to finish all", func(c column) string { return clock(c.Use.Span) })
	figure("Wait, mean", func(c column) string { return c.Waits.mean() })
	figure("  median", func(c column) string { return clock(c.Waits.Median) })
	figure("  95th percentile", func(c column) string { return clock(c.Waits.P95) })
	figure("  longest", func(c column) string { return clock(c.Waits.Longest) })
	figure("Bounded slowdown", func(c column) string { return fmt.Sprintf("%.2f", c.Slowdown) })
	simulated("Never started", func(c column) string { return strconv.Itoa(c.NeverStarted.Count) })
	if p.columns[0].Preemptions.Count > 0 {
		simulated("Preemptions", func(c column) string { return strconv.Itoa(c.Preemptions.Count) })
		simulated("  jobs cancelled", func(c column) string { return strconv.Itoa(c.Preemptions.Cancelled) })
		simulated("  core-hours lost", func(c column) string { return fmt.Sprintf("%.1f", c.Preemptions.LostCoreHours) })
	}
}

// matching returns a cell for each column, made from the first entry of its list that is the wanted one.
func matching[T any](p page, list func(column) []T, isWanted func(T) bool, cell func(T) string) []string {
	return p.each(func(c column) string {
		if i := slices.IndexFunc(list(c), isWanted); i >= 0 {
			return cell(list(c)[i])
		}
		return noFigure
	})
}

func (p page) widths() {
	p.row()
	p.row(slices.Concat([]string{"Cores", "jobs"}, p.titles("mean wait: "), p.titles("longest: "))...)
	list := func(c column) []Width { return c.Widths }
	for _, width := range p.columns[0].Widths {
		same := func(w Width) bool { return w.From == width.From }
		means := matching(p, list, same, func(w Width) string { return w.Waits.mean() })
		longest := matching(p, list, same, func(w Width) string { return clock(w.Waits.Longest) })
		p.row(slices.Concat([]string{width.label(), strconv.Itoa(width.Waits.Jobs)}, means, longest)...)
	}
}

func (w Width) label() string {
	switch w.To {
	case w.From:
		return strconv.Itoa(w.From)
	case 0:
		return fmt.Sprintf("%d+", w.From)
	}
	return fmt.Sprintf("%d-%d", w.From, w.To)
}

func (p page) users() {
	p.row()
	p.row(slices.Concat([]string{"User", "jobs", "share"}, p.titles("while work waits: "), p.titles("mean wait: "))...)
	list := func(c column) []User { return c.Users }
	for _, user := range p.columns[0].Users {
		same := func(u User) bool { return u.Name == user.Name }
		shares := matching(p, list, same, func(u User) string { return percent(u.ShareWhileWaiting) })
		means := matching(p, list, same, func(u User) string { return u.Waits.mean() })
		p.row(slices.Concat([]string{user.Name, strconv.Itoa(user.Waits.Jobs), percent(user.Share)}, shares, means)...)
	}
}

func (p page) listing(title string, l Listing) {
	if l.Count == 0 {
		return
	}
	p.row()
	p.row(fmt.Sprintf("%s: %d", title, l.Count))
	for _, line := range l.lines() {
		p.row("  " + line)
	}
}

func (l *Listing) lines() (lines []string) {
	for _, entry := range l.First[:min(len(l.First), mostShown)] {
		lines = append(lines, text.Printable(entry.String()))
	}
	if l.Count > len(lines) {
		lines = append(lines, fmt.Sprintf("and %d more", l.Count-len(lines)))
	}
	return lines
}

func (w Waits) mean() string { return clock(int64(math.Round(w.Mean))) }

func clock(n int64) string { return translate.FormatTime(seconds(n)) }

func percent(part float64) string { return fmt.Sprintf("%.1f%%", 100*part) }
