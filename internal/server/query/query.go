// Package query tells what qstat, showq, checkjob and pbsnodes show. A [Reader] works from the gateway's latest
// snapshot and from what the backends have in memory, so it holds up no job. The methods about Slurm's own jobs ask
// Slurm, and say so.
package query

import (
	"sync/atomic"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/series"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Reader answers for one server. It is safe for concurrent use.
type Reader struct {
	*snapshot.Latest
	Store    *store.Store
	Past     *history.History
	Accounts *account.Directory
	Ledger   *fairshare.Ledger
	Requests *pbs.RequestCache
	Now      func() time.Time
	// Series has the running jobs' use over time.
	Series series.Book

	awaitingEnds atomic.Int64
}

func countIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
