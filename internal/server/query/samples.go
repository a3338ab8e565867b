package query

import (
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/access"
)

// Samples returns what a job's latest run has used over time, to those who may see the job.
func (r *Reader) Samples(c access.Caller, text string) (*api.Samples, error) {
	s := r.State()
	job, _, err := s.Find(text)
	switch {
	case err != nil:
		return nil, err
	case !c.SeesAll(s.Config) && !c.Owns(job):
		return nil, access.NotPermitted()
	case job.Attempt == nil || job.Attempt.Started.IsZero():
		return &api.Samples{Samples: []api.Sample{}}, nil
	}
	return &api.Samples{Started: job.Attempt.Started.Unix(), Samples: r.Series.Of(&job.Attempt.Status)}, nil
}
