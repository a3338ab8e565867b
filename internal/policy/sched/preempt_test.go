package sched

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

func newRivalry(t *testing.T, mode backends.PreemptionMode) *story {
	return newStory(t, func(p *backends.Policy, _ []backends.Node) { p.Treatments = rivals(mode) })
}

// preempts expects a pass to start nothing, and to name the victims and the jobs that resume, as in "[1 2] []".
func (s *story) preempts(want string) {
	s.t.Helper()
	s.starts("")
	victims, resumed := []int64{}, []int64{}
	for _, victim := range s.plan.Preempted {
		victims = append(victims, victim.Key.Job)
	}
	for _, key := range s.plan.Resumed {
		resumed = append(resumed, key.Job)
	}
	if got := fmt.Sprint(victims, resumed); got != want {
		s.t.Fatalf("got %s, want %s", got, want)
	}
}

func TestTheJobThatLosesLeastIsRequeuedAndCannotTakeItsPlaceBack(t *testing.T) {
	s := newRivalry(t, backends.ByRequeue)
	s.submit("nodes=1:ppn=4", inQOS("low"))
	s.starts("1@n1")
	s.submit("nodes=1:ppn=4", inQOS("low"))
	s.starts("2@n2")
	s.submit("nodes=1:ppn=2", inQOS("high"))
	s.submit("nodes=1:ppn=2", inQOS("high"))
	s.preempts("[2] []")
	s.end(2)
	s.submit("nodes=1:ppn=4", inQOS("low"), func(spec *backends.Spec) { spec.Since = dawn })
	s.starts("3@n2 4@n2")
}

func TestAJobThatIsNotRerunnableIsNeverRequeued(t *testing.T) {
	s := newRivalry(t, backends.ByRequeue)
	s.submit("nodes=1:ppn=4", inQOS("low"), func(spec *backends.Spec) { spec.Rerunnable = false })
	s.submit("nodes=1:ppn=4", inQOS("low"))
	s.starts("1@n1 2@n2")
	s.SetRerunnable(keyOf(2), false)
	s.submit("nodes=1", inQOS("high"))
	s.preempts("[] []")
	s.SetRerunnable(keyOf(1), true)
	s.preempts("[1] []")
}

func TestASuspendedJobKeepsItsMemoryAndResumesFirst(t *testing.T) {
	s := newRivalry(t, backends.BySuspension)
	s.submit("procs=8,mem=24gb", inQOS("low"))
	s.starts("1@n1+n2")
	s.submit("nodes=1,mem=8gb", inQOS("high"))
	s.preempts("[] []")
	s.submit("nodes=1,mem=4gb", inQOS("high"))
	s.submit("nodes=1")
	s.preempts("[1] []")
	s.Suspend(keyOf(1), time.Second)
	s.starts("3@n1")
	s.end(3)
	s.preempts("[] [1]")
}

func TestAVictimThatNeverStopsIsGivenUpOn(t *testing.T) {
	s := newRivalry(t, backends.ByCancelling)
	s.submit("nodes=1:ppn=4", inQOS("low"))
	s.submit("nodes=1:ppn=4", inQOS("low"))
	s.starts("1@n1 2@n2")
	s.submit("nodes=1", inQOS("high"))
	s.preempts("[2] []")
	s.now = s.plan.Again
	s.preempts("[1] []")
}

// fitsWithout reports, by the world's own books, whether a job would fit if some running ones had made room.
func (w *world) fitsWithout(spec *backends.Spec, gone []backends.Key, mode backends.PreemptionMode) bool {
	var hosts []placement.Host
	for _, n := range w.nodes {
		size := placement.Amount{Cores: n.Cores, GPUs: n.GPUs, Memory: n.Memory}
		hosts = append(hosts, placement.Host{Name: n.Name, Features: n.Features, Free: size})
	}
	for _, r := range w.running {
		for _, share := range r.Shares {
			switch isGone := slices.Contains(gone, r.Key); {
			case isGone && mode != backends.BySuspension:
				continue
			case isGone:
				share.Cores = 0
			}
			hosts[share.Host].Free = hosts[share.Host].Free.Plus(-1, share.Amount)
		}
	}
	return placement.Fit(&spec.Request, hosts) != nil
}

func (w *world) randomMode() backends.PreemptionMode {
	return []backends.PreemptionMode{backends.ByRequeue, backends.BySuspension, backends.ByCancelling}[w.random.IntN(3)]
}

func TestPreemptionFreesEnoughAndNoMore(t *testing.T) {
	preempted := 0
	plain := func(s *backends.Spec) { s.User, s.Request.Exclusive, s.Request.Site = "u0", false, nil }
	forEachSeed(t, func(w *world) {
		mode := w.randomMode()
		w.policy.Treatments, w.policy.Reservations, w.policy.Depth = rivals(mode), nil, 4
		w.SetPolicy(w.policy)
		for range 30 {
			w.submit(plain, inQOS([]string{"low", "low", "low", ""}[w.random.IntN(4)]))
			w.pass()
		}
		for key := range w.waiting {
			w.Remove(key)
		}
		w.submit(plain, inQOS("high"))
		spec := w.specs[keyOf(30)]
		var all, victims []backends.Key
		for _, r := range w.running {
			if w.specs[r.Key].QOS == "low" {
				all = append(all, r.Key)
			}
		}
		if len(w.pass()) > 0 {
			return
		}
		for _, victim := range w.plan.Preempted {
			victims = append(victims, victim.Key)
		}
		preempted += len(victims)
		if w.fitsWithout(spec, victims, mode) != w.fitsWithout(spec, all, mode) {
			w.t.Fatalf("%v of %v are too few for %+v", victims, all, spec.Request)
		}
		for i, victim := range victims {
			if !slices.Contains(all, victim) || w.fitsWithout(spec, slices.Delete(slices.Clone(victims), i, i+1), mode) {
				w.t.Fatalf("job %d of %v is preempted in vain for %+v", victim.Job, victims, spec.Request)
			}
		}
	})
	if preempted < seeds/2 {
		t.Errorf("only %d jobs were preempted, which proves little", preempted)
	}
}

// carryOut stops the victims, each within its grace, and submits anew those that are requeued.
func (w *world) carryOut(plan Plan) (suspended int) {
	runOf := func(key backends.Key) *run {
		return &w.running[slices.IndexFunc(w.running, func(r run) bool { return r.Key == key })]
	}
	for _, key := range plan.Resumed {
		r := runOf(key)
		r.lends, r.ends = false, w.now.Add(w.minutes(30))
		w.Resume(key, w.now)
	}
	for _, victim := range plan.Preempted {
		r, spec := runOf(victim.Key), w.specs[victim.Key]
		if spec.QOS != "low" || (victim.Mode == backends.ByRequeue && !spec.Rerunnable) {
			w.t.Fatalf("%+v is preempted by %s", spec, victim.Mode)
		}
		r.ends = w.now.Add(time.Duration(w.random.Int64N(int64(victim.Grace))))
		switch victim.Mode {
		case backends.BySuspension:
			r.lends, r.ends = true, dawn.AddDate(200, 0, 0)
			w.Suspend(victim.Key, 0)
			suspended++
		case backends.ByRequeue:
			w.submit(func(again *backends.Spec) { *again = *spec })
		case backends.ByCancelling:
		}
	}
	return suspended
}

// Every pass checks the load.
func TestUnderPreemptionNothingIsOversubscribedAndEveryFeasibleJobEnds(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.late, w.policy.Treatments = true, rivals(w.randomMode())
		w.SetPolicy(w.policy)
		again := false
		w.yield = func(plan Plan) { again = w.carryOut(plan) > 0 }
		w.play(func() {
			for again = true; again; {
				w.pass()
			}
		}, func(s *backends.Spec) {
			s.QOS, s.Rerunnable = []string{"low", "low", "high", ""}[w.random.IntN(4)], w.random.IntN(4) > 0
		})
		for key := range w.waiting {
			if w.isFeasible(w.specs[key]) {
				w.t.Errorf("job %d never started: %s", key.Job, w.Outlook(key, w.now).Reason)
			}
		}
		if len(w.running) > 0 {
			w.t.Errorf("%+v never ran again", w.running)
		}
	})
}
