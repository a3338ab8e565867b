package torque

import (
	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

// route says how a kind of request is served. Its function returns the reply, or the last part of it.
type route struct {
	lane  guard.Lane
	serve func(*session, *batch.Request) (dis.Message, error)
}

func routeOf(kind batch.Kind) route {
	switch kind {
	case batch.QueueJob, batch.QueueJob2:
		return route{guard.Submitting, (*session).queueJob}
	case batch.JobScript, batch.JobScript2:
		return route{guard.Submitting, (*session).takeChunk}
	case batch.ReadyToCommit, batch.Commit, batch.Commit2:
		return route{guard.Submitting, (*session).commit}
	case batch.StatusJob:
		return route{guard.Reading, (*session).statusOfJobs}
	case batch.SelectJobs, batch.SelStat, batch.SelStatAttr:
		return route{guard.Reading, (*session).selectJobs}
	case batch.LocateJob:
		return route{guard.Reading, (*session).locate}
	case batch.StatusServer, batch.StatusQueue, batch.StatusNode:
		return route{guard.Reading, (*session).statusOfObjects}
	case batch.Manager, batch.ModifyNode:
		return route{guard.Changing, (*session).manage}
	case batch.Shutdown:
		return route{guard.Changing, (*session).shutDown}
	case batch.AuthenticateUser, batch.MungeUser:
		return route{guard.Changing, (*session).ignoreClaim}
	default:
		return route{guard.Changing, (*session).act}
	}
}

func (s *session) shutDown(q *batch.Request) (dis.Message, error) {
	return q.Success(), s.Service.Shutdown(s.caller)
}

// ignoreClaim acknowledges a word on who is calling, which changes nothing.
func (s *session) ignoreClaim(q *batch.Request) (dis.Message, error) { return q.Success(), nil }

func unsupported(what string) error { return pbs.Refusef(pbs.Unsupported, "pbsgate does not %s", what) }
