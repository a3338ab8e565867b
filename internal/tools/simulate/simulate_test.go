package simulate

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// swf writes job n with its submit time, wait, run time, cores, walltime, and one number for user and queue.
func swf(n, submit, wait, run, cores, walltime, user int) string {
	return fmt.Sprintf("%d %d %d %d %d -1 -1 -1 %d -1 1 %d 1 -1 %[7]d -1 -1 -1\n", n, submit, wait, run, cores, walltime,
		user)
}

// torque writes job n, which arrived at 1000 and ran for 100 seconds.
func torque(n int, fields string) string {
	return fmt.Sprintf(
		"01/01/1970 00:00:00;E;%d.h;user=u%[1]d queue=q etime=1000 start=1000 end=1100 Resource_List.walltime=100 %s\n", n,
		fields)
}

// gap leaves one core free for 100 seconds, which the third job fits.
var gap = "; MaxProcs: 4\n" +
	swf(1, 0, 0, 100, 3, 100, 1) + swf(2, 0, 100, 100, 4, 100, 2) + swf(3, 10, 190, 50, 1, 50, 3)

// simulate takes the options' nodes file and script as text.
func simulate(t *testing.T, trace string, o Options) (*Report, error) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]*string{"trace": &trace, "nodes": &o.NodesFile, "script": &o.Script} {
		if *text != "" {
			testbed.Check(t, os.WriteFile(name, []byte(*text), 0o600))
			*text = name
		}
	}
	site, err := NewSite(o)
	if err != nil {
		return nil, err
	}
	loaded, err := Load(t.Context(), []string{trace}, &Progress{})
	if err != nil {
		return nil, err
	}
	return Run(t.Context(), loaded, site, &Progress{})
}

func mustSimulate(t *testing.T, trace string, o Options) *Report {
	r, err := simulate(t, trace, o)
	testbed.Check(t, err)
	return r
}

func expect[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-9)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryFigureOfATinyTrace(t *testing.T) {
	r := mustSimulate(t, gap, Options{})
	one := func(wait int64) Waits { return Waits{1, float64(wait), wait, wait, wait} }
	expect(t, Result{
		Waits:    Waits{3, 100.0 / 3, 0, 100, 100},
		Slowdown: (1 + 2 + 1) / 3.0,
		Use:      &Use{200, 100, 750.0 / 800, 350.0 / 400},
		Widths:   []Width{{1, 1, one(0)}, {2, 4, Waits{2, 50, 0, 100, 100}}},
		Users: []User{
			{"u2", 400, 400.0 / 750, 0, one(100)},
			{"u1", 300, 300.0 / 750, 300.0 / 350, one(0)},
			{"u3", 50, 50.0 / 750, 50.0 / 350, one(0)},
		},
		Preemptions: &Preemptions{},
	}, r.Policy)
	inOrder := Result{
		Waits:    Waits{3, 290.0 / 3, 100, 190, 190},
		Slowdown: (1 + 2 + 4.8) / 3,
		Use:      &Use{250, 200, 750.0 / 1000, 700.0 / 800},
		Widths:   []Width{{1, 1, one(190)}, {2, 4, Waits{2, 50, 0, 100, 100}}},
		Users: []User{
			{"u2", 400, 400.0 / 750, 4.0 / 7, one(100)},
			{"u1", 300, 300.0 / 750, 3.0 / 7, one(0)},
			{"u3", 50, 50.0 / 750, 0, one(190)},
		},
		Preemptions: &Preemptions{},
	}
	expect(t, inOrder, r.FirstCome)
	inOrder.Use, inOrder.Preemptions = nil, nil
	expect(t, &inOrder, r.Recorded)
}

func TestTheSiteDecidesWhoWaits(t *testing.T) {
	// u1 has used the one core and asks again just before u2.
	again := "; MaxProcs: 1\n" +
		swf(1, 0, -1, 100, 1, 100, 1) + swf(2, 10, -1, 100, 1, 100, 1) + swf(3, 20, -1, 100, 1, 100, 2)
	two := torque(1, "exec_host=a/0 Resource_List.mem=3gb") + torque(2, "exec_host=a/1 Resource_List.mem=3gb")
	for _, tt := range []struct {
		name, trace string
		options     Options
		longest     map[string]int64
	}{
		{"no backfill", gap, Options{Settings: []string{"backfill=false"}}, map[string]int64{"u1": 0, "u2": 100, "u3": 190}},
		{"fair share", again, Options{}, map[string]int64{"u1": 190, "u2": 80}},
		{"no fair share", again, Options{Settings: []string{"fairshare=false"}}, map[string]int64{"u1": 90, "u2": 180}},
		{"queue priority", again, Options{Script: "c q q1\nactive queue q1\nset queue priority=100\n"},
			map[string]int64{"u1": 90, "u2": 180}},
		{"inferred nodes", two, Options{}, map[string]int64{"u1": 0, "u2": 0}},
		{"memory", two, Options{Nodes: 1, Cores: 2, Memory: "4gb"}, map[string]int64{"u1": 0, "u2": 100}},
		{"a nodes file", two, Options{NodesFile: "x np=1\r\n"}, map[string]int64{"u1": 0, "u2": 100}},
		{"a limit", two, Options{Script: "create queue q queue_type=e,max_running=1\n"},
			map[string]int64{"u1": 0, "u2": 100}},
		{"a reservation", two, Options{Script: "create reservation r start=1050,end=2000,users=u2\n"},
			map[string]int64{"u1": 1000, "u2": 0}},
		{"an endless reservation", two, Options{Script: "create reservation r start=1050,users=u2\n"},
			map[string]int64{"u2": 0}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r, longest := mustSimulate(t, tt.trace, tt.options), map[string]int64{}
			for _, user := range r.Policy.Users {
				longest[user.Name] = user.Waits.Longest
			}
			expect(t, tt.longest, longest)
			expect(t, r.Jobs, r.Policy.Waits.Jobs+r.Policy.NeverStarted.Count)
		})
	}
}

func TestNothingIsDroppedInSilence(t *testing.T) {
	jobs := swf(1, 0, 0, 500, 4, 100, 1) + swf(2, 0, 0, 1, 5, 1, 1) + swf(3, 0, 0, -1, 1, 1, 1)
	r := mustSimulate(t, "; MaxNodes: 2\n; MaxProcs: 4 (3 1)\n"+jobs+"4 0\n", Options{})
	expect(t, "2 nodes with 4 cores in all, inferred from the trace's header; memory unlimited on 2", r.Cluster.describe())
	expect(t, []Note{{"jobs without a run time or processors, left out", 1}, {"jobs cut off at their walltime", 1}},
		r.Notes)
	expect(t, []string{"trace:6: the line has 2 fields, not 18"}, r.Unread.lines())
	expect(t, &Use{Span: 100, Overall: 1}, r.Policy.Use)
	if lines := r.NeverFit.lines(); len(lines) != 1 || !strings.HasPrefix(lines[0], "trace:4: job 2: ") {
		t.Errorf("the jobs that never fit are %q, want job 2", lines)
	}
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	for want, tt := range map[string]struct {
		trace   string
		options Options
	}{
		"trace: neither a Torque accounting log": {"hello\n", Options{}},
		"script:2: ": {gap,
			Options{Script: "set server backfill=true\nset server wait_weight=lots\n"}},
		"--set mail_from=x: write NAME=VALUE": {gap, Options{Settings: []string{"mail_from=x"}}},
		"give both --nodes":                   {gap, Options{Nodes: 2}},
		"both --nodes and nodes give":         {gap, Options{Nodes: 2, Cores: 2, NodesFile: "a\n"}},
		"trace:1: job 1: ":                    {swf(1, 0, 0, 1, 2, 1, 1), Options{Nodes: 1, Cores: 1}},
	} {
		t.Run(want, func(t *testing.T) {
			if _, err := simulate(t, tt.trace, tt.options); err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestTheSampleStartsEveryJobAndBeatsOrderOfArrival(t *testing.T) {
	for _, tt := range []struct {
		name        string
		options     Options
		utilisation float64
	}{
		{"exact walltimes", Options{ExactWalltimes: true}, 0.9},
		// Over-estimates keep backfill from using the time in which the cluster empties for the widest job.
		{"walltimes of up to three times the run time", Options{}, 0.7},
	} {
		for seed := uint64(1); seed <= 3; seed++ {
			t.Run(fmt.Sprint(tt.name, ", seed ", seed), func(t *testing.T) {
				site, err := NewSite(tt.options)
				testbed.Check(t, err)
				r, err := Run(t.Context(), Sample(seed), site, &Progress{})
				testbed.Check(t, err)
				p, first := r.Policy, r.FirstCome
				if p.Waits.Jobs != 10_021 || p.Use.WhileWaiting < max(tt.utilisation, first.Use.WhileWaiting) ||
					p.Waits.Mean >= first.Waits.Mean {
					t.Errorf("%+v and %+v, against %+v and %+v in order of arrival", *p.Use, p.Waits, *first.Use, first.Waits)
				}
			})
		}
	}
}
