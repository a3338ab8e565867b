package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
)

// load applies a qmgr script to two nodes at the time 1000, and returns the findings of its last directive.
func load(t *testing.T, role Role, script string) (c *Config, findings []string, err error) {
	t.Helper()
	c = &Config{Nodes: []*Node{{Name: "n1"}, {Name: "n2"}}}
	for statement, err := range qmgr.Parse(script) {
		if err != nil {
			t.Fatal(err)
		}
		d := &api.Directive{Command: api.Command(statement.Verb), Kind: statement.Kind, Changes: statement.Changes}
		if len(statement.Names) > 0 {
			d.Name = statement.Names[0].Object
		}
		next, found, err := c.Apply(d, role, 1000)
		if err != nil {
			return c, nil, err
		}
		c, findings = next, nil
		for _, f := range found {
			findings = append(findings, f.Subject+": "+f.Reason)
		}
	}
	return c, findings, nil
}

func mustLoad(t *testing.T, script string) *Config {
	t.Helper()
	c, _, err := load(t, Manager, script)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestPolicy(t *testing.T) {
	type P = backends.Policy
	type R = backends.Reservation
	for _, tt := range []struct {
		name, script string
		change       func(*P)
	}{
		{"the defaults", "", func(*P) {}},
		{"weights are decimals", "s s wait_weight=.5, queue_priority_weight=0, job_priority_weight=2, size_weight=-1.25",
			func(p *P) { p.WaitWeight, p.QueueWeight, p.JobWeight, p.SizeWeight = 0.5, 0, 2, -1.25 }},
		{"without backfill there is no depth", "s s reservation_depth=9, backfill=false", func(p *P) { p.Depth = 0 }},
		{"node_pack packs", "s s node_pack=true", func(p *P) { p.Allocation = backends.Pack }},
		{"node_pack spreads", "s s node_pack=false", func(p *P) { p.Allocation = backends.Spread }},
		{"node_allocation wins", "s s node_allocation=First, node_pack=true", func(*P) {}},
		{"a later count replaces, and a name removes",
			`s s floating_gres="a:1,b:2,c:3"; s s floating_gres+=a:04; s s floating_gres-=b`,
			func(p *P) { p.Floating = map[string]int64{"a": 4, "c": 3} }},
		{"a reservation without a start has no effect", "c r x hosts=n1, end=3000", func(*P) {}},
		{"a reservation without hosts or end", "c r x start=2031-03-14T08:00+01:00",
			func(p *P) { p.Reservations = []R{{Name: "x", Start: time.Date(2031, 3, 14, 7, 0, 0, 0, time.UTC)}} }},
		{"an ended reservation goes with the next change",
			"c r old end=900; s r old start=800; c r x start=2000, end=3000, hosts=n2, groups=g",
			func(p *P) {
				p.Reservations = []R{{
					Name: "x", Start: time.Unix(2000, 0), End: time.Unix(3000, 0), Hosts: []string{"n2"}, Groups: []string{"g"},
				}}
			}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			want := P{WaitWeight: 1, QueueWeight: 100, JobWeight: 1, Depth: 4, Allocation: backends.FirstFit}
			tt.change(&want)
			restored, err := Restore(mustLoad(t, tt.script).Save())
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, restored.Policy(), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFairShare(t *testing.T) {
	type weights = map[backends.PartyKind]float64
	for script, want := range map[string]fairshare.Policy{
		"": {
			Enabled: true, Weights: weights{"user": 10, "group": 2, "account": 2},
			Interval: 24 * time.Hour, Depth: 7, Decay: 0.8,
		},
		`s s fairshare=f, fairshare_user_weight=1, fairshare_group_weight=0, fairshare_account_weight=3
		s s fairshare_queue_weight=4, fairshare_qos_weight=5, fairshare_cap=0, fairshare_relative=t
		s s fairshare_interval=2:00:00:00, fairshare_depth=3, fairshare_targets_only=t
		s s fairshare_decay=1, fairshare_targets="USER:al:5,account:a:b:12.5%,user:al:7-,qos:DEFAULT:9%+,queue:q:1+"
		s s fairshare_targets -= queue:q`: {
			Weights:  weights{"user": 1, "group": 0, "account": 3, "queue": 4, "qos": 5},
			Interval: 48 * time.Hour, Depth: 3, Decay: 1, TargetsOnly: true, Relative: true, Cap: new(0.0),
			Targets: map[backends.Party]fairshare.Target{
				{Kind: backends.User, Name: "al"}:            {Percent: 7, Bound: fairshare.Ceiling},
				{Kind: backends.Account, Name: "a:b"}:        {Percent: 12.5},
				{Kind: backends.QOS, Name: backends.Default}: {Percent: 9, Bound: fairshare.Floor},
			},
		},
	} {
		if diff := cmp.Diff(want, mustLoad(t, script).FairShare()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", script, diff)
		}
	}
}

func TestNodesFileGivesGenericsAndLeavesGPUsToBeFound(t *testing.T) {
	nodes, _, err := ParseNodesFile("nodes", []byte("a np=2 gres=tape:2,fpga:1 fast\nb gpus=0 memory=1kb\n"))
	if err != nil {
		t.Fatal(err)
	}
	want := []backends.Node{
		{Name: "a", Cores: 2, GPUs: -1, Features: []string{"fast"}, Generic: map[string]int64{"tape": 2, "fpga": 1}},
		{Name: "b", Cores: 1, Memory: 1024},
	}
	if diff := cmp.Diff(want, (&Config{Nodes: nodes}).NativeNodes()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSchedulingRefusals(t *testing.T) {
	for script, cause := range map[string]string{
		"s s wait_weight=0":                             "from 0.001 to 1000000",
		"s s size_weight=NaN":                           "give a number",
		"s s fairshare_decay=1.1":                       "from 0 to 1",
		"s s reservation_depth=1001":                    "from 1 to 1000",
		"s s fairshare_interval=30:00":                  "whole hours",
		"s s fairshare_targets=class:a:5":               "KIND:NAME:PERCENT",
		"s s fairshare_targets=user:a:5+-":              "may end in + or -",
		"s s fairshare_memory_per_core=4096":            "at least 1mb",
		"s s fairshare_charge=nodes":                    "cores, equivalents",
		"s s fairshare_targets=user:a:101":              "0 to 100",
		"s s floating_gres=matlab":                      "NAME:COUNT",
		"s n n1 gres=tape:2+fpga:1":                     "NAME:COUNT",
		"s n n1 gres=gpu:2":                             "attribute gpus",
		"s n n1 gres=a:1; s s floating_gres=a:1":        "in both",
		"c r x hosts=n3":                                "n3 is not a node",
		"c r x start=tomorrow":                          "seconds since 1970",
		"c r x start=2000, end=2000":                    "must end after",
		"c r x users=a:b":                               "not a plain name",
		"c r x start=2000, hosts=n1; s r x hosts -= n1": "leaves no host",
		"c r x start=2000, hosts=n1; d n n1":            "reservation x",
	} {
		if _, _, err := load(t, Manager, script); err == nil || !strings.Contains(err.Error()+pbs.AsError(err).Hint, cause) {
			t.Errorf("%s: got %v, want a refusal with %q", script, err, cause)
		}
	}
}

func TestWhoMayChangeScheduling(t *testing.T) {
	for script, least := range map[string]Role{
		"c r x; s r x start=2000; d r x": Operator, "s s backfill=f": Manager, "s s node_pack=t": Manager,
	} {
		if _, _, err := load(t, least, script); err != nil {
			t.Errorf("%s: %v", script, err)
		}
		if _, _, err := load(t, least-1, script); err == nil || pbs.AsError(err).Code != pbs.Unauthorized {
			t.Errorf("%s by a lesser role: got %v", script, err)
		}
	}
}

func TestSchedulingFindings(t *testing.T) {
	const first = "c r a start=2000, end=3000, hosts=n1; "
	for script, want := range map[string][]string{
		first + "c r b start=2999":                {"b: it overlaps reservation a; there a job must be admitted by both"},
		first + "c r b start=3000":                nil,
		first + "c r b start=2000, hosts=n2":      nil,
		"c r b":                                   {"b: it has no effect until start or days is set"},
		"c r b start=1, end=2":                    {"b: its end has passed"},
		"s s node_allocation=pack, node_pack=f":   {"node_pack: node_allocation is set, and decides"},
		"s s backfill=f; s s reservation_depth=2": {"reservation_depth: backfill is off, so jobs start strictly in order"},
	} {
		_, got, err := load(t, Manager, script)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", script, err, diff)
		}
	}
}
