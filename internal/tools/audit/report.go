package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/logfile"
)

const (
	formatVersion = 1
	// maxExamples bounds the places that are listed for one cause, and the files for one reason to pass them over.
	maxExamples = 20
)

// Report is the outcome of an audit.
type Report struct {
	Version int      `json:"version"`
	Paths   []string `json:"paths"`
	Basis   Basis    `json:"basis"`
	// Kinds counts the files that were rated.
	Kinds map[Kind]int `json:"kinds"`
	// Levels has an entry for each level, from exact to refused.
	Levels []Share  `json:"levels"`
	Logs   Logs     `json:"logs"`
	Passed []Passed `json:"passed_over"`
	// Causes and Users are ranked.
	Causes []*Cause `json:"causes"`
	Users  []*User  `json:"users"`
	Files  []*File  `json:"files"`
}

// Basis is what the ratings rest on.
type Basis struct {
	Backend       string `json:"backend"`
	Configuration string `json:"configuration"`
	Queues        int    `json:"queues"`
	Nodes         int    `json:"nodes"`
	// Limits are sentences on what was not checked.
	Limits []string `json:"limits"`
}

// Share is the directives that have a level, and the scripts and recorded jobs whose worst finding has it.
type Share struct {
	Level      Level   `json:"level"`
	Directives int     `json:"directives"`
	Scripts    int     `json:"scripts"`
	CoreHours  float64 `json:"core_hours"`
}

// Logs sums up the accounting logs.
type Logs struct {
	Files     int     `json:"files"`
	Jobs      int     `json:"jobs"`
	CoreHours float64 `json:"core_hours"`
	// From and To are the days, in UTC, on which the first and the last job ended.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// These count the jobs that were tied to scripts.
	TiedByOwner   int               `json:"tied_by_owner_and_name"`
	TiedByName    int               `json:"tied_by_name"`
	BadLines      int               `json:"bad_lines"`
	FirstBadLines []logfile.Problem `json:"first_bad_lines,omitempty"`
}

// Passed is the files that were passed over for one reason.
type Passed struct {
	Why   string   `json:"why"`
	Count int      `json:"count"`
	First []string `json:"first"`
}

// Cause is what like findings have in common. Why and Fix are in the words of its first place.
type Cause struct {
	Rank      int     `json:"rank"`
	Level     Level   `json:"level"`
	Topic     string  `json:"topic"`
	Why       string  `json:"why"`
	Fix       string  `json:"fix"`
	Scripts   int     `json:"scripts"`
	Users     int     `json:"users"`
	Jobs      int     `json:"jobs"`
	CoreHours float64 `json:"core_hours"`
	Places    []Place `json:"first_places"`

	users map[string]bool
	jobs  float64
	// weight is the sum of its shares of all scripts, users and core-hours.
	weight float64
}

// Place is where a cause was found, in a script or a log.
type Place struct {
	Path    string `json:"path"`
	Line    int    `json:"line,omitempty"`
	Subject string `json:"subject"`
}

// User is an owner of scripts or of recorded jobs. What is blocked is refused or fails.
type User struct {
	Name             string  `json:"name"`
	Scripts          int     `json:"scripts"`
	BlockedScripts   int     `json:"blocked_scripts"`
	CoreHours        float64 `json:"core_hours"`
	BlockedCoreHours float64 `json:"blocked_core_hours"`
}

// Blocked reports whether anything is refused or fails.
func (r *Report) Blocked() bool {
	return slices.ContainsFunc(r.Causes, func(c *Cause) bool { return c.Level >= Fails })
}

// Empty reports whether there was nothing to rate.
func (r *Report) Empty() bool { return len(r.Files) == 0 && r.Logs.Jobs == 0 }

func newReport(site *Site, paths []string, all *inputs, logs *records) *Report {
	r := &Report{
		Version: formatVersion, Paths: paths, Basis: site.describe(), Kinds: map[Kind]int{},
		Levels: make([]Share, levelCount), Logs: logs.Logs, Passed: groupPassed(all.passed),
		Files: append([]*File{}, all.files...),
	}
	for l := range levelCount {
		r.Levels[l].Level = l
	}
	t := &tally{
		report: r, causes: map[causeKey]*Cause{}, users: map[string]*User{},
		scripts: map[ownedName]*namesakes{}, requests: map[*request][]*Cause{},
	}
	for _, file := range r.Files {
		t.addFile(file)
	}
	for _, b := range logs.batches {
		t.addBatch(b)
	}
	t.finish()
	return r
}

func groupPassed(files []passedFile) []Passed {
	slices.SortFunc(files, func(a, b passedFile) int { return strings.Compare(a.path, b.path) })
	groups := map[string]Passed{}
	for _, f := range files {
		g := groups[f.why]
		g.Why, g.Count = f.why, g.Count+1
		if len(g.First) < maxExamples {
			g.First = append(g.First, f.path)
		}
		groups[f.why] = g
	}
	sorted := slices.AppendSeq([]Passed{}, maps.Values(groups))
	slices.SortFunc(sorted, func(a, b Passed) int { return cmp.Or(b.Count-a.Count, strings.Compare(a.Why, b.Why)) })
	return sorted
}
