package accounting

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/logfile"
)

// EachEnded visits the jobs that ran and ended from one time to another. It keeps none of them, and passes over lines
// that it cannot read, such as one that is being written.
func (l Log) EachEnded(ctx context.Context, from, until time.Time, visit func(*Job)) error {
	var unreadable error
	report := func(p logfile.Problem) {
		if p.Line == 0 {
			unreadable = errors.New(p.String())
		}
	}
	read := func(f *logfile.File) error {
		for _, line := range f.Lines() {
			if job := endedJob(line); job != nil && !job.End.Before(from) {
				visit(job)
			}
		}
		return nil
	}
	for day := from; l.file(day) <= l.file(until); day = day.AddDate(0, 0, 1) {
		err := logfile.Walk(ctx, []string{l.file(day)}, report, read)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return unreadable
}

// endedJob returns nil for any line but the end record of a job that ran.
func endedJob(line string) *Job {
	r, err := split(line)
	if err != nil || r.kind != Ended {
		return nil
	}
	id, _ := parseID(r.id)
	job, err := parseJob(id, r.fields)
	if err != nil || job.Start.IsZero() {
		return nil
	}
	return job
}
