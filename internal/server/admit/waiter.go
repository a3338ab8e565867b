package admit

import (
	"cmp"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/shared"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// needs has the [backends.Waiter.Needs] that are in use.
var needs shared.Table[backends.Spec]

// Waiter is [Site.Spec] in brief, for a job with an open attempt. It fails where that does.
func (s *Site) Waiter(job *pbs.Job) (backends.Waiter, error) {
	terms, who := job.Attempt.Terms, job.Credentials()
	key := job.AppendRequest(make(shared.Key, 0, 256))
	key = key.Texts(who.User, who.Group, who.Account, who.Queue, who.QOS, job.Umask, job.Extra().SystemPriority)
	key = key.Numbers(int64(terms.Priority), job.Priority, int64(KillDelay(s.Config, job)))
	key = key.Flags(job.NoRerun, job.WaitsForNodes(), job.IsDirect())
	found := needs.Find(key)
	if found == nil {
		spec, _, err := s.Spec(job, terms)
		if err != nil {
			return backends.Waiter{}, err
		}
		found = needsOf(spec)
		needs.Put(key, found)
	}
	return WaiterWith(job, found), nil
}

// WaiterWith is [Site.Waiter] for a job whose needs are known.
func WaiterWith(job *pbs.Job, needs *backends.Spec) backends.Waiter {
	return backends.Waiter{Key: job.Attempt.Key, Since: waitingSince(job), Order: job.Order.Rank, Needs: needs}
}

func waitingSince(job *pbs.Job) time.Time { return time.Unix(cmp.Or(job.Order.Since, job.Created), 0) }

func needsOf(s *backends.Spec) *backends.Spec {
	brief := &backends.Spec{
		User: s.User, Group: s.Group, Account: s.Account, Queue: s.Queue, QOS: s.QOS, Request: s.Request,
		QueuePriority: s.QueuePriority, Priority: s.Priority, Precedence: s.Precedence, Boost: s.Boost,
		Rerunnable: s.Rerunnable, WaitsForNodes: s.WaitsForNodes, KillDelay: s.KillDelay,
	}
	if s.Direct != nil {
		brief.Direct = &backends.Direct{}
	}
	return brief
}
