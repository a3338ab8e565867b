package guard

import (
	"context"
	"errors"
	"testing"
)

// impatient never waits, so a request that would have to is refused.
func impatient() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func expectBusy(t *testing.T, what string, want bool, err error) {
	t.Helper()
	if _, busy := errors.AsType[Busy](err); busy != want || busy != (err != nil) {
		t.Fatalf("%s: got %v, want busy = %v", what, err, want)
	}
}

func TestAFullLaneHoldsUpOnlyItsUser(t *testing.T) {
	turns := NewTurns()
	for i, width := range widths {
		lane, width := Lane(i), int(width)
		var last *Turn
		for range width {
			turn, err := turns.Take(impatient(), 1, lane)
			expectBusy(t, "within the lane", false, err)
			turn.Pause()
			last = turn
		}
		_, err := turns.Take(impatient(), 1, lane)
		expectBusy(t, "past the lane", true, err)
		_, err = turns.Take(impatient(), 2, lane)
		expectBusy(t, "another user", false, err)
		last.End()
		_, err = turns.Take(impatient(), 1, lane)
		expectBusy(t, "after one has ended", false, err)
	}
}

func TestAUserComputesOnHalfTheCores(t *testing.T) {
	turns := NewTurns()
	turns.coresPerUser = 1
	first, _ := turns.Take(impatient(), 1, Reading)
	_, err := turns.Take(impatient(), 1, Reading)
	expectBusy(t, "while the first computes", true, err)
	first.Pause()
	_, err = turns.Take(impatient(), 1, Reading)
	expectBusy(t, "while the first writes", false, err)
	expectBusy(t, "the first again", true, first.Resume(impatient()))
}

func TestDearRequestsAndLargeBodiesWaitOnlyForTheirUsersOwn(t *testing.T) {
	for what, claim := range map[string]func(*Turn) error{
		"a costly request": func(turn *Turn) error { return turn.MarkCostly(impatient()) },
		"a large body":     func(turn *Turn) error { return turn.Reserve(impatient(), BodyBudget/2+1) },
	} {
		turns := NewTurns()
		take := func(uid uint32) *Turn {
			turn, _ := turns.Take(impatient(), uid, Submitting)
			return turn
		}
		first := take(1)
		expectBusy(t, what, false, claim(first))
		expectBusy(t, what+", again", true, claim(take(1)))
		expectBusy(t, what+" of another user", false, claim(take(2)))
		first.End()
		expectBusy(t, what+" after the first", false, claim(take(1)))
	}
}

func TestEachHolderLeavesAsManyConnectionsAsItTakes(t *testing.T) {
	pool := NewConnections()
	pool.free, pool.own = 64, User(0)
	for i, want := range []int{32, 16, 8} {
		got := 0
		for pool.admitUser(&Conn{pool: pool, peer: uint32(i + 1)}) == nil {
			got++
		}
		if got != want {
			t.Errorf("user %d got %d connections, want %d", i+1, got, want)
		}
	}
	remote := &Conn{pool: pool}
	pool.add(remote, Holder{address: "far"})
	expectBusy(t, "a job or host for a user who has their share", true, remote.CountAgainst(User(1)))
	expectBusy(t, "for another user", false, remote.CountAgainst(User(4)))
}
