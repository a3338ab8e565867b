package sched

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

// story plays a few jobs on two nodes of four cores. Jobs are numbered from 1.
type story struct {
	*Scheduler
	t      *testing.T
	now    time.Time
	jobs   int
	ledger *quota.Ledger
	// plan is the last.
	plan Plan
}

func newStory(t *testing.T, change func(*backends.Policy, []backends.Node)) *story {
	s, policy, nodes := &story{t: t, now: dawn}, usualPolicy(), nodesOf(2, 4)
	s.Scheduler, s.ledger = newLimited()
	if change != nil {
		change(&policy, nodes)
	}
	s.SetPolicy(policy)
	s.SetNodes(nodes)
	return s
}

func (s *story) submit(list string, changes ...func(*backends.Spec)) {
	s.jobs++
	spec := specOf(s.t, s.jobs, s.now, list)
	for _, change := range changes {
		change(spec)
	}
	s.Add(keyOf(s.jobs), spec)
}

// starts makes a pass a second later, and expects it to start jobs as in "1@n1 2@n1+n2".
func (s *story) starts(want string) {
	s.t.Helper()
	s.now = s.now.Add(time.Second)
	var got []string
	plan := s.Pass(s.now)
	for _, start := range plan.Starts {
		var hosts []string
		for _, share := range start.Shares {
			hosts = append(hosts, s.nodes[share.Host].Name)
		}
		got = append(got, fmt.Sprint(start.Key.Job, "@", strings.Join(hosts, "+")))
	}
	s.plan = plan
	if strings.Join(got, " ") != want {
		s.t.Fatalf("started %q, want %q", got, want)
	}
}

func (s *story) end(numbers ...int) {
	for _, number := range numbers {
		s.Remove(keyOf(number))
	}
}

func byBob(s *backends.Spec) { s.User = "bob" }

func TestOnlyAJobThatEndsInTimeIsBackfilled(t *testing.T) {
	s := newStory(t, nil)
	s.submit("nodes=1:ppn=4,walltime=1:00:00")
	s.submit("nodes=2:ppn=4,walltime=1:00:00")
	s.submit("nodes=1,walltime=1:00:01")
	s.submit("nodes=1")
	s.submit("nodes=1,walltime=1:00:00")
	s.starts("1@n1 5@n2")
	s.end(1, 5)
	s.starts("2@n1+n2")
}

func TestAnEarlyEndBringsTheReservationForward(t *testing.T) {
	s := newStory(t, nil)
	s.submit("nodes=1,walltime=10:00:00")
	s.submit("nodes=1,walltime=60")
	s.submit("nodes=2:ppn=4")
	s.starts("1@n1 2@n1")
	s.end(1)
	s.submit("nodes=1,walltime=600")
	s.starts("")
	s.end(2)
	s.starts("3@n1+n2")
}

func TestJobsWithoutWalltimeDoNotStarveAWideOne(t *testing.T) {
	s := newStory(t, nil)
	s.submit("nodes=1")
	s.starts("1@n1")
	s.submit("procs=8")
	s.submit("nodes=1")
	s.starts("")
}

func TestWithoutBackfillTheFirstJobHoldsUpAll(t *testing.T) {
	s := newStory(t, func(p *backends.Policy, _ []backends.Node) { p.Depth = 0 })
	s.submit("nodes=3")
	s.submit("nodes=1,walltime=600")
	s.submit("procs=8")
	s.submit("nodes=1,walltime=1")
	s.starts("2@n1")
}

func TestPriority(t *testing.T) {
	for name, favour := range map[string]func(*backends.Spec){
		"waiting time":   func(s *backends.Spec) { s.Since = dawn.Add(-time.Minute) },
		"queue priority": func(s *backends.Spec) { s.QueuePriority = 1 },
		"job priority":   func(s *backends.Spec) { s.Priority = 1 },
		"fair share":     byBob,
		"size":           func(s *backends.Spec) { s.Request.Groups[0].Count++ },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, func(p *backends.Policy, _ []backends.Node) {
				p.SizeWeight = 1
				p.FairShare = func(time.Time) func(backends.Credentials) float64 {
					return func(who backends.Credentials) float64 { return map[string]float64{"ann": -1}[who.User] }
				}
			})
			s.submit("procs=8,walltime=60")
			s.starts("1@n1+n2")
			s.submit("procs=6,walltime=60")
			s.starts("")
			s.submit("procs=6,walltime=60", favour)
			s.starts("")
			s.end(1)
			s.starts("3@n1+n2")
		})
	}
}

func TestAllocation(t *testing.T) {
	for order, want := range map[backends.Allocation]string{
		backends.FirstFit: "2@n1 3@n1", backends.Pack: "2@n2 3@n1", backends.Spread: "2@n1 3@n1",
	} {
		s := newStory(t, func(p *backends.Policy, _ []backends.Node) { p.Allocation = order })
		s.submit("nodes=n2:ppn=3")
		s.starts("1@n2")
		s.submit("nodes=1")
		s.submit("nodes=1")
		s.starts(want)
	}
	s := newStory(t, func(p *backends.Policy, _ []backends.Node) { p.Allocation = backends.Spread })
	s.submit("nodes=1")
	s.submit("nodes=1")
	s.starts("1@n1 2@n2")
}

func TestGenericResources(t *testing.T) {
	s := newStory(t, func(p *backends.Policy, nodes []backends.Node) {
		p.Floating, nodes[1].Generic = map[string]int64{"solver": 3}, map[string]int64{"fpga": 1}
	})
	s.submit("gres=fpga")
	s.submit("gres=fpga")
	s.submit("nodes=2,software=solver+2")
	s.submit("software=solver+2")
	s.submit("gres=unheard")
	s.starts("1@n2 3@n1+n2 5@n1")
	s.end(1, 3)
	s.starts("2@n2 4@n1")
}

func TestSiteReservations(t *testing.T) {
	s := newStory(t, func(p *backends.Policy, _ []backends.Node) {
		p.Reservations = []backends.Reservation{
			{Name: "repair", Start: dawn.Add(time.Hour), End: dawn.Add(2 * time.Hour), Hosts: []string{"n1"}},
			{
				Name: "class.0", Start: dawn.Add(time.Minute), End: dawn.Add(3 * time.Hour), Hosts: []string{"n2"},
				Users: []string{"bob"},
			},
		}
	})
	s.submit("walltime=2:00:00")
	s.submit("walltime=600")
	s.submit("walltime=600,advres=class", byBob)
	s.submit("walltime=600,advres=class")
	s.submit("walltime=2:00:00", byBob)
	s.starts("2@n1 5@n2")
	if want := dawn.Add(time.Minute); !s.plan.Again.Equal(want) {
		t.Errorf("the next pass is due at %v, want %v", s.plan.Again, want)
	}
	s.now = s.plan.Again
	s.starts("3@n2")
	s.end(2, 3, 5)
	s.now = dawn.Add(2 * time.Hour)
	s.starts("1@n1")
}

func TestBackfillLeavesAReservedJobItsPlaceUnderALimit(t *testing.T) {
	limited := func(s *backends.Spec) { s.User = "cy" }
	s := newStory(t, nil)
	s.ledger.SetRules(rulesOf(limitOf("cy", quota.Hard, quota.Jobs, 1)))
	s.submit("nodes=1:ppn=4,walltime=600", byBob)
	s.submit("procs=6,walltime=600", limited)
	s.submit("walltime=6000", limited)
	s.submit("walltime=60", limited)
	s.starts("1@n1 4@n2")
}

func TestForcedStart(t *testing.T) {
	onN2 := func(s *backends.Spec) { s.Now, s.Hosts = true, []string{"n2"} }
	s := newStory(t, nil)
	s.submit("nodes=1:ppn=4,walltime=60")
	s.submit("procs=8")
	s.starts("1@n1")
	s.submit("nodes=1:ppn=3", onN2)
	s.starts("3@n2")
	s.submit("nodes=1:ppn=3", onN2)
	if diff := cmp.Diff([]backends.Key{keyOf(4)}, s.Pass(s.now).Refused); diff != "" {
		t.Errorf("refused (-want +got):\n%s", diff)
	}
}

func TestAnswers(t *testing.T) {
	s := newStory(t, nil)
	s.submit("nodes=1:ppn=4,walltime=1:00:00")
	s.submit("nodes=2:ppn=4,walltime=1:00:00")
	s.submit("nodes=1:ppn=2,walltime=2:00:00")
	s.submit("nodes=1:fast")
	s.starts("1@n1")
	for number, want := range map[int]backends.Outlook{
		3: {
			Reason: "starting now would delay a job of higher priority", Start: s.now.Add(2 * time.Hour),
			Certainty: backends.Reserved, Hosts: []string{"n1"},
			Offers: []backends.Offer{{Obstacle: "too few cores free", Hosts: []string{"n1"}},
				{Obstacle: "reserved for a job of higher priority", Hosts: []string{"n2"}, FreeCores: 4}},
			Advice: []string{"With a walltime under 1:00:00 it would start now."},
		},
		4: {
			Reason: "the nodes in service cannot hold the job", Blocked: true,
			Offers: []backends.Offer{{Obstacle: "not the name or properties asked for",
				Hosts: []string{"n1", "n2"}, FreeCores: 4}},
		},
	} {
		if diff := cmp.Diff(want, s.Outlook(keyOf(number), s.now)); diff != "" {
			t.Errorf("job %d (-want +got):\n%s", number, diff)
		}
	}
	want := []backends.Opening{{Duration: time.Hour, Hosts: []backends.Vacancy{{Host: "n2", Cores: 4, Memory: 16 << 30}}}}
	if diff := cmp.Diff(want, s.Openings(backends.Credentials{}, nil, s.now)); diff != "" {
		t.Errorf("openings (-want +got):\n%s", diff)
	}
}

func TestAnEstimatePlaysTheLineForward(t *testing.T) {
	s := newStory(t, func(p *backends.Policy, _ []backends.Node) { p.Depth = 1 })
	for range 4 {
		s.submit("procs=8,walltime=1:00:00")
	}
	s.starts("1@n1+n2")
	if got := s.Outlook(keyOf(4), s.now); !got.Start.Equal(s.now.Add(3*time.Hour)) || got.Certainty != backends.Estimated {
		t.Errorf("job 4 is %s for %v, want an estimate three hours on", got.Certainty, got.Start)
	}
}
