// Package simulate replays a site's history through the real scheduler and fair share ledger on a virtual clock.
// Read a [Trace] with [Load] and a [Site] with [NewSite], then [Run] them for a [Report]. Equal inputs give an equal
// report.
package simulate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/translate"
)

// unknown stands for a time or an amount that the trace does not give.
const unknown = -1

// The formats of a trace.
const (
	torqueFormat = "a Torque accounting log"
	swfFormat    = "the Standard Workload Format"
)

// job is a job as the trace has it. Times are in seconds, since 1970 for submit.
type job struct {
	id   string
	file string
	line int
	// who has the QOS that the job asked for.
	who    *backends.Credentials
	demand *demand
	// walltime is zero for a job that has none, and waited may be unknown.
	submit, walltime, ran, waited int64
}

// demand is what jobs ask for besides time. Jobs that ask alike share one.
type demand struct {
	resources []translate.Resource
	// held is the number of cores that such a job had.
	held int
}

// Trace is a history of jobs.
type Trace struct {
	source string
	// jobs are in the order of their arrival.
	jobs []job
	// nodes is the cluster that the trace implies, and nodesFrom says how.
	nodes     []backends.Node
	nodesFrom string
	// leftOut counts what the files hold that is no job to replay.
	leftOut  tally
	problems Listing

	people  map[backends.Credentials]*backends.Credentials
	demands map[string]*demand
}

func newTrace(source string) *Trace {
	return &Trace{source: source, people: map[backends.Credentials]*backends.Credentials{}, demands: map[string]*demand{}}
}

// formatReader adds the jobs of one format's files to a trace.
type formatReader interface {
	read(*logfile.File)
	// finish fills in what only all files together say.
	finish()
}

// Load reads files and folders, which must all be in one format. It tells the format from their content.
func Load(ctx context.Context, paths []string, progress *Progress) (*Trace, error) {
	t := newTrace("")
	readers := map[string]formatReader{
		torqueFormat: &torqueReader{trace: t, progress: progress, widths: map[string]int{}},
		swfFormat:    &swfReader{trace: t, progress: progress},
	}
	err := logfile.Walk(ctx, paths, t.problems.add, func(f *logfile.File) error {
		format := ""
		if accounting.Recognize(f.Head) {
			format = torqueFormat
		} else if recognizeSWF(f.Head) {
			format = swfFormat
		}
		switch {
		case format != "" && t.source != "" && format != t.source:
			return fmt.Errorf("%s is in %s, but the files before it are in %s; replay them apart", f.Path, format, t.source)
		case format != "":
			t.source = format
			readers[format].read(f)
		case strings.TrimSpace(f.Head) != "":
			f.Reject(0, errors.New("neither "+torqueFormat+" nor in "+swfFormat))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(t.jobs) == 0 {
		return nil, t.problems.explain("there is no finished job in " + text.Printable(strings.Join(paths, ", ")))
	}
	t.sort()
	readers[t.source].finish()
	return t, nil
}

func (t *Trace) sort() {
	// Ids begin with a number, so the shorter of two is the older.
	slices.SortStableFunc(t.jobs, func(a, b job) int {
		if a.submit != b.submit {
			return cmp.Compare(a.submit, b.submit)
		}
		numberA, indexA, _ := strings.Cut(a.id, "[")
		numberB, indexB, _ := strings.Cut(b.id, "[")
		return cmp.Or(compareNames(numberA, numberB), compareNames(indexA, indexB))
	})
}

// compareNames puts "9" before "10", and "n9" before "n10".
func compareNames(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// person returns the one copy of some credentials, which keeps no line of a file in memory.
func (t *Trace) person(who backends.Credentials) *backends.Credentials {
	kept := t.people[who]
	if kept == nil {
		kept = &backends.Credentials{
			User: strings.Clone(who.User), Group: strings.Clone(who.Group), Account: strings.Clone(who.Account),
			Queue: strings.Clone(who.Queue), QOS: strings.Clone(who.QOS),
		}
		t.people[*kept] = kept
	}
	return kept
}

// ask does for a demand what person does for credentials.
func (t *Trace) ask(held int, resources ...translate.Resource) *demand {
	key := strconv.Itoa(held)
	for _, r := range resources {
		key += " " + r.Name + "=" + r.Value
	}
	kept := t.demands[key]
	if kept == nil {
		kept = &demand{held: held}
		for _, r := range resources {
			kept.resources = append(kept.resources,
				translate.Resource{Name: strings.Clone(r.Name), Value: strings.Clone(r.Value)})
		}
		t.demands[key] = kept
	}
	return kept
}

func (j *job) problem(cause string) logfile.Problem {
	return logfile.Problem{File: j.file, Line: j.line, Cause: "job " + j.id + ": " + cause}
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }
