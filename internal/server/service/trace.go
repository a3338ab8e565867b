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
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/translate"
)

const maxTraceDays = 3660

// Trace merges a job's accounting records of the last days with the server's own story of it.
func (s *Service) Trace(ctx context.Context, c *Caller, job string, days int) (*api.Trace, error) {
	if days < 1 || days > maxTraceDays {
		return nil, pbs.Refusef(pbs.InvalidRequest, "days must be from 1 to %d", maxTraceDays)
	}
	if _, _, err := s.Query.State().Find(job); err != nil {
		// Without the history, the server may still know enough.
		if entry, err := s.Query.FindPast(ctx, c.Caller, job); err == nil {
			return s.tracePast(c, entry, days)
		}
	}
	id, full, outcome, refusal := s.Query.History(c.Caller, job)
	// The log outlasts the server's own record of whose job it was, so only a manager reads it then.
	if refusal != nil && (pbs.AsError(refusal).Code != pbs.UnknownJob || !s.isManager(c)) {
		return nil, refusal
	}
	entries, err := s.Accounting.Find(id, time.Now(), days)
	if err != nil {
		return nil, err
	}
	if entries == nil && refusal != nil {
		return nil, refusal
	}
	story := make([]pbs.Happening, len(outcome.Story))
	for i, h := range outcome.Story {
		story[i] = pbs.Happening(h)
	}
	when := cmp.Or(outcome.Completed, time.Now().Unix())
	return newTrace(full, entries, story, when, outcome.Comment+"\n"+outcome.Notes), nil
}

// newTrace ends with the lines of the remarks, at one time.
func newTrace(id string, entries []accounting.Entry, story []pbs.Happening, when int64, remarks string) *api.Trace {
	trace := &api.Trace{ID: id, Records: []api.Record{}}
	for _, entry := range entries {
		text := api.Text(strings.SplitN(entry.Text, ";", 3)[2])
		trace.Records = append(trace.Records, api.Record{Time: entry.Time.Unix(), Source: "A", Text: text})
	}
	for _, h := range story {
		trace.Records = append(trace.Records, api.Record{Time: h.Time, Source: "S", Text: api.Text(h.Text)})
	}
	for line := range strings.FieldsFuncSeq(remarks, func(r rune) bool { return r == '\n' }) {
		trace.Records = append(trace.Records, api.Record{Time: when, Source: "S", Text: api.Text(line)})
	}
	return trace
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
