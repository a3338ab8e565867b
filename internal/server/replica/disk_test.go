package replica

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// onDisk returns a server that has a file system to itself.
func (s *site) onDisk(name string) (*server, testbed.Disk) {
	disk := testbed.NewDisk(s.t)
	return s.serverIn(name, home.Dir(disk.Dir()+"/state")), disk
}

// bulky is a change that fits into no page that a file has free.
func bulky() *store.Change {
	return &store.Change{Payloads: map[int64]*backends.Payload{1: {Script: strings.Repeat("#", 1<<20)}}}
}

func TestAStandbyWithAFullDiskHoldsUpNothingAndCatchesUp(t *testing.T) {
	s := newSite(t)
	c, disk := s.onDisk("c")
	a, b := s.newServer("a"), s.newServer("b").start()
	a.found(a.single())
	a.admit(b)
	a.admit(c.start())
	a.end(2)
	disk.Fill()
	must(t, a.db.Commit(bulky()))
	a.outrun()
	s.until("a tells of it", func() bool { return strings.Contains(a.healthOf("c").Trouble, "no space") })
	// It must still be able to note a new term.
	s.until("b is level", func() bool { return a.peers.isFit(b.id) })
	must(t, a.HandOver(t.Context()))
	must(t, b.awaitLead())
	b.serve()
	s.until("c is in the new term", func() bool { return c.raft.CurrentTerm() == b.Term() })
	disk.Free()
	b.end(2)
	s.checkWhole(b, c)
}

func TestALeaderWithAFullDiskHandsTheLeadOver(t *testing.T) {
	s := newSite(t)
	a, disk := s.onDisk("a")
	b, c := s.newServer("b").start(), s.newServer("c").start()
	a.found(a.single())
	a.admit(b)
	a.admit(c)
	a.end(2)
	s.awaitVoters("a b c", b, c)
	disk.Fill()
	<-a.Ended()
	next := b
	s.until("another server is elected", func() bool {
		if c.raft.State() == raft.Leader {
			next = c
		}
		return next.raft.State() == raft.Leader
	})
	must(t, next.awaitLead())
	next.serve()
	next.end(2)
	a.stop()
	a.start()
	disk.Free()
	s.checkWhole(next, a)
}

func TestWithEveryDiskFullTheLeaderRefusesChangesAndGoesOn(t *testing.T) {
	s := newSite(t)
	a, disk := s.onDisk("a")
	a.found(a.single())
	a.end(2)
	s.until("a has written its records", func() bool { return len(loggedJobs(t, a.dir)) == 2 })
	disk.Fill()
	wantError(t, "a commit", syscall.ENOSPC, a.db.Commit(ending(99)))
	must(t, a.Confirm(t.Context()))
	disk.Free()
	a.end(1)
	s.checkWhole(a)
}

func TestALeaderWhoseDiskHangsGivesUpTheLead(t *testing.T) {
	s := newSite(t)
	a, _, _ := s.three()
	a.disk.mu.Lock()
	a.disk.log.began = time.Now().Add(-2 * s.pace.hung)
	a.disk.mu.Unlock()
	<-a.Ended()
}
