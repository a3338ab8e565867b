// Package report holds the outcome of conformance runs, and writes it as text, JSON, JUnit or one HTML page.
// Whatever a cluster printed stays text in each of them.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"
)

const jsonVersion = 1

// Verdict is the outcome of a case on a target.
type Verdict string

// The verdicts.
const (
	Passed  Verdict = "passed"
	Failed  Verdict = "failed"
	Skipped Verdict = "skipped"
	Broken  Verdict = "error" // the case could not be judged, or its jobs or files may remain
)

// Report sets targets side by side. Each has a result for the same cases, in the same order.
type Report struct {
	Against *Cluster // the recording that stands in for the cases' own expectations
	Targets []Target
}

// Cluster says where and when cases ran.
type Cluster struct {
	Name   string    `json:"name"`
	System string    `json:"system"`
	Server string    `json:"server"`
	Queue  string    `json:"queue"`
	Time   time.Time `json:"time"`
}

// Target is a queue or a recording, with its results.
type Target struct {
	Cluster
	Results []Result
}

// Result is the outcome of one case.
type Result struct {
	ID          string       `json:"id"`
	Shows       string       `json:"shows"`
	Authority   string       `json:"authority"`
	Verdict     Verdict      `json:"verdict"`
	Reason      string       `json:"reason,omitempty"` // for a skip or an error
	Seconds     float64      `json:"seconds"`
	Differences []Difference `json:"differences,omitempty"`
}

// Area is the first part of the id.
func (r Result) Area() string {
	area, _, _ := strings.Cut(r.ID, "/")
	return area
}

// Difference is a step of a case that printed something else than expected.
type Difference struct {
	Line     int    `json:"line"`
	Commands string `json:"commands"`
	// Diff has lines behind "-" (expected), "+" (printed) or " " (both). "…" stands for more of the last kind.
	Diff []string `json:"diff"`
}

// Totals counts verdicts.
type Totals struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Errors  int `json:"errors"`
	Skipped int `json:"skipped"`
}

// Count adds up results.
func Count(results []Result) (t Totals) {
	for _, r := range results {
		switch r.Verdict {
		case Passed:
			t.Passed++
		case Failed:
			t.Failed++
		case Broken:
			t.Errors++
		case Skipped:
			t.Skipped++
		}
	}
	return t
}

// Ran is the number of cases that were not skipped.
func (t Totals) Ran() int { return t.Passed + t.Failed + t.Errors }

func (t Totals) String() string {
	text := fmt.Sprintf("%d passed, %d failed, %d skipped", t.Passed, t.Failed, t.Skipped)
	if t.Errors > 0 {
		text += fmt.Sprintf(", %d in error", t.Errors)
	}
	return text
}

// group is the results that have something in common.
type group struct {
	Name    string
	Results []Result
}

// groupBy keeps the order of first appearance, and leaves out results whose key is empty.
func groupBy(results []Result, key func(Result) string) []group {
	var groups []group
	for _, r := range results {
		name := key(r)
		if i := slices.IndexFunc(groups, func(g group) bool { return g.Name == name }); i >= 0 {
			groups[i].Results = append(groups[i].Results, r)
		} else if name != "" {
			groups = append(groups, group{name, []Result{r}})
		}
	}
	return groups
}

// byAuthority puts Torque's own behaviour first.
func byAuthority(results []Result) []group {
	groups := groupBy(results, func(r Result) string { return r.Authority })
	slices.SortFunc(groups, func(a, b group) int { return strings.Compare(b.Name, a.Name) })
	return groups
}

func skipReason(r Result) string {
	if r.Verdict != Skipped {
		return ""
	}
	return r.Reason
}

// row is an area's results on each target.
type row struct {
	Area  string
	Cells [][]Result
}

func (r *Report) matrix() []row {
	var rows []row
	for _, t := range r.Targets {
		for i, area := range groupBy(t.Results, Result.Area) {
			if i == len(rows) {
				rows = append(rows, row{Area: area.Name})
			}
			rows[i].Cells = append(rows[i].Cells, area.Results)
		}
	}
	return rows
}

// WriteJSON writes the report, with each target's totals.
func (r *Report) WriteJSON(w io.Writer) error {
	type counted struct {
		Cluster
		Totals      Totals            `json:"totals"`
		ByAuthority map[string]Totals `json:"by_authority"`
		Results     []Result          `json:"cases"`
	}
	document := struct {
		Version int       `json:"version"`
		Against *Cluster  `json:"against,omitempty"`
		Targets []counted `json:"targets"`
	}{Version: jsonVersion, Against: r.Against}
	for _, t := range r.Targets {
		totals := map[string]Totals{}
		for _, g := range byAuthority(t.Results) {
			totals[g.Name] = Count(g.Results)
		}
		document.Targets = append(document.Targets, counted{t.Cluster, Count(t.Results), totals, t.Results})
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// Visible spells out the characters that would steer a terminal or hide in a page, except for line breaks and tabs.
func Visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
	}
	return shown.String()
}
