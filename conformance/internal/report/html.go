package report

import (
	_ "embed" // for the page
	"html/template"
	"io"
	"slices"
	"strings"
)

//go:embed page.html
var pageText string

// WriteHTML writes one page, which has no script and asks for nothing from anywhere.
func (r *Report) WriteHTML(w io.Writer) error {
	page := template.Must(template.New("page").Funcs(template.FuncMap{
		"count":       Count,
		"visible":     Visible,
		"tone":        tone,
		"lineClass":   lineClass,
		"spaced":      spaced,
		"only":        only,
		"authorities": byAuthority,
		"reasons":     func(results []Result) []group { return groupBy(results, skipReason) },
	}).Parse(pageText))
	rows := r.matrix()
	differing, alike := r.cells(rows)
	return page.Execute(w, struct {
		*Report
		Rows             []row
		Differing, Alike []cell
	}{r, rows, differing, alike})
}

// cell is the results of one area on one target.
type cell struct {
	Row, Column  int
	Area, Target string
	Results      []Result
}

func (r *Report) cells(rows []row) (differing, alike []cell) {
	for i, row := range rows {
		for j, results := range row.Cells {
			c := cell{i, j, row.Area, r.Targets[j].Name, results}
			if totals := Count(results); totals.Passed < totals.Ran() {
				differing = append(differing, c)
			} else {
				alike = append(alike, c)
			}
		}
	}
	return differing, alike
}

func tone(t Totals) string {
	switch t.Ran() {
	case 0:
		return "none"
	case t.Passed:
		return "good"
	}
	return "bad"
}

func lineClass(line string) string {
	switch {
	case strings.HasPrefix(line, "-"):
		return "want"
	case strings.HasPrefix(line, "+"):
		return "got"
	}
	return "same"
}

// spaced sets a line of a diff apart from its sign.
func spaced(line string) string {
	if line == gap {
		return line
	}
	return line[:1] + " " + line[1:]
}

func only(results []Result, verdicts ...Verdict) []Result {
	return slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return !slices.Contains(verdicts, r.Verdict) })
}
