package accounting

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// History reads the logs of Torque 2 to 6 and of pbsgate, file by file. The zero value has read nothing.
type History struct {
	totals Totals
	fates  map[pbs.ID]fate
	ends   map[run]struct{}
}

func newHistory() *History { return &History{fates: map[pbs.ID]fate{}, ends: map[run]struct{}{}} }

// Totals is what the logs hold besides their finished jobs.
type Totals struct {
	// HighestNumber is the highest job number in a record of any kind.
	HighestNumber int64
	// Withdrawn counts the jobs that were deleted or aborted before they ran, and Unfinished those that started
	// and have no end record.
	Withdrawn, Unfinished int
	// Reruns counts the runs that were broken off to be tried again.
	Reruns int
	// Repeats counts the end records that had been read before, as from a file and its gzipped copy.
	Repeats int
}

// fate is how far a job is known to have come.
type fate uint8

const (
	withdrawn fate = iota + 1
	started
	finished
)

// run tells jobs apart even where a server has used a number twice.
type run struct {
	id             pbs.ID
	created, start int64
}

// Recognize reports whether the start of a file has a line of an accounting log.
func Recognize(head string) bool {
	for _, line := range strings.FieldsFunc(head, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if _, err := split(strings.TrimSpace(line)); err == nil {
			return true
		}
	}
	return false
}

// Jobs yields the jobs that ran and ended, in the order of their end records. It rejects bad lines to the file.
func (h *History) Jobs(f *logfile.File) iter.Seq[*Job] {
	if h.fates == nil {
		*h = *newHistory()
	}
	return func(yield func(*Job) bool) {
		for number, line := range f.Lines() {
			job, err := h.take(line)
			if err != nil {
				f.Reject(number, err)
			} else if job != nil {
				job.File, job.Line = f.Path, number
				if !yield(job) {
					return
				}
			}
		}
	}
}

// Totals covers all files read so far.
func (h *History) Totals() Totals {
	totals := h.totals
	for _, f := range h.fates {
		switch f {
		case withdrawn:
			totals.Withdrawn++
		case started:
			totals.Unfinished++
		case finished:
		}
	}
	return totals
}

func (h *History) take(line string) (*Job, error) {
	r, err := split(line)
	if err != nil {
		return nil, err
	}
	id, ok := parseID(r.id)
	if !ok {
		return nil, fmt.Errorf("%.40q is not a job id", r.id)
	}
	h.totals.HighestNumber = max(h.totals.HighestNumber, id.Seq)
	if id.Index == pbs.WholeArray {
		return nil, nil
	}
	switch r.kind {
	case Deleted, Aborted:
		h.reach(id, withdrawn)
	case Started:
		h.reach(id, started)
	case Rerun:
		h.totals.Reruns++
	case Ended:
		job, err := h.end(id, r.fields)
		if job != nil {
			job.Record = line
		}
		return job, err
	default:
	}
	return nil, nil
}

func (h *History) reach(id pbs.ID, f fate) { h.fates[id] = max(h.fates[id], f) }

func (h *History) end(id pbs.ID, fields string) (*Job, error) {
	job, err := parseJob(id, fields)
	if err != nil {
		return nil, err
	}
	if job.Start.IsZero() {
		h.reach(id, withdrawn)
		return nil, nil
	}
	key := run{id, job.Created.Unix(), job.Start.Unix()}
	if _, repeated := h.ends[key]; repeated {
		h.totals.Repeats++
		return nil, nil
	}
	h.ends[key] = struct{}{}
	h.reach(id, finished)
	return job, nil
}

type record struct {
	kind       Kind
	id, fields string
}

var errNoRecord = errors.New("not a record of the form MM/DD/YYYY HH:MM:SS;TYPE;ID;FIELDS")

// split checks only the shape of the stamp, which has no time zone: a job's times come from its fields.
func split(line string) (record, error) {
	stamp, rest, _ := strings.Cut(line, ";")
	kind, rest, _ := strings.Cut(rest, ";")
	id, fields, complete := strings.Cut(rest, ";")
	if !complete || len(kind) != 1 || strings.Count(stamp, "/") != 2 || strings.Count(stamp, ":") != 2 {
		return record{}, errNoRecord
	}
	return record{Kind(strings.ToUpper(kind)), id, fields}, nil
}

// parseID also takes "7-3", as early releases of Torque 2 name an array's element.
func parseID(text string) (pbs.ID, bool) {
	text, _, _ = strings.Cut(text, ".")
	if number, index, dashed := strings.Cut(text, "-"); dashed {
		text = number + "[" + index + "]"
	}
	id, _, ok := pbs.ParseID(text)
	return id, ok
}
