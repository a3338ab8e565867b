package audit

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
)

// The text lists this many causes, and places of each, unless all are asked for.
const (
	textCauses = 25
	textPlaces = 3
)

// WriteText writes the summary for people. With all, it has every cause, and first a line for every finding.
func (r *Report) WriteText(w io.Writer, all bool) error {
	out := bufio.NewWriter(w)
	line := func(format string, args ...any) { fmt.Fprintln(out, text.Printable(fmt.Sprintf(format, args...))) }
	causes := first(r.Causes, textCauses)
	if all {
		causes = r.Causes
		for _, file := range r.Files {
			for _, f := range file.Findings {
				said := strings.TrimSuffix(f.Subject+": "+f.Reason, ": ")
				line("%s: %s: %s", Place{Path: file.Path, Line: f.Line}, f.Level, said)
			}
		}
		line("")
	}
	line("%s", r.headline())
	line("")
	for _, fact := range r.facts() {
		line("%-14s %s", fact.Name, fact.Text)
	}
	line("")
	line("%-14s %10s %7s %12s %14s", "", "scripts", "", "directives", "core-hours")
	for _, s := range r.Levels {
		coreHours := "-"
		if r.Logs.Jobs > 0 {
			coreHours = hours(s.CoreHours)
		}
		line("%-14s %10s %7s %12s %14s", s.Level, grouped(s.Scripts), percent(ratio(s.Scripts, len(r.Files))),
			grouped(s.Directives), coreHours)
	}
	for _, c := range causes {
		line("")
		line("%3d. %s (%s): %s", c.Rank, c.Topic, c.Level, r.reach(c))
		line("     Why: %s.", c.Why)
		line("     Fix: %s.", c.Fix)
		for _, p := range first(c.Places, textPlaces) {
			line("     %s: %s", p, p.Subject)
		}
	}
	line("")
	if more := len(r.Causes) - len(causes); more > 0 {
		line("With --all, this lists every directive and %s.", counted(more, "more cause"))
	}
	for _, limit := range r.Basis.Limits {
		line("%s", limit)
	}
	return out.Flush()
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.Path
	}
	return p.Path + ":" + strconv.Itoa(p.Line)
}

func (r *Report) headline() string {
	var parts []string
	if running := len(r.Files) - r.Levels[Fails].Scripts - r.Levels[Refused].Scripts; len(r.Files) > 0 {
		parts = append(parts, fmt.Sprintf("%s of %s (%s)", grouped(running), counted(len(r.Files), "script"),
			percent(ratio(running, len(r.Files)))))
	}
	if r.Logs.CoreHours > 0 {
		running := r.Levels[Exact].CoreHours + r.Levels[Approximated].CoreHours + r.Levels[Ignored].CoreHours
		parts = append(parts, percent(running/r.Logs.CoreHours)+" of the recorded core-hours")
	}
	if parts == nil {
		return "There is no script, and no job that used any time."
	}
	return strings.Join(parts, " and ") + " would run without an edit."
}

type fact struct{ Name, Text string }

// facts say what was read, and what it was rated against.
func (r *Report) facts() []fact {
	b, logs := r.Basis, r.Logs
	var facts []fact
	add := func(name, format string, args ...any) {
		facts = append(facts, fact{name, fmt.Sprintf(format, args...)})
	}
	add("Backend", "%s", b.Backend)
	add("Configuration", "%s (%s, %s)", b.Configuration, counted(b.Queues, "queue"), counted(b.Nodes, "node"))
	var kinds, passed []string
	for _, kind := range []Kind{JobScript, Template, Helper, Program} {
		if r.Kinds[kind] > 0 {
			kinds = append(kinds, counted(r.Kinds[kind], string(kind)))
		}
	}
	if kinds != nil {
		add("Rated", "%s", strings.Join(kinds, ", "))
	}
	if logs.Files > 0 {
		add("Logs", "%s with %s and %s core-hours",
			counted(logs.Files, "file"), counted(logs.Jobs, "job"), hours(logs.CoreHours))
	}
	if logs.Jobs > 0 {
		facts[len(facts)-1].Text += ", from " + logs.From + " to " + logs.To
		add("Tied", "%s to scripts by owner and job name, %s by job name alone, %s to none",
			counted(logs.TiedByOwner, "job"), grouped(logs.TiedByName), grouped(logs.Jobs-logs.TiedByOwner-logs.TiedByName))
	}
	if logs.BadLines > 0 {
		add("Bad lines", "%s, first %s", grouped(logs.BadLines), logs.FirstBadLines[0])
	}
	for _, p := range r.Passed {
		passed = append(passed, p.Why+": "+grouped(p.Count))
	}
	if passed != nil {
		add("Passed over", "%s", strings.Join(passed, "; "))
	}
	return facts
}

func (r *Report) reach(c *Cause) string {
	text := counted(c.Scripts, "script") + ", " + counted(c.Users, "user")
	if r.Logs.Jobs > 0 {
		text += ", " + counted(c.Jobs, "job") + ", " + hours(c.CoreHours) + " core-hours"
	}
	return text
}

func hours(h float64) string {
	if h > 0 && h < 10 {
		return strconv.FormatFloat(h, 'f', 1, 64)
	}
	return grouped(int(math.Round(h)))
}

// percent never rounds to all or none.
func percent(share float64) string {
	const nearly = 1e-9
	switch {
	case share > nearly && share < 0.01:
		return "<1%"
	case share > 0.99 && share < 1-nearly:
		return ">99%"
	}
	return strconv.Itoa(int(math.Round(100*share))) + "%"
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}
