package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/translate"
)

// LoadHistory adds jobs from accounting logs to the history. Only a manager may make the server read so many values.
func (s *Service) LoadHistory(
	ctx context.Context, c *Caller, read func() (*api.LogRecords, error),
) (*api.LogLoaded, error) {
	if !s.isManager(c) {
		return nil, pbs.Refuse(pbs.Unauthorized)
	}
	records, err := read()
	if err != nil {
		return nil, err
	}
	if len(records.Lines) > api.MaxLogRecords || len(records.Backend) > pbs.MaxNameBytes {
		const form = "send at most %d lines at a time, and a backend's name of at most %d bytes"
		return nil, pbs.Refusef(pbs.InvalidRequest, form, api.MaxLogRecords, pbs.MaxNameBytes)
	}
	jobs := make([]*accounting.Job, len(records.Lines))
	for i, line := range records.Lines {
		jobs[i], err = accounting.ParseEnded(string(line))
		if err == nil {
			err = jobs[i].CheckPlausible(time.Now())
		}
		if err != nil {
			return nil, pbs.Refusef(pbs.InvalidRequest, "line %d: %v", i+1, err)
		}
	}
	return s.Query.Past.Load(ctx, jobs, cmp.Or(records.Backend, api.FormerBackend))
}

// ResubmitFailed submits the failed elements of an array as a new one. Only its owner may, whose job that will be.
func (s *Service) ResubmitFailed(ctx context.Context, c *Caller, id, key string) (*api.Submitted, error) {
	failed, err := s.Query.FailedPart(ctx, c.Caller, id)
	if err != nil {
		return nil, err
	}
	submission := admit.Resubmission(s.Query.State().Config, failed.Array, failed.Payload, failed.Indexes)
	submission.Key = key
	return s.Submit(ctx, c, submission)
}

// tracePast is [Service.Trace] for a job that has left qstat. It reads the logs of the days on which the job came,
// started and ended, however long ago that was.
func (s *Service) tracePast(c *Caller, entry *history.Entry, days int) (*api.Trace, error) {
	job := entry.Job
	if !c.Owns(job) && c.Role(s.Query.State().Config) < config.Operator {
		return nil, access.NotPermitted()
	}
	times := []int64{job.Created, job.Completed}
	for _, run := range entry.Runs {
		times = append(times, run.Finished().Started, run.Finished().Ended)
	}
	for back := range days {
		times = append(times, time.Now().AddDate(0, 0, -back).Unix())
	}
	// Outside the job's own time, the same number may be another job's.
	from, until := job.Created, job.Completed+clockSlack
	entries, err := s.Accounting.FindOn(job.ID, slices.DeleteFunc(times, func(t int64) bool { return t < from }))
	if err != nil {
		return nil, err
	}
	isOutside := func(e accounting.Entry) bool { return e.Time.Unix() < from || e.Time.Unix() > until }
	entries = slices.DeleteFunc(entries, isOutside)
	notes := ""
	if job.Attempt != nil {
		notes = job.Attempt.Notes
	}
	trace := newTrace(job.FullID(), entries, job.Story, job.Completed, job.Comment+"\n"+notes)
	if len(entries) == 0 {
		trace.Records = append(trace.Records, recordsOfRuns(entry)...)
	}
	return trace, nil
}

// clockSlack is the seconds by which a record's stamp may follow the end that it tells of.
const clockSlack = 60

// recordsOfRuns stands in for accounting records that are gone, or were another server's.
func recordsOfRuns(entry *history.Entry) []api.Record {
	job := entry.Job
	var records []api.Record
	tell := func(when int64, format string, args ...any) {
		records = append(records, api.Record{Time: when, Source: "A", Text: api.Text(fmt.Sprintf(format, args...))})
	}
	tell(job.Created, "Queued as %s by %s, in queue %s", job.DisplayName(), job.Owner, job.Queue)
	for _, run := range entry.Runs {
		f := run.Finished()
		if f.Started != 0 {
			tell(f.Started, "Started on %s", cmp.Or(strings.Join(f.Hosts, ","), "a host that was not recorded"))
			tell(f.Ended, "Exit_status=%d resources_used.walltime=%s", *f.ExitStatus,
				translate.FormatTime(time.Duration(f.Walltime)*time.Second))
		}
		tell(f.Ended, "Ended: %s", f.Reason)
	}
	return records
}
