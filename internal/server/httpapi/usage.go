package httpapi

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/server/gateway"
)

func (s *service) importUsage(r *request) (any, error) {
	// Only a manager may make the server decode so many values.
	if !s.Gateway.IsManager(r.caller) {
		return nil, pbs.Refuse(pbs.Unauthorized)
	}
	use, err := decode[api.PastUse](r)
	if err != nil {
		return nil, err
	}
	if use.Runs == nil {
		return nil, pbs.Refusef(pbs.InvalidRequest, "runs is missing; an empty list removes the source")
	}
	runs := make([]gateway.PastRun, len(use.Runs))
	for i, run := range use.Runs {
		who := backends.Credentials{User: run.User, Group: run.Group, Account: run.Account}
		runs[i] = gateway.PastRun{Run: fairshare.Run{Who: who, Cores: run.Cores, Began: time.Unix(run.Start, 0)}, Ended: time.Unix(run.End, 0)}
	}
	counted, err := s.Gateway.ImportUsage(r.caller, use.Source, runs)
	if err == nil && counted > 0 {
		s.Log.Info().Stringer("by", r.caller).Str("source", use.Source).Int("jobs", counted).Msg("Past use was loaded.")
	}
	return api.UsageImported{Counted: counted}, err
}
