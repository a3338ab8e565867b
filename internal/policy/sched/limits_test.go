package sched

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

// usedBy adds up, by the world's own books, what the running jobs of a rule's scope hold.
func (w *world) usedBy(rule quota.Rule, user string) (used int64) {
	for _, r := range w.running {
		spec := w.specs[r.Key]
		if rule.Owner.Kind == backends.User && spec.User != user {
			continue
		}
		left := max(r.began.Add(lengthOf(spec.Request.Walltime).duration()).Unix()-w.now.Unix(), 0)
		amounts := quota.Amounts{quota.Jobs: 1, quota.Seconds: left}
		for _, share := range r.Shares {
			amounts[quota.Cores] += int64(share.Cores)
			amounts[quota.Nodes]++
			amounts[quota.Memory] += share.Memory
			amounts[quota.GPUs] += int64(share.GPUs)
			amounts[quota.CoreSeconds] += int64(share.Cores) * left
		}
		used += amounts[rule.Measure]
	}
	return used
}

// randomLimits returns hard limits for the group, for each user and for u2 alone, and adds soft and idle ones.
func (w *world) randomLimits() (hard []quota.Rule) {
	r, all := w.random, []quota.Rule{limitOf("u1", quota.Hard, quota.Jobs, 2)}
	for measure, most := range (quota.Amounts{4, 16, 4, 20 << 30, 3, 40_000, 9000}) {
		for _, user := range []string{"", backends.Default, "u2"} {
			rule := limitOf(user, quota.Hard, quota.Measure(measure), 1+r.Int64N(most))
			if user == "" {
				rule.Owner = backends.Party{Kind: backends.Group, Name: "staff"}
			}
			switch r.IntN(12) {
			case 0, 1:
				hard = append(hard, rule)
			case 2:
				rule.Tier = quota.Soft + quota.Tier(r.IntN(2))
				all = append(all, rule)
			}
		}
	}
	w.ledger.SetRules(rulesOf(append(all, hard...)...))
	return append(hard, all[0])
}

// limitsOn leaves out the defaults to which the user is an exception.
func limitsOn(user string, rules []quota.Rule) (own []quota.Rule) {
	for _, rule := range rules {
		isException := func(other quota.Rule) bool { return other.Owner.Name == user && other.Measure == rule.Measure }
		if name := rule.Owner.Name; name == user || name == "staff" ||
			(name == backends.Default && !slices.ContainsFunc(rules, isException)) {
			own = append(own, rule)
		}
	}
	return own
}

func TestNoLimitIsEverPassedAndEveryJobWithinThemStarts(t *testing.T) {
	blocked := 0
	forEachSeed(t, func(w *world) {
		w.late, w.policy.ExpansionWeight = w.random.IntN(2) == 0, float64(w.random.IntN(2)*50)
		w.SetPolicy(w.policy)
		rules := w.randomLimits()
		w.play(func() {
			w.pass()
			for _, user := range []string{"u0", "u1", "u2"} {
				for _, rule := range limitsOn(user, rules) {
					if used := w.usedBy(rule, user); used > rule.Amount {
						w.t.Fatalf("%s has %d, past %+v", user, used, rule)
					}
				}
			}
		})
		for key := range w.waiting {
			spec := w.specs[key]
			// How many nodes the job's cores come to depends on the nodes, so it takes one for each at worst.
			demand := quota.DemandOf(&spec.Request)
			demand[quota.Nodes] = min(demand[quota.Cores], int64(len(w.nodes)))
			isBeyond := func(rule quota.Rule) bool { return demand[rule.Measure] > rule.Amount }
			if slices.ContainsFunc(limitsOn(spec.User, rules), isBeyond) {
				blocked++
			} else if w.isFeasible(spec) {
				w.t.Errorf("job %d never started: %s", key.Job, w.Outlook(key, w.now).Reason)
			}
		}
	})
	if blocked < seeds {
		t.Errorf("only %d jobs were beyond a limit, which proves little", blocked)
	}
}

func TestASoftLimitYieldsOnlyToIdleNodes(t *testing.T) {
	s := newStory(t, nil)
	s.ledger.SetRules(rulesOf(limitOf("ann", quota.Soft, quota.Cores, 2), limitOf("ann", quota.Hard, quota.Cores, 6)))
	for range 4 {
		s.submit("nodes=1:ppn=2")
	}
	s.submit("nodes=1:ppn=4", byBob)
	s.starts("1@n1 5@n2 2@n1")
	s.end(5)
	s.starts("3@n2")
	want := "user ann would have more than the 6 cores allowed by limit.cores (MAXPROC), set on user ann"
	if got := s.Blocked(keyOf(4), s.now); got != want {
		t.Errorf("job 4 is blocked by %q", got)
	}
}

func TestJobsBeyondAnIdleLimitGainNoPriority(t *testing.T) {
	s := newStory(t, nil)
	s.ledger.SetRules(rulesOf(limitOf(backends.Default, quota.Idle, quota.Jobs, 1)))
	for range 4 {
		s.submit("procs=8,walltime=60")
	}
	s.starts("1@n1+n2")
	s.now = s.now.Add(time.Second)
	s.submit("procs=8,walltime=60", byBob)
	for _, step := range [][2]int{{1, 2}, {2, 5}, {5, 3}, {3, 4}} {
		s.end(step[0])
		s.starts(fmt.Sprint(step[1], "@n1+n2"))
	}
}

func TestTimeAloneMakesRoomUnderALimitOnCoreSeconds(t *testing.T) {
	s := newStory(t, nil)
	s.ledger.SetRules(rulesOf(limitOf("ann", quota.Hard, quota.CoreSeconds, 3000)))
	s.submit("nodes=1:ppn=2,walltime=1000")
	s.submit("nodes=1:ppn=2,walltime=1000")
	s.starts("1@n1")
	if wait := s.plan.Again.Sub(s.now); wait != 500*time.Second {
		t.Fatalf("the next pass is due in %v", wait)
	}
	s.now = s.plan.Again.Add(-2 * time.Second)
	s.starts("")
	s.starts("2@n1")
}

func TestAnotherBackendsJobsCount(t *testing.T) {
	s := newStory(t, nil)
	s.ledger.SetRules(rulesOf(limitOf("ann", quota.Hard, quota.Jobs, 1)))
	other := s.ledger.Open(func() {})
	other.Hold(keyOf(9), quota.Holding{Who: backends.Credentials{User: "ann"}, Amounts: quota.Amounts{quota.Jobs: 1}})
	s.submit("nodes=1")
	s.starts("")
	other.Close()
	s.starts("1@n1")
}

func TestALimitOnNodesPicksTheEmptiest(t *testing.T) {
	s := newStory(t, nil)
	s.ledger.SetRules(rulesOf(limitOf("ann", quota.Hard, quota.Nodes, 1)))
	s.submit("nodes=1:ppn=3", byBob)
	s.submit("procs=4")
	s.starts("1@n1 2@n2")
}

func TestAJobThatNeedsMoreNodesThanItsLimitHoldsUpNobody(t *testing.T) {
	s := newStory(t, nil)
	s.ledger.SetRules(rulesOf(limitOf("ann", quota.Hard, quota.Nodes, 1)))
	s.submit("nodes=1,walltime=60", byBob)
	s.submit("procs=8")
	s.submit("nodes=1", byBob)
	s.starts("1@n1 3@n1")
	if got := s.Blocked(keyOf(2), s.now); !strings.Contains(got, "the job alone has more than the 1 node ") {
		t.Errorf("job 2 is blocked by %q", got)
	}
}
