package simulate

import (
	"context"
	"math"
	"time"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/policy/sched"
)

// never is the time of what does not happen.
const never = math.MaxInt64

// outcome is when a task started and what it held.
type outcome struct {
	start int64
	cores int
}

type ending struct {
	at   int64
	task int
}

// replay is one run of a workload. As in the server, the scheduler gets a pass after each change and when it asks for
// one.
type replay struct {
	*workload
	scheduler *sched.Scheduler
	// ledger is nil without fair share.
	ledger   *fairshare.Ledger
	progress *Progress

	outcomes []outcome
	endings  *btree.BTreeG[ending]
	arrived  int
}

// replay returns an outcome for each task. It changes nothing in the workload, so several may run at once.
func (w *workload) replay(
	ctx context.Context, policy backends.Policy, share fairshare.Policy, progress *Progress,
) ([]outcome, error) {
	limits := quota.NewLedger()
	limits.SetRules(w.config.Limits())
	r := &replay{
		workload: w, scheduler: sched.New(limits.Open(func() {})), progress: progress, outcomes: make([]outcome, len(w.tasks)),
	}
	r.endings = btree.NewG(16, func(a, b ending) bool { return a.at < b.at || (a.at == b.at && a.task < b.task) })
	if share.Enabled {
		r.ledger = fairshare.NewLedger(share)
		policy.FairShare = r.ledger.Points
	}
	r.scheduler.SetPolicy(policy)
	r.scheduler.SetNodes(w.cluster.nodes)
	lastBoundary := int64(math.MinInt64)
	for _, reservation := range policy.Reservations {
		lastBoundary = max(lastBoundary, reservation.Start.Unix(), reservation.End.Unix())
	}
	for now := r.nextChange(); now != never && ctx.Err() == nil; {
		r.finish(now)
		r.arrive(now)
		again, next := r.pass(now), r.nextChange()
		// On an idle cluster with no job to come, only a reservation's start or end can still help a waiting job.
		if next != never || now <= lastBoundary {
			next = min(next, again)
		}
		now = next
	}
	return r.outcomes, ctx.Err()
}

func (r *replay) nextChange() int64 {
	next := int64(never)
	if r.arrived < len(r.tasks) {
		next = r.tasks[r.arrived].submit
	}
	if first, running := r.endings.Min(); running {
		next = min(next, first.at)
	}
	return next
}

func (r *replay) finish(now int64) {
	for first, running := r.endings.Min(); running && first.at <= now; first, running = r.endings.Min() {
		r.endings.DeleteMin()
		r.scheduler.Remove(backends.Key{Job: int64(first.task)})
		if o := r.outcomes[first.task]; r.ledger != nil {
			r.ledger.End(*r.tasks[first.task].who, float64(o.cores), time.Unix(o.start, 0), time.Unix(now, 0))
		}
	}
}

func (r *replay) arrive(now int64) {
	for ; r.arrived < len(r.tasks) && r.tasks[r.arrived].submit <= now; r.arrived++ {
		r.outcomes[r.arrived].start = never
		r.scheduler.Add(backends.Key{Job: int64(r.arrived)}, r.spec(r.arrived))
	}
}

// pass starts what the scheduler says, and returns when it wants the next pass.
func (r *replay) pass(now int64) int64 {
	at := time.Unix(now, 0)
	plan := r.scheduler.Pass(at)
	for _, start := range plan.Starts {
		index, cores := int(start.Key.Job), coresOf(start.Shares)
		r.outcomes[index] = outcome{now, cores}
		r.endings.ReplaceOrInsert(ending{now + r.tasks[index].runs, index})
		if r.ledger != nil {
			r.ledger.Begin(*r.tasks[index].who, float64(cores), at)
		}
		r.progress.started.Add(1)
	}
	if plan.Again.IsZero() {
		return never
	}
	return max(plan.Again.Add(time.Second-1).Unix(), now+1)
}
