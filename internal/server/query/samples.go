package query

import (
	"context"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/access"
)

// Samples returns what a job's latest run has used over time, to those who may see the job.
func (r *Reader) Samples(ctx context.Context, c access.Caller, text string) (*api.Samples, error) {
	s := r.State()
	job, _, err := s.Find(text)
	switch {
	case err != nil:
		return r.pastSamples(ctx, c, text)
	case !c.SeesAll(s.Config) && !c.Owns(job):
		return nil, access.NotPermitted()
	case job.Attempt == nil || job.Attempt.Started.IsZero():
		return &api.Samples{Samples: []api.Sample{}}, nil
	}
	return &api.Samples{Started: job.Attempt.Started.Unix(), Samples: r.Series.Of(&job.Attempt.Status)}, nil
}

// pastSamples is for a job that has left qstat.
func (r *Reader) pastSamples(ctx context.Context, c access.Caller, text string) (*api.Samples, error) {
	entry, err := r.FindPast(ctx, c, text)
	if err != nil {
		return nil, err
	}
	return &api.Samples{Started: entry.Last().Finished().Started, Samples: append([]api.Sample{}, entry.Samples...)}, nil
}
