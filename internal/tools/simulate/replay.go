package simulate

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/internal/policy/sched"
)

// never is the time of what does not happen.
const never = math.MaxInt64

const (
	// longestLull is the seconds after which standing reservations have offered every gap that they ever will.
	longestLull = 16 * 24 * 60 * 60
	// mostVainRuns is how often a job is requeued while no job arrives or finishes, before it is given up.
	mostVainRuns = 100
)

// outcome is what became of a task.
type outcome struct {
	// stint is its last. It is from never if the task did not get to its end.
	stint
	// earlier are those that a preemption has cut short.
	earlier []stint
}

// stint is a time in which a task ran without a break.
type stint struct {
	from, to int64
	cores    int
	// cut is how a preemption ended it, or empty. isLost is set if its work was thrown away.
	cut    backends.PreemptionMode
	isLost bool
}

func (o *outcome) stints() []stint {
	if o.from == never {
		return o.earlier
	}
	return append(slices.Clip(o.earlier), o.stint)
}

// kept returns the seconds of work that the earlier stints have done.
func (o *outcome) kept() (done int64) {
	for _, s := range o.earlier {
		if !s.isLost {
			done += s.to - s.from
		}
	}
	return done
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
	// ledger is nil without fair share. charges has the cores that each task's present run is charged as.
	ledger   *fairshare.Ledger
	charges  []float64
	sizes    map[string]fairshare.Part
	progress *Progress

	outcomes []outcome
	endings  *btree.BTreeG[ending]
	arrived  int
	// advanced is when a job last arrived or finished.
	advanced int64
}

// replay returns an outcome for each task. It changes nothing in the workload, so several may run at once.
func (w *workload) replay(
	ctx context.Context, policy backends.Policy, share fairshare.Policy, progress *Progress,
) ([]outcome, error) {
	limits := quota.NewLedger()
	limits.SetRules(w.config.Limits())
	r := &replay{
		workload: w, scheduler: sched.New(limits.Open(func() {})), progress: progress,
		outcomes: make([]outcome, len(w.tasks)),
	}
	r.endings = btree.NewG(16, func(a, b ending) bool { return a.at < b.at || (a.at == b.at && a.task < b.task) })
	if share.Enabled {
		r.ledger, r.charges, r.sizes = fairshare.NewLedger(share), make([]float64, len(w.tasks)), map[string]fairshare.Part{}
		for _, n := range w.cluster.nodes {
			r.sizes[n.Name] = fairshare.Part{Cores: n.Cores, GPUs: n.GPUs, Memory: n.Memory}
		}
		policy.FairShare = r.ledger.Points
	}
	r.scheduler.SetPolicy(policy)
	r.scheduler.SetNodes(w.cluster.nodes)
	for now := r.nextChange(); now != never && ctx.Err() == nil; {
		r.finish(now)
		r.arrive(now)
		again := r.pass(now)
		if next := r.nextChange(); next != never {
			now = min(next, again)
		} else {
			now = max(again, r.nextHope(now))
		}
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

// nextHope returns when a pass may next be of use on an idle cluster with no job to come. After a lull, that is only
// near the time at which a reservation as a whole starts or ends.
func (r *replay) nextHope(now int64) int64 {
	changes := []int64{r.advanced}
	for _, reservation := range r.policy.Reservations {
		changes = append(changes, reservation.Start.Unix(), reservation.End.Unix())
	}
	hope := int64(never)
	for _, at := range changes {
		if now <= at+longestLull {
			hope = min(hope, max(at-longestLull, now))
		}
	}
	return hope
}

func keyOf(index int) backends.Key { return backends.Key{Job: int64(index)} }

func (r *replay) finish(now int64) {
	for first, running := r.endings.Min(); running && first.at <= now; first, running = r.endings.Min() {
		r.stop(first.task, now)
		r.scheduler.Remove(keyOf(first.task))
		o := &r.outcomes[first.task]
		o.isLost = o.cut != ""
		if o.isLost {
			for i := range o.earlier {
				o.earlier[i].isLost = true
			}
		}
		if o.cut != backends.ByRequeue || !r.requeue(first.task) {
			r.advanced = now
		}
	}
}

// requeue returns false if it gives the task up.
func (r *replay) requeue(index int) bool {
	o := &r.outcomes[index]
	o.earlier, o.stint = append(o.earlier, o.stint), stint{from: never}
	if n := len(o.earlier); n >= mostVainRuns && o.earlier[n-mostVainRuns].from > r.advanced {
		return false
	}
	r.scheduler.Add(keyOf(index), r.spec(index))
	return true
}

func (r *replay) arrive(now int64) {
	for ; r.arrived < len(r.tasks) && r.tasks[r.arrived].submit <= now; r.arrived++ {
		r.outcomes[r.arrived].from, r.advanced = never, now
		r.scheduler.Add(keyOf(r.arrived), r.spec(r.arrived))
	}
}

// pass does what the scheduler says, and returns when it wants the next pass.
func (r *replay) pass(now int64) int64 {
	plan := r.scheduler.Pass(time.Unix(now, 0))
	for _, start := range plan.Starts {
		r.start(int(start.Key.Job), start.Shares, now)
	}
	for _, victim := range plan.Preempted {
		r.preempt(int(victim.Key.Job), victim.Preemption, now)
	}
	for _, key := range plan.Resumed {
		o := &r.outcomes[key.Job]
		r.scheduler.Resume(key, time.Unix(now-o.kept(), 0))
		r.run(int(key.Job), o.earlier[len(o.earlier)-1].cores, now)
	}
	switch {
	case len(plan.Preempted)+len(plan.Resumed) > 0:
		return now
	case plan.Again.IsZero():
		return never
	}
	return max(plan.Again.Add(time.Second-1).Unix(), now+1)
}

func (r *replay) start(index int, shares []placement.Share, now int64) {
	if r.outcomes[index].earlier == nil {
		r.progress.started.Add(1)
	}
	if r.ledger != nil {
		parts := make(map[string]fairshare.Part, len(shares))
		for _, s := range shares {
			parts[r.cluster.nodes[s.Host].Name] = fairshare.Part{Cores: s.Cores, GPUs: s.GPUs, Memory: s.Memory}
		}
		sizeOf := func(host string) fairshare.Part { return r.sizes[host] }
		r.charges[index] = r.config.Tariff().Cores(parts, r.tasks[index].request.Exclusive, sizeOf)
	}
	r.run(index, coresOf(shares), now)
}

// run begins a stint, for the work that is left.
func (r *replay) run(index, cores int, now int64) {
	o, t := &r.outcomes[index], &r.tasks[index]
	o.stint = stint{from: now, to: now + t.runs - o.kept(), cores: cores}
	r.endings.ReplaceOrInsert(ending{o.to, index})
	if r.ledger != nil {
		r.ledger.Begin(*t.granted, r.charges[index], time.Unix(now, 0))
	}
}

// stop ends a stint.
func (r *replay) stop(index int, now int64) {
	o := &r.outcomes[index]
	r.endings.Delete(ending{o.to, index})
	o.to = now
	if r.ledger != nil {
		r.ledger.End(*r.tasks[index].granted, r.charges[index], time.Unix(o.from, 0), time.Unix(now, 0))
	}
}

// preempt takes a victim that must end to use all of its grace. One whose work is done by then loses nothing.
func (r *replay) preempt(index int, terms backends.Preemption, now int64) {
	o := &r.outcomes[index]
	switch killed := now + int64(terms.Grace/time.Second); {
	case terms.Mode == backends.BySuspension:
		r.stop(index, now)
		o.cut = terms.Mode
		o.earlier, o.stint = append(o.earlier, o.stint), stint{from: never}
		r.scheduler.Suspend(keyOf(index), seconds(o.kept()))
	case killed < o.to:
		r.endings.Delete(ending{o.to, index})
		o.to, o.cut = killed, terms.Mode
		r.endings.ReplaceOrInsert(ending{o.to, index})
	}
}
