package gateway

import (
	"fmt"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// A later release may refuse words that an earlier one admitted. A job that runs with such words goes on, and one that
// waits is held.

// readable returns a copy of a job without the words that its request can no longer be read with.
func readable(job *pbs.Job) *pbs.Job {
	kept := *job
	kept.Resources, kept.Tasks, kept.Extensions = nil, "", ""
	try := func(add func(*pbs.Job)) {
		next := kept
		add(&next)
		if _, _, err := next.Request(); err == nil {
			kept = next
		}
	}
	for _, r := range job.Resources {
		try(func(next *pbs.Job) { next.Resources = next.Resources.With(r) })
	}
	try(func(next *pbs.Job) { next.Tasks = job.Tasks })
	try(func(next *pbs.Job) { next.Extensions = job.Extensions })
	return &kept
}

// holdUnreadable holds a job that cannot be described to a backend. An array stands for its pending elements.
func (t *tx) holdUnreadable(job *pbs.Job, cause error) {
	stored := t.Row(job.ID)
	if stored == nil {
		stored = t.Row(job.ID.Array())
	}
	t.amend(stored, func(next *pbs.Job) {
		next.HoldBecause(text.OneLine(fmt.Sprintf("Held after an upgrade, since its request is no longer accepted: %v. "+
			"Change it with qalter and run qrls, or submit it anew.", cause)))
	})
}
