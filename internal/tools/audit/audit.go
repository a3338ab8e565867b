// Package audit says what would become of a site's scripts and recorded jobs under pbsgate. It runs none of them and
// submits nothing: each goes through qsub's own reader and a rehearsal of the server's admission. Make a [Site] with
// [NewSite], then [Run] it over some paths for a [Report]. Equal inputs give an equal report.
package audit

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pbsgate/pbsgate/translate"
)

// Level says how well something carries over.
type Level int

// The levels, from best to worst. Fails is for what qsub accepts, and then does not work.
const (
	Exact Level = iota
	Approximated
	Ignored
	Fails
	Refused
	levelCount
)

func (l Level) String() string {
	return string([...]translate.Level{
		translate.Exact, translate.Approximated, translate.Ignored, fails, translate.Refused,
	}[l])
}

// MarshalText implements [encoding.TextMarshaler].
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

func levelOf(level translate.Level) Level {
	for l := range Refused {
		if l.String() == string(level) {
			return l
		}
	}
	return Refused
}

// Kind says what a file is.
type Kind string

// The kinds of file that are rated.
const (
	// JobScript has directives, and Template has some that are yet to be filled in.
	JobScript Kind = "job script"
	Template  Kind = "template"
	// Helper has no directives of its own, but submits jobs or uses what Torque gives them.
	Helper  Kind = "helper script"
	Program Kind = "program"
)

// Finding rates a directive, or something else in a file. Its line is zero if it concerns the whole file.
type Finding struct {
	Line    int    `json:"line,omitempty"`
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Reason  string `json:"reason,omitempty"`
	// Cause is the rank of the finding's cause in the report. An exact finding has none.
	Cause int `json:"cause,omitempty"`

	// topic is the subject without what differs from script to script.
	topic string
	// attribute is what a directive's finding is about, and variable what a body's is about, if it is one of Torque's.
	attribute, variable string
	problem             translate.Problem
	inBody              bool
}

// because returns the finding with the problem as its reason.
func (f Finding) because(p translate.Problem) Finding {
	f.Reason, f.problem = p.Error(), p
	return f
}

// File is a script or a program.
type File struct {
	Path    string `json:"path"`
	Kind    Kind   `json:"kind"`
	Owner   string `json:"owner"`
	JobName string `json:"job_name,omitempty"`
	// Dialect is that of a script which has another system's header.
	Dialect string `json:"dialect,omitempty"`
	// Verdict is the level of the worst finding.
	Verdict Level `json:"verdict"`
	// CoreHours is the file's share of the recorded jobs that were tied to it.
	CoreHours float64   `json:"core_hours,omitempty"`
	Findings  []Finding `json:"findings"`

	identity identity
}

func worst(findings []Finding) (level Level) {
	for _, f := range findings {
		level = max(level, f.Level)
	}
	return level
}

// Progress counts what has been read. It may be shown while [Run] works.
type Progress struct{ files, scripts, jobs atomic.Int64 }

func (p *Progress) String() string {
	return fmt.Sprintf("Read %s files, %s scripts and %s recorded jobs", grouped(int(p.files.Load())),
		grouped(int(p.scripts.Load())), grouped(int(p.jobs.Load())))
}

// Run audits the files, and all that are under the folders. It fails only if a path does not exist or ctx ends.
func Run(ctx context.Context, site *Site, paths []string, progress *Progress) (*Report, error) {
	// Little of what rating allocates lives on, so the collector would run all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	found := make(chan entry, 1024)
	readers := make([]*reader, 2*runtime.GOMAXPROCS(0)) // Some wait for the disk while the others work.
	var reading sync.WaitGroup
	for i := range readers {
		readers[i] = &reader{site: site, progress: progress, owners: map[uint32]string{}}
		reading.Go(func() {
			for e := range found {
				if ctx.Err() == nil {
					readers[i].read(e)
				}
			}
		})
	}
	var all inputs
	err := walk(ctx, paths, found, all.pass)
	close(found)
	reading.Wait()
	if err != nil {
		return nil, err
	}
	for _, r := range readers {
		all.files = append(all.files, r.files...)
		all.logs = append(all.logs, r.logs...)
		all.passed = append(all.passed, r.passed...)
	}
	all.dropRepeats()
	records := all.readLogs(ctx, site, progress)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return newReport(site, paths, &all, records), nil
}

// inputs is what has been read.
type inputs struct {
	files  []*File
	logs   []string
	passed []passedFile
}

type passedFile struct{ path, why string }

func (in *inputs) pass(path, why string) { in.passed = append(in.passed, passedFile{path, why}) }

// dropRepeats sorts the files, and keeps the first name of one that links or overlapping paths have led to twice.
func (in *inputs) dropRepeats() {
	slices.SortFunc(in.files, func(a, b *File) int { return strings.Compare(a.Path, b.Path) })
	seen := make(map[identity]bool, len(in.files))
	in.files = slices.DeleteFunc(in.files, func(f *File) bool {
		repeated := seen[f.identity]
		seen[f.identity] = true
		if repeated {
			in.pass(f.Path, passedRepeat)
		}
		return repeated
	})
	slices.Sort(in.logs)
	in.logs = slices.Compact(in.logs)
}
