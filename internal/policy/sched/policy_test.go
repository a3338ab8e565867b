package sched

import (
	"fmt"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

func TestWhoGoesFirst(t *testing.T) {
	bob := backends.Party{Kind: backends.User, Name: "bob"}
	for name, tt := range map[string]struct {
		policy backends.Policy
		change func(*backends.Spec)
		want   string
	}{
		"the older":                     {backends.Policy{}, byBob, "2"},
		"the shorter, by its expansion": {backends.Policy{ExpansionWeight: 100}, byBob, "3"},
		"the older, below the floor":    {backends.Policy{ExpansionWeight: 100, ExpansionFloor: 24 * time.Hour}, byBob, "2"},
		"the older, at the cap":         {backends.Policy{ExpansionWeight: 100, ExpansionCap: 1.01}, byBob, "2"},
		"the shorter, by its size":      {backends.Policy{WalltimeWeight: -1}, byBob, "3"},
		"the older, at the size cap":    {backends.Policy{WalltimeWeight: -1, SizeWeight: 1e6, SizeCap: 1}, byBob, "2"},
		"a favoured user": {
			backends.Policy{Treatments: map[backends.Party]backends.Treatment{bob: {Points: 11}}}, byBob, "3",
		},
		"an operator's choice": {backends.Policy{}, func(s *backends.Spec) { s.Precedence, s.Priority = 1, -1000 }, "3"},
		"an operator's points": {backends.Policy{}, func(s *backends.Spec) { s.Boost = 11 }, "3"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, func(p *backends.Policy, _ []backends.Node) {
				*p = tt.policy
				p.WaitWeight, p.JobWeight, p.Depth = 1, 1, 1
			})
			s.submit("procs=8,walltime=60")
			s.submit("procs=8,walltime=10:00:00")
			s.starts("1@n1+n2")
			s.now = s.now.Add(10 * time.Minute)
			s.submit("procs=8,walltime=600", tt.change)
			s.starts("")
			s.now = s.now.Add(time.Hour)
			s.end(1)
			s.starts(tt.want + "@n1+n2")
		})
	}
}

func TestFencesKeepJobsToTheirNodes(t *testing.T) {
	type treatments = map[backends.Party]backends.Treatment
	batch, ann := backends.Party{Kind: backends.Queue, Name: "batch"}, backends.Party{Kind: backends.User, Name: "ann"}
	partitions, sets := []string{"a", "b"}, []string{"old", "new"}
	for name, tt := range map[string]struct {
		policy     backends.Policy
		list, want string
	}{
		"a queue's hosts": {
			backends.Policy{Treatments: treatments{batch: {Hosts: map[string]bool{"n2": true}}}}, "nodes=1", "1@n2",
		},
		"a queue's property":      {backends.Policy{Treatments: treatments{batch: {Features: sets[1:]}}}, "feature=old", ""},
		"no job spans partitions": {backends.Policy{Partitions: partitions}, "procs=6", ""},
		"a partition by name":     {backends.Policy{Partitions: partitions}, "partition=b", "1@n2"},
		"a closed partition": {
			backends.Policy{Partitions: partitions, Treatments: treatments{ann: {Partitions: partitions[:1]}}},
			"partition=b", "",
		},
		"a default partition": {
			backends.Policy{Partitions: partitions, Treatments: treatments{ann: {Partition: "b"}}}, "nodes=1", "1@n2",
		},
		"node sets":            {backends.Policy{NodeSets: sets}, "procs=6", ""},
		"optional node sets":   {backends.Policy{NodeSets: sets, LooseNodeSets: true}, "procs=6", "1@n1+n2"},
		"a job's own node set": {backends.Policy{}, "nodeset=ONEOF:FEATURE:new:newer", "1@n2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, func(p *backends.Policy, nodes []backends.Node) {
				*p = tt.policy
				for i := range nodes {
					nodes[i].Partition, nodes[i].Features = partitions[i], sets[i:i+1]
				}
			})
			s.submit(tt.list)
			s.starts(tt.want)
		})
	}
}

func TestAnOptionalNodeSetIsUsedWhereItCanBe(t *testing.T) {
	s := newStory(t, func(p *backends.Policy, nodes []backends.Node) {
		p.NodeSets, p.LooseNodeSets, nodes[0].Features = []string{"old"}, true, []string{"old"}
	})
	s.submit("nodes=1:ppn=2")
	s.submit("procs=4")
	s.starts("1@n1 2@n2")
}

func TestAStandingReservationComesBackEachDay(t *testing.T) {
	s := newStory(t, func(p *backends.Policy, _ []backends.Node) {
		daily := [7]bool{true, true, true, true, true, true, true}
		hours := &backends.Timetable{Days: daily, Opens: 8 * time.Hour, Closes: 17 * time.Hour, Zone: time.UTC}
		p.Reservations = []backends.Reservation{{Name: "day", Repeat: hours, Users: []string{"bob"}, MaxWalltime: time.Hour}}
	})
	s.submit("nodes=1,walltime=16:00:00")
	s.starts("")
	for day := range 40 {
		s.now = dawn.AddDate(0, 0, day).Add(9 * time.Hour)
		s.submit("nodes=1,walltime=2:00:00")
		s.submit("nodes=1,walltime=1:00:00")
		s.starts(fmt.Sprint(s.jobs, "@n1"))
		s.end(s.jobs)
		if closes := dawn.AddDate(0, 0, day).Add(17 * time.Hour); !s.plan.Again.Equal(closes) {
			t.Fatalf("the next pass is due at %v, want %v", s.plan.Again, closes)
		}
		s.now = s.plan.Again
		s.starts(fmt.Sprint(s.jobs-1, "@n1"))
		s.end(s.jobs - 1)
	}
	if s.Blocked(keyOf(1), s.now) == "" {
		t.Error("a job that fits in no night is not called blocked")
	}
}

func TestAReservationOfSomeCoresLeavesTheRest(t *testing.T) {
	s := newStory(t, func(p *backends.Policy, _ []backends.Node) {
		p.Reservations = []backends.Reservation{{Name: "test", Start: dawn, Cores: 1, Users: []string{"bob"}}}
	})
	s.submit("nodes=1", byBob)
	s.submit("procs=6")
	s.submit("nodes=1")
	s.submit("nodes=1", byBob)
	s.starts("1@n1 2@n1+n2 4@n2")
}
