package triage

import (
	"fmt"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

var dawn = time.Unix(1_800_000_000, 0)

func keyOf(job int) backends.Key { return backends.Key{Job: int64(job)} }

func failure(job int, user, host string) Failure {
	return Failure{Key: keyOf(job), User: user, Host: host, Reason: "broken", Nodes: 100}
}

func expectRest(t *testing.T, l *Ledger, now time.Time, want time.Duration) {
	t.Helper()
	testbed.Equal(t, "how long n1 is out", want, max(l.Condition("n1", now).OutUntil.Sub(now), 0))
}

func TestNodeIsBlamedOnceItsJobsStartElsewhere(t *testing.T) {
	var l Ledger
	for job := range 3 {
		l.Fail(failure(job, "ann", "n1"), dawn)
	}
	for job := range 3 {
		expectRest(t, &l, dawn, 0)
		l.Start(keyOf(job), "n2", dawn)
	}
	expectRest(t, &l, dawn, time.Minute)

	later := dawn.Add(time.Minute)
	expectRest(t, &l, later, 0)
	l.Fail(failure(4, "ann", "n1"), later)
	expectRest(t, &l, later, 2*time.Minute)
	l.Start(keyOf(5), "n1", later)
	expectRest(t, &l, later, 0)
}

func TestSeveralUsersBlameANodeUntilTheyFailElsewhere(t *testing.T) {
	var l Ledger
	for job, user := range []string{"ann", "ann", "bob"} {
		l.Fail(failure(job, user, "n1"), dawn)
	}
	expectRest(t, &l, dawn, time.Minute)
	l.Fail(failure(2, "bob", "n2"), dawn)
	expectRest(t, &l, dawn, 0)
}

func TestRetriesAreBounded(t *testing.T) {
	for name, tt := range map[string]struct {
		change func(f *Failure, try int)
		want   int
	}{
		"on ever new nodes":     {func(f *Failure, try int) { f.Host = fmt.Sprint("n", try) }, 8},
		"on all of two nodes":   {func(f *Failure, try int) { f.Host, f.Nodes = fmt.Sprint("n", try%2), 2 }, 2},
		"with no other to take": {func(f *Failure, _ int) { f.Cornered = true }, 10},
	} {
		t.Run(name, func(t *testing.T) {
			var l Ledger
			for try := 1; try <= tt.want; try++ {
				f := failure(1, "ann", "n1")
				tt.change(&f, try)
				testbed.Equal(t, fmt.Sprintf("whether failure %d counts", try), try == tt.want, l.Fail(f, dawn))
			}
		})
	}
}

func TestJobKeepsOffAWholeBrokenRackIfItCan(t *testing.T) {
	var l Ledger
	for job, host := range []string{"n1", "n2", "n3"} {
		l.Fail(failure(job, "ann", host), dawn)
	}
	for fits, hosts := range map[bool][]string{true: {"n1", "n2", "n3"}, false: {"n1"}} {
		got, _ := l.Detour(keyOf(0), dawn, func([]string) bool { return fits })
		testbed.Equal(t, "the detour", Detour{hosts, dawn.Add(2 * time.Second), failure(0, "ann", "n1")}, got)
	}
	if _, found := l.Detour(keyOf(0), dawn.Add(2*time.Second), nil); found {
		t.Error("the detour outlasts its pause")
	}
}
