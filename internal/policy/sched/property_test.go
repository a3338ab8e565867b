package sched

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

const seeds = 300

// world runs random jobs on random nodes, and keeps books of its own.
type world struct {
	*Scheduler
	t      *testing.T
	random *rand.Rand
	ledger *quota.Ledger
	// plan is the last, and yield carries out its preemptions.
	plan   Plan
	yield  func(Plan)
	now    time.Time
	nodes  []backends.Node
	policy backends.Policy
	// late lets jobs outlast their walltime, and nodes come and go.
	late    bool
	specs   map[backends.Key]*backends.Spec
	waiting map[backends.Key]bool
	running []run
}

type run struct {
	Start
	began, ends time.Time
	// lends is set while it is suspended.
	lends bool
}

func newWorld(t *testing.T, seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 1))
	w := &world{
		t: t, random: r, now: dawn, policy: usualPolicy(), specs: map[backends.Key]*backends.Spec{},
		waiting: map[backends.Key]bool{},
	}
	w.Scheduler, w.ledger = newLimited()
	w.ledger.SetRules(rulesOf(limitOf("u1", quota.Hard, quota.Jobs, 2)))
	for i := range 2 + r.IntN(6) {
		w.nodes = append(w.nodes, backends.Node{
			Name: fmt.Sprint("n", i), Cores: 1 + r.IntN(8), GPUs: r.IntN(3), Memory: int64(4+r.IntN(12)) << 30,
			Features: []string{"old", "new"}[:r.IntN(3)], Generic: map[string]int64{"fpga": r.Int64N(3)},
		})
	}
	w.policy.Depth, w.policy.Floating = r.IntN(5), map[string]int64{"solver": 3}
	w.policy.Allocation = []backends.Allocation{backends.FirstFit, backends.Pack, backends.Spread}[r.IntN(3)]
	for i := range r.IntN(3) {
		start := dawn.Add(w.minutes(300))
		w.policy.Reservations = append(w.policy.Reservations, backends.Reservation{
			Name: fmt.Sprint("r", i), Start: start, End: start.Add(w.minutes(100)),
			Hosts: []string{"n0", "n1"}[:r.IntN(3)], Users: []string{"u0"}[:r.IntN(2)],
		})
	}
	w.SetNodes(w.nodes)
	w.SetPolicy(w.policy)
	return w
}

func (w *world) minutes(most int) time.Duration {
	return time.Duration(1+w.random.IntN(most)) * time.Minute
}

func (w *world) submit(changes ...func(*backends.Spec)) {
	r := w.random
	list := []string{[]string{
		"nodes=1", fmt.Sprintf("nodes=%d:ppn=%d", 1+r.IntN(3), 1+r.IntN(4)), fmt.Sprint("procs=", 1+r.IntN(20)),
		"nodes=1:new:gpus=1+1:ppn=2", "nodes=n1:ppn=2+1", "nodes=1:gpus=2", "select=2:ncpus=2,place=pack",
	}[r.IntN(7)], fmt.Sprint("walltime=", int(w.minutes(60).Seconds()))}
	memory := fmt.Sprintf("mem=%dgb", 1+r.IntN(10))
	for _, extra := range []string{memory, "naccesspolicy=singlejob", "gres=fpga", "software=solver+2", "walltime=0"} {
		if r.IntN(7) == 0 {
			list = append(list, extra)
		}
	}
	key := keyOf(len(w.specs))
	spec := specOf(w.t, len(w.specs), w.now, strings.Join(list, ","))
	spec.User = fmt.Sprint("u", r.IntN(3))
	for _, change := range changes {
		change(spec)
	}
	w.specs[key], w.waiting[key] = spec, true
	w.Add(key, spec)
}

func (w *world) pass() []Start {
	plan := w.Pass(w.now)
	for _, start := range plan.Starts {
		if !w.waiting[start.Key] {
			w.t.Fatalf("job %d was started twice", start.Key.Job)
		}
		delete(w.waiting, start.Key)
		length := w.minutes(60)
		if limit := w.specs[start.Key].Request.Walltime; limit > 0 && !w.late {
			length = min(length, limit)
		}
		w.running = append(w.running, run{start, w.now, w.now.Add(length), false})
		w.checkPlacement(start)
	}
	w.plan = plan
	if w.yield != nil {
		w.yield(plan)
	}
	w.checkLoad()
	return plan.Starts
}

// advance moves on to the next event, but no further than limit. It reports whether there was one.
func (w *world) advance(limit time.Time) bool {
	next := limit
	for _, r := range w.running {
		if r.ends.Before(next) {
			next = r.ends
		}
	}
	if again := w.plan.Again; !again.IsZero() && again.Before(next) {
		next = again
	}
	w.now = next
	w.running = slices.DeleteFunc(w.running, func(r run) bool {
		if !r.ends.After(next) {
			w.Remove(r.Key)
		}
		return !r.ends.After(next)
	})
	return next.Before(limit)
}

// play submits jobs and runs until nothing more happens, calling pass after each event.
func (w *world) play(pass func(), changes ...func(*backends.Spec)) {
	for range 40 {
		for arrival := w.now.Add(w.minutes(8)); w.advance(arrival); {
			pass()
		}
		w.submit(changes...)
		if n := &w.nodes[w.random.IntN(len(w.nodes))]; w.late && w.random.IntN(4) == 0 {
			n.Down = !n.Down
			w.UpdateNode(*n)
		}
		pass()
	}
	for i := range w.nodes {
		w.nodes[i].Down = false
	}
	w.SetNodes(w.nodes)
	pass()
	for w.advance(dawn.AddDate(100, 0, 0)) {
		pass()
	}
}

func (w *world) checkPlacement(start Start) {
	spec, cores := w.specs[start.Key], 0
	end := w.now.Add(lengthOf(spec.Request.Walltime).duration())
	for _, share := range start.Shares {
		n := w.nodes[share.Host]
		cores += share.Cores
		if n.Down {
			w.t.Fatalf("job %d was started on %s, which is down", start.Key.Job, n.Name)
		}
		for _, r := range w.policy.Reservations {
			if (len(r.Hosts) == 0 || slices.Contains(r.Hosts, n.Name)) && !slices.Contains(r.Users, spec.User) &&
				w.now.Before(r.End) && end.After(r.Start) {
				w.t.Fatalf("job %d runs into reservation %s", start.Key.Job, r.Name)
			}
		}
	}
	if cores != spec.Request.Processors() {
		w.t.Fatalf("job %d got %d cores, want %d", start.Key.Job, cores, spec.Request.Processors())
	}
}

func (w *world) checkLoad() {
	type load struct {
		placement.Amount
		fpga      int64
		jobs      int
		exclusive bool
	}
	loads, solver, limited := make([]load, len(w.nodes)), int64(0), 0
	for _, r := range w.running {
		spec, asked := w.specs[r.Key], map[string]int64{}
		for _, g := range spec.Request.Generics() {
			asked[g.Name] += g.Count
		}
		solver += asked["solver"]
		if spec.User == "u1" {
			limited++
		}
		for _, share := range r.Shares {
			l := &loads[share.Host]
			if r.lends {
				share.Cores = 0
			}
			exclusive := spec.Request.Exclusive && !r.lends
			*l = load{l.Plus(1, share.Amount), l.fpga + asked["fpga"], l.jobs + min(share.Cores, 1), l.exclusive || exclusive}
		}
	}
	for i, l := range loads {
		if n := w.nodes[i]; l.Cores > n.Cores || l.GPUs > n.GPUs || l.Memory > n.Memory || l.fpga > n.Generic["fpga"] ||
			(l.exclusive && l.jobs > 1) {
			w.t.Fatalf("%+v carries %+v", n, l)
		}
	}
	if solver > w.policy.Floating["solver"] || limited > 2 {
		w.t.Fatalf("%d of solver are in use, and u1 runs %d jobs", solver, limited)
	}
}

func (w *world) isFeasible(spec *backends.Spec) bool {
	var hosts []placement.Host
	wantsFPGA := slices.ContainsFunc(spec.Request.Site, func(r translate.Resource) bool { return r.Value == "fpga" })
	for _, n := range w.nodes {
		if !wantsFPGA || n.Generic["fpga"] > 0 {
			size := placement.Amount{Cores: n.Cores, GPUs: n.GPUs, Memory: n.Memory}
			hosts = append(hosts, placement.Host{Name: n.Name, Features: n.Features, Free: size})
		}
	}
	return placement.Fit(&spec.Request, hosts) != nil
}

func forEachSeed(t *testing.T, check func(w *world)) {
	for seed := range uint64(seeds) {
		if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(newWorld(t, seed)) }) {
			return
		}
	}
}

// Every pass of every world checks the load. This one adds overruns, failing nodes and shifting priorities.
func TestNothingIsOversubscribedAndEveryFeasibleJobStarts(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.late = true
		w.policy.FairShare = func(time.Time) func(backends.Credentials) float64 {
			points := map[string]float64{"u0": w.random.Float64() * 50, "u1": w.random.Float64() * 50}
			return func(who backends.Credentials) float64 { return points[who.User] }
		}
		w.SetPolicy(w.policy)
		w.play(func() {
			w.pass()
			w.Outlook(keyOf(w.random.IntN(len(w.specs)+1)), w.now)
		}, func(s *backends.Spec) { s.Priority = w.random.IntN(100) })
		for key := range w.waiting {
			if w.isFeasible(w.specs[key]) {
				w.t.Errorf("job %d never started: %+v", key.Job, w.specs[key].Request)
			}
		}
	})
}

func TestBackfillNeverDelaysAReservedJob(t *testing.T) {
	backfilled := 0
	forEachSeed(t, func(w *world) {
		// Priority is by arrival here, so only an older job that has no reservation, or starts ahead of its own, may
		// break a promise.
		promised := map[backends.Key]time.Time{}
		w.play(func() {
			starts, reserved := w.pass(), map[backends.Key]time.Time{}
			for _, standing := range w.Line(w.now) {
				if !standing.Reserved.IsZero() {
					reserved[standing.Key] = standing.Reserved
				}
			}
			outranked := func(key backends.Key) bool {
				for other := range reserved {
					if other.Job < key.Job && promised[other].IsZero() {
						return true
					}
				}
				return slices.ContainsFunc(starts,
					func(s Start) bool { return s.Key.Job < key.Job && !promised[s.Key].Equal(w.now) })
			}
			for key, at := range promised {
				kept := !reserved[key].IsZero() && !reserved[key].After(at) && at.After(w.now)
				if w.waiting[key] && !kept && !outranked(key) {
					w.t.Fatalf("at %v, job %d was promised %v and now has %v", w.now, key.Job, at, reserved[key])
				}
				backfilled += len(
					slices.DeleteFunc(slices.Clone(starts), func(s Start) bool { return !w.waiting[key] || s.Key.Job < key.Job }))
			}
			promised = reserved
		})
	})
	if backfilled < seeds {
		t.Errorf("only %d jobs were backfilled, which proves little", backfilled)
	}
}

func TestAJobAsWideAsTheClusterStartsAmidEndlessSmallOnes(t *testing.T) {
	forEachSeed(t, func(w *world) {
		w.policy.Reservations = nil
		w.SetPolicy(w.policy)
		cores := 0
		for _, n := range w.nodes {
			cores += n.Cores
		}
		asking := func(list string, priority int) func(*backends.Spec) {
			return func(s *backends.Spec) {
				s.Request, s.Priority, s.User = specOf(w.t, 0, w.now, list).Request, priority, "u0"
			}
		}
		// For half an hour each newcomer even outranks it.
		small := asking([]string{"nodes=1", "walltime=3600"}[w.random.IntN(2)], 30)
		w.submit(small)
		w.pass()
		w.submit(asking(fmt.Sprint("procs=", cores), 0))
		for w.waiting[keyOf(1)] {
			for len(w.waiting) < 3 {
				w.submit(small)
			}
			w.pass()
			if w.now.Sub(dawn) > 4*time.Hour {
				w.t.Fatal("the wide job starves")
			}
			w.advance(w.now.Add(time.Minute))
		}
	})
}
