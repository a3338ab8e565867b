package report

import (
	_ "embed" // for the page
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"
)

//go:embed page.html
var pageText string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"count":       Count,
		"visible":     Visible,
		"tone":        tone,
		"lineClass":   lineClass,
		"only":        only,
		"authorities": func(results []Result) []group { return groupBy(results, authorityOf) },
		"reasons":     func(results []Result) []group { return groupBy(results, skipReason) },
	}).Parse(pageText))
})

// WriteHTML writes one page, which has no script and asks for nothing from anywhere.
func (r *Report) WriteHTML(w io.Writer) error {
	return page().Execute(w, struct {
		*Report
		Rows []row
	}{r, r.matrix()})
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

func only(results []Result, verdicts ...Verdict) []Result {
	return slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return !slices.Contains(verdicts, r.Verdict) })
}
