package service

import (
	"cmp"
	"context"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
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
	submission := admit.Resubmission(s.Query.State().Config, failed.Array, failed.Payload, failed.Indexes, failed.Depends)
	submission.Key = key
	return s.Submit(ctx, c, submission)
}
