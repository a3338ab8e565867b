package replica

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestASingleServerGrowsWhileItCommits(t *testing.T) {
	s := newSite(t)
	a := s.newServer("a")
	db := a.single()
	ctx, stop := context.WithCancel(t.Context())
	var committing sync.WaitGroup
	committing.Go(func() {
		for ; daemon.Pause(ctx, time.Millisecond); s.ended++ {
			if err := db.Commit(ending(s.ended + 1)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	a.found(db)
	b, c := s.newServer("b").start(), s.newServer("c").start()
	a.admit(b)
	a.admit(c)
	stop()
	committing.Wait()
	a.end(1)
	s.checkWhole(a, b, c)
	instance, err := c.Instance()
	must(t, err)
	testbed.Equal(t, "the instance", "instance", instance)
}

func TestTheNextLeaderHasEveryAcknowledgedChange(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	c.setCutOff(true)
	a.end(3)
	first := a.Term()
	a.stop()
	c.setCutOff(false)
	testbed.Equal(t, "the one that can be elected", "b", s.elect(c, b).name)
	testbed.Equal(t, "its jobs when it begins to lead", s.wanted(), storedJobs(t, b.db))
	testbed.Equal(t, "whether the term has risen", true, b.Term() > first)
	b.end(2)
	s.checkWhole(b, c, a.start())
}

func TestServersElectALeaderByThemselves(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	a.end(2)
	a.stop()
	b.stop()
	c.stop()
	s.pace.silence = 300 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	elected := make(chan *server, 2)
	var standing sync.WaitGroup
	for _, m := range []*server{b.start(), c.start()} {
		standing.Go(func() {
			if m.Lead(ctx) == nil {
				elected <- m
				cancel()
			}
		})
	}
	standing.Wait()
	if len(elected) == 0 {
		t.Fatal("no server is elected")
	}
	testbed.Equal(t, "the leader's jobs", s.wanted(), storedJobs(t, (<-elected).db))
}

func TestALeaderThatIsCutOffConfirmsAndCommitsNothing(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	a.end(2)
	must(t, a.Confirm(t.Context()))
	a.setCutOff(true)
	last := a.raft.LastIndex()
	committed, confirmed := make(chan error, 1), make(chan error, 1)
	go func() { committed <- a.db.Commit(ending(99)) }()
	go func() { confirmed <- a.Confirm(t.Context()) }()
	s.until("a has the entry on its own disk", func() bool { return a.raft.LastIndex() > last })
	next := s.elect(b, c)
	next.end(2)
	testbed.Equal(t, "the answers while it is cut off", 0, len(committed)+len(confirmed))

	a.setCutOff(false)
	wantError(t, "the confirmation", ErrNotLeading, <-confirmed)
	wantError(t, "the commit", store.ErrInDoubt, <-committed)
	<-a.Ended()
	wantError(t, "a later commit", ErrNotLeading, a.db.Commit(ending(98)))
	a.stop()
	s.checkWhole(next, a.start())
}

func TestAMemberWithoutAVoteConfirmsNothing(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	// This keeps it from getting its vote back.
	a.changing.Lock()
	must(t, a.raft.DemoteVoter(c.id, 0, 0).Error())
	b.setCutOff(true)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	wantError(t, "the confirmation", context.DeadlineExceeded, a.Confirm(ctx))
}

func TestAStandbyCommitsNothing(t *testing.T) {
	_, b, _ := newSite(t).three()
	wantError(t, "the commit", ErrNotLeading, b.db.Commit(ending(1)))
	wantError(t, "the confirmation", ErrNotLeading, b.Confirm(t.Context()))
}

func TestTheLeadIsHandedToAServerThatRuns(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	a.end(2)
	b.stop()
	s.until("c is level", func() bool { return a.peers.isFit(c.id) })
	must(t, a.HandOver(t.Context()))
	<-a.Ended()
	must(t, c.awaitLead())
	c.serve()
	c.end(1)
	s.checkWhole(c, b.start())
}
