package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// WriteText writes each failure, the reasons for skips, and a table of areas by targets.
func (r *Report) WriteText(w io.Writer) error {
	var text strings.Builder
	for _, t := range r.Targets {
		for _, result := range t.Results {
			if result.Verdict == Failed || result.Verdict == Broken {
				fmt.Fprintf(&text, "%s %s on %s\n%s\n", strings.ToUpper(string(result.Verdict)), result.ID, t.Name,
					indent(result.Explain()))
			}
		}
		writeSkips(&text, t)
	}
	r.writeMatrix(&text)
	if r.Against != nil {
		fmt.Fprintf(&text, "Compared with %s\n", r.Against.describe())
	}
	for _, t := range r.Targets {
		fmt.Fprintf(&text, "%s: %v\n", t.describe(), Count(t.Results))
		for _, g := range byAuthority(t.Results) {
			fmt.Fprintf(&text, "    %-10s %v\n", g.Name, Count(g.Results))
		}
	}
	_, err := io.WriteString(w, Visible(text.String()))
	return err
}

func (c Cluster) describe() string { return fmt.Sprintf("%s (%s)", c.Name, c.System) }

// Explain says what the case shows, and how the target differs.
func (r Result) Explain() string {
	text := fmt.Sprintf("%s (%s)\n", r.Shows, r.Authority)
	if r.Reason != "" {
		text += r.Reason + "\n"
	}
	for _, d := range r.Differences {
		text += fmt.Sprintf("line %d:\n%s(-expected +printed)\n%s\n", d.Line, indent(d.Commands), strings.Join(d.Diff, "\n"))
	}
	return text
}

func indent(text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString("    " + line)
	}
	return indented.String()
}

func writeSkips(w io.Writer, t Target) {
	const named = 3
	reasons := groupBy(t.Results, skipReason)
	if len(reasons) == 0 {
		return
	}
	fmt.Fprintf(w, "Skipped on %s\n", t.Name)
	for _, reason := range reasons {
		var ids []string
		for _, r := range reason.Results[:min(named, len(reason.Results))] {
			ids = append(ids, r.ID)
		}
		if len(reason.Results) > named {
			ids = append(ids, "…")
		}
		fmt.Fprintf(w, "%5d %s: %s\n", len(reason.Results), reason.Name, strings.Join(ids, ", "))
	}
	fmt.Fprintln(w)
}

func (r *Report) writeMatrix(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "Passed, of those run")
	for _, t := range r.Targets {
		fmt.Fprint(table, "\t", t.Name)
	}
	for _, row := range r.matrix() {
		fmt.Fprint(table, "\n", row.Area)
		for _, cell := range row.Cells {
			fmt.Fprint(table, "\t", Count(cell).score())
		}
	}
	fmt.Fprint(table, "\n\n")
	_ = table.Flush() // into memory
}

func (t Totals) score() string {
	switch t.Ran() {
	case 0:
		return "-"
	case t.Passed:
		return fmt.Sprintf("%d/%d", t.Passed, t.Ran())
	}
	return fmt.Sprintf("%d/%d FAILED", t.Passed, t.Ran())
}
