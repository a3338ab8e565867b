package fairshare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/backends"
)

const day = 24 * time.Hour

var (
	midnight = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	ann      = backends.Credentials{User: "ann", Group: "bio", Account: "grant"}
	bob      = backends.Credentials{User: "bob", Group: "bio"}
)

func daily() Policy {
	weights := map[backends.PartyKind]float64{backends.User: 10, backends.Group: 2, backends.Account: 1}
	return Policy{Enabled: true, Weights: weights, Interval: day, Depth: 3, Decay: 0.5}
}

func party(kind backends.PartyKind, name string) backends.Party {
	return backends.Party{Kind: kind, Name: name}
}

func hour(n int) time.Time { return midnight.Add(time.Duration(n) * time.Hour) }

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 1e-9)); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func coreHours(l *Ledger, now time.Time) (totals []float64) {
	for _, seconds := range l.Table(now).Totals {
		totals = append(totals, seconds/3600)
	}
	return totals
}

func TestUseFallsInTheIntervalsThatItSpans(t *testing.T) {
	for _, tt := range []struct {
		name string
		feed func(*Ledger)
		want []float64
	}{
		{"a finished job is split", func(l *Ledger) { l.End(ann, 2, hour(-26), hour(3)) }, []float64{6, 48, 4}},
		{"a running job counts until now", func(l *Ledger) { l.Begin(ann, 2, hour(-26)) }, []float64{24, 48, 4}},
		{"an end replaces the running count",
			func(l *Ledger) { l.Begin(ann, 2, hour(1)); l.End(ann, 2, hour(1), hour(2)) }, []float64{2, 0, 0}},
		{"a twin runs on", func(l *Ledger) {
			l.Begin(ann, 1, hour(1))
			l.Begin(ann, 1, hour(1))
			l.End(ann, 1, hour(1), hour(2))
		}, []float64{12, 0, 0}},
		{"use beyond the depth is left out", func(l *Ledger) { l.End(ann, 1, hour(-100), hour(-47)) }, []float64{0, 0, 1}},
		{"an end before the start is no use", func(l *Ledger) { l.End(ann, 1, hour(2), hour(1)) }, []float64{0, 0, 0}},
		{"negative cores are no use",
			func(l *Ledger) { l.Begin(ann, -1, hour(1)); l.End(bob, -1, hour(1), hour(2)) }, []float64{0, 0, 0}},
		{"a start in the future is no use yet",
			func(l *Ledger) { l.Begin(ann, 1, hour(13)); l.Begin(bob, 1, hour(11)) }, []float64{1, 0, 0}},
		{"the zero time fills the window and no more",
			func(l *Ledger) { l.End(ann, 1, time.Time{}, hour(1)) }, []float64{1, 24, 24}},
		{"the end of time is out of sight",
			func(l *Ledger) { l.End(ann, 1, hour(0), time.Unix(math.MaxInt64/2, 0)) }, []float64{0, 0, 0}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			fresh, watched := NewLedger(daily()), NewLedger(daily())
			watched.Points(hour(12))
			for _, l := range []*Ledger{fresh, watched} {
				tt.feed(l)
				equal(t, "core-hours", tt.want, coreHours(l, hour(12)))
			}
		})
	}
}

func TestPointsAreWeightTimesTargetLessShare(t *testing.T) {
	policy := daily()
	policy.Targets = map[backends.Party]Target{party("user", "ann"): {Percent: 30}, party("user", "cy"): {Percent: 5}}
	l := NewLedger(policy)
	l.End(ann, 2, hour(-2), hour(-1))
	l.End(bob, 3, hour(0), hour(1))
	equal(t, "the table", Table{
		Policy: policy, Start: midnight, Weights: []float64{1, 0.5, 0.25}, Totals: []float64{10800, 7200, 0},
		Rows: []Row{
			{party("user", "ann"), []float64{0, 7200, 0}, 25, 50, Target{Percent: 30}},
			{party("user", "bob"), []float64{10800, 0, 0}, 75, -750, Target{}},
			{party("user", "cy"), []float64{0, 0, 0}, 0, 50, Target{Percent: 5}},
			{party("group", "bio"), []float64{10800, 7200, 0}, 100, -200, Target{}},
			{party("account", ""), []float64{10800, 0, 0}, 75, -75, Target{}},
			{party("account", "grant"), []float64{0, 7200, 0}, 25, -25, Target{}},
		},
	}, l.Table(hour(12)))

	stranger := backends.Credentials{User: "di", Group: "geo", Account: "new"}
	points := l.Points(hour(12))
	l.End(stranger, 9, hour(0), hour(9))
	equal(t, "points from before the last job", []float64{-175, -1025, 0},
		[]float64{points(ann), points(bob), points(stranger)})

	policy.Enabled = false
	l.SetPolicy(policy)
	equal(t, "points without fair share", 0, l.Points(hour(12))(bob))
}

func TestTargetsDecideThePoints(t *testing.T) {
	type targets = map[backends.Party]Target
	both := func(bound Bound) targets { return targets{party("user", "DEFAULT"): {50, bound}} }
	for _, tt := range []struct {
		name     string
		policy   Policy
		ann, bob float64
	}{
		{"a default", Policy{Targets: both("")}, 250, -250},
		{"a party's own", Policy{Targets: targets{party("user", "DEFAULT"): {50, ""}, party("user", "bob"): {80, ""}}},
			250, 50},
		{"a floor", Policy{Targets: both(Floor)}, 250, 0},
		{"a ceiling", Policy{Targets: both(Ceiling)}, 0, -250},
		{"targets only", Policy{Targets: targets{party("user", "ann"): {20, ""}}, TargetsOnly: true}, -50, 0},
		{"relative", Policy{Targets: targets{party("user", "ann"): {20, ""}}, Relative: true}, -2.5, 0},
		{"a cap", Policy{Targets: both(""), Cap: new(100.0)}, 100, -250},
		{"no default for no account", Policy{Targets: targets{party("account", "DEFAULT"): {50, ""}}, TargetsOnly: true,
			Weights: map[backends.PartyKind]float64{backends.Account: 1}}, 25, 0},
	} {
		p := tt.policy
		p.Enabled, p.Interval, p.Depth = true, day, 1
		if p.Weights == nil {
			p.Weights = map[backends.PartyKind]float64{backends.User: 10}
		}
		l := NewLedger(p)
		l.End(ann, 0.5, hour(0), hour(1))
		l.Begin(bob, 1.5, hour(0))
		points := l.Points(hour(1))
		equal(t, tt.name, []float64{tt.ann, tt.bob}, []float64{points(ann), points(bob)})
	}
}

func TestOnlyWholeHoursWithinTheLongestWindowPassTheCheck(t *testing.T) {
	for _, tt := range []struct {
		interval time.Duration
		depth    int
		want     bool
	}{
		{time.Hour, 1, true}, {day, 180, true}, {day, 181, false}, {day, 0, false}, {0, 1, false},
		{90 * time.Minute, 1, false}, {day, math.MaxInt, false},
	} {
		policy := Policy{Interval: tt.interval, Depth: tt.depth}
		equal(t, fmt.Sprint(policy), tt.want, policy.Check() == nil)
		equal(t, "the refusal of the nearest", nil, policy.feasible().Check())
	}
}

func TestSourceReplacesOnlyItself(t *testing.T) {
	l, book := NewLedger(daily()), Book{}
	book.Charge(ann, 4, hour(0), hour(1))
	l.End(ann, 1, hour(0), hour(1))
	l.Replace("old", book)
	l.Replace("old", book)
	equal(t, "core-hours", []float64{5, 0, 0}, coreHours(l, hour(12)))
	l.Replace("old", nil)
	equal(t, "core-hours without the source", []float64{1, 0, 0}, coreHours(l, hour(12)))
}

func TestOldDaysArePrunedButTheLongestWindowStaysWhole(t *testing.T) {
	l := NewLedger(daily())
	for n := -400 * 24; n < 12; n += 12 {
		l.End(ann, 1, hour(n), hour(n+12))
	}
	equal(t, "the horizon", midnight.Add(-MaxWindow).Unix()/86400, l.Horizon())
	equal(t, "days kept", maxDays+1, len(l.days))
	l.SetPolicy(Policy{Interval: day, Depth: maxDays})
	equal(t, "core-hours", append([]float64{12}, slices.Repeat([]float64{24}, maxDays-1)...), coreHours(l, hour(12)))
}

func TestClockThatLeapsAheadAndBackErasesNothing(t *testing.T) {
	l, leap := NewLedger(daily()), midnight.AddDate(30, 0, 0)
	l.End(ann, 1, hour(0), hour(1))
	l.End(bob, 7, leap, leap.Add(time.Hour))
	equal(t, "core-hours after the leap", []float64{7, 0, 0}, coreHours(l, leap.Add(time.Hour)))
	equal(t, "core-hours once the clock is right", []float64{1, 0, 0}, coreHours(l, hour(12)))
}

// modelJob has no end while it runs.
type modelJob struct {
	Run
	ended time.Time
}

// modelPoints follows the definition, job by job and interval by interval.
func modelPoints(p Policy, jobs []modelJob, now time.Time, who backends.Credentials) float64 {
	var all float64
	used := map[backends.Party]float64{}
	length := p.Interval.Milliseconds()
	for _, job := range jobs {
		ended := job.ended
		if ended.IsZero() {
			ended = now
		}
		for age := range p.Depth {
			start := (now.UnixMilli()/length - int64(age)) * length
			overlap := max(min(ended.UnixMilli(), start+length)-max(job.Began.UnixMilli(), start), 0)
			amount := math.Pow(p.Decay, float64(age)) * job.Cores * float64(overlap)
			all += amount
			for _, party := range job.Who.Parties() {
				used[party] += amount
			}
		}
	}
	points := 0.0
	for _, party := range who.Parties() {
		points += p.Weights[party.Kind] * (p.Targets[party].Percent - percent(used[party], all))
	}
	return points
}

func TestPointsFollowTheDefinitionWhateverHappens(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		someone := func() backends.Credentials {
			return backends.Credentials{
				User: fmt.Sprint(random.IntN(6)), Group: fmt.Sprint(random.IntN(3)), Account: "ab"[:random.IntN(3)],
				Queue: fmt.Sprint(random.IntN(2)), QOS: "ab"[:random.IntN(3)],
			}
		}
		policy, now := daily(), midnight
		policy.Targets = map[backends.Party]Target{
			party("user", "1"): {Percent: 20}, party("group", "1"): {Percent: 40}, party("queue", "0"): {Percent: 10},
		}
		policy.Weights[backends.Queue], policy.Weights[backends.QOS] = 3, 4
		l := NewLedger(policy)
		var jobs []modelJob
		for step := range 200 {
			// One step in five sets the clock back.
			now = now.Add(time.Duration(random.Int64N(5*hourLength)-hourLength) * time.Millisecond)
			switch choice := random.IntN(20); {
			case choice == 0:
				policy.Interval = time.Duration(1+random.IntN(50)) * time.Hour
				policy.Depth = 1 + random.IntN(9)
				policy.Decay = float64(random.IntN(5)) / 4
				l.SetPolicy(policy)
			case choice < 8 || len(jobs) == 0:
				run := Run{Who: someone(), Cores: float64(1 + random.IntN(500)), Began: now}
				jobs = append(jobs, modelJob{Run: run})
				l.Begin(run.Who, run.Cores, run.Began)
			default:
				if job := &jobs[random.IntN(len(jobs))]; job.ended.IsZero() {
					job.ended = now
					l.End(job.Who, job.Cores, job.Began, now)
				}
			}
			who := someone()
			equal(t, fmt.Sprintf("seed %d, step %d", seed, step), modelPoints(policy, jobs, now, who), l.Points(now)(who))
		}
	}
}

func TestReadersKeepTheirPointsWhileJobsArrive(t *testing.T) {
	l := NewLedger(daily())
	l.End(ann, 1, hour(0), hour(1))
	points := l.Points(hour(12))
	var writer sync.WaitGroup
	writer.Go(func() {
		for n := range 2000 {
			l.Begin(backends.Credentials{User: fmt.Sprint(n)}, 1, hour(1))
		}
	})
	for range 2000 {
		equal(t, "points", -1300, points(ann))
	}
	writer.Wait()
}

// busyLedger has 1,000 users, each of whom has run all week and has ten jobs running.
func busyLedger() (*Ledger, []backends.Credentials) {
	policy := daily()
	policy.Depth = 7
	l := NewLedger(policy)
	var users []backends.Credentials
	for n := range 1000 {
		who := backends.Credentials{
			User: fmt.Sprint("user", n), Group: fmt.Sprint("group", n%100), Account: fmt.Sprint("account", n%200),
		}
		users = append(users, who)
		l.End(who, float64(1+n%64), hour(-7*24), hour(0))
		for job := range 10 {
			l.Begin(who, 4, hour(-job))
		}
	}
	return l, users
}

func BenchmarkPointsOfAThousandUsers(b *testing.B) {
	l, users := busyLedger()
	askAll := func(now time.Time) {
		points := l.Points(now)
		for _, who := range users {
			points(who)
		}
	}
	b.Run("snapshot", func(b *testing.B) {
		for b.Loop() {
			l.Points(hour(12))
		}
	})
	b.Run("all after a job ends", func(b *testing.B) {
		for b.Loop() {
			l.End(users[0], 1, hour(1), hour(2))
			askAll(hour(12))
		}
	})
	b.Run("all in a new interval", func(b *testing.B) {
		for n := 0; b.Loop(); n++ {
			askAll(hour(12 + n%2*24))
		}
	})
}
