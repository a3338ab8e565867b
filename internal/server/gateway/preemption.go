package gateway

import (
	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/outbox"
)

var fates = map[backends.PreemptionMode]string{
	backends.ByRequeue:    "; it is queued again",
	backends.BySuspension: "; it is suspended until its cores are free again",
	backends.ByCancelling: "; it is cancelled",
}

// notePreemption tells the owner of a job that has just been told to make room.
func (t *tx) notePreemption(before *pbs.Attempt, job *pbs.Job) {
	order := job.Attempt.Preemption
	if order.Mode == "" || before.Preemption.Mode != "" {
		return
	}
	words := order.Reason + fates[order.Mode]
	t.narrate(job, words)
	t.mail(outbox.Preempted, job, words)
	if order.Mode == backends.ByRequeue {
		job.Preempted = order.Reason
	}
}

// conveyRerunnable keeps a planner from picking, for a requeue, a running job that may no longer run again.
func (t *tx) conveyRerunnable(old, job *pbs.Job) {
	if old == nil || old.NoRerun == job.NoRerun || !job.IsOpen() {
		return
	}
	key, rerunnable := job.Attempt.Key, !job.NoRerun
	t.tell(job.Attempt.Backend, func(b backends.Backend) {
		if planner, plans := b.(backends.Planner); plans {
			planner.SetRerunnable(key, rerunnable)
		}
	})
}
