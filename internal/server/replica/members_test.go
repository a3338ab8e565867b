package replica

import (
	"bytes"
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func (m *server) healthOf(name string) Health {
	for _, h := range m.Health() {
		if h.Name == name {
			return h
		}
	}
	return Health{}
}

// outcome returns why a server that is started does not go on.
func (m *server) outcome() error {
	if err := m.tryStart(); err != nil {
		return err
	}
	return m.awaitLead()
}

func TestHealthShowsWhoIsAwayAndHowFarBehind(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	s.until("c is level", func() bool { return a.healthOf("c").Lag == 0 && c.raft.LastIndex() == a.raft.LastIndex() })
	a.peers.askAll(t.Context())
	c.stop()
	a.end(5)
	for _, m := range []*server{a, b} {
		s.until(m.name+" sees that c lacks five entries", func() bool {
			h := m.healthOf("c")
			return !h.Reachable && h.Lag >= 5 && m.healthOf("a").Leads
		})
	}
	testbed.Equal(t, "c's lag", uint64(5), a.healthOf("c").Lag)
	c.start()
	s.until("c is back", func() bool { h := a.healthOf("c"); return h.Reachable && h.Lag == 0 })
}

func TestARemovedServerStops(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	wantError(t, "an unknown name", ErrNoMember, a.Remove(t.Context(), "d"))
	must(t, a.Remove(t.Context(), "c"))
	wantError(t, "the removed server", ErrRemoved, c.awaitLead())
	s.awaitVoters("a b", a, b)
	c.stop()
	wantError(t, "its next start", ErrRemoved, c.outcome())
}

func TestAServerThatWasRemovedWhileAwayDisturbsNothing(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	c.stop()
	must(t, a.Remove(t.Context(), "c"))
	a.end(2)
	wantError(t, "its start", ErrRemoved, c.outcome())
	a.end(2)
	s.checkWhole(a, b)
}

func TestARemovalMustLeaveAMajority(t *testing.T) {
	s := newSite(t)
	a, _, c := s.three()
	c.stop()
	wantWords(t, a.Remove(t.Context(), "b"), "no majority")
	must(t, a.Remove(t.Context(), "c"))
	must(t, a.Remove(t.Context(), "b"))
	a.end(1)
	s.checkWhole(a)
}

func TestTheNextLeaderFinishesARemoval(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	a.changing.Lock()
	must(t, a.db.Commit(&store.Change{Retired: []string{string(c.id)}}))
	c.stop()
	s.until("b is level", func() bool { return a.peers.isFit(b.id) })
	must(t, a.HandOver(t.Context()))
	must(t, b.awaitLead())
	s.awaitVoters("a b", b)
}

func TestAServerThatLostItsDiskHasNoVoteUntilItIsAddedAgain(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	a.end(3)
	c.stop()
	c = s.newServer("c").start()
	s.until("a tells of it", func() bool { return a.healthOf("c").Trouble != "" })
	testbed.Equal(t, "whether it counts", false, a.healthOf("c").Reachable)
	testbed.Equal(t, "the entries that it was sent", uint64(0), c.raft.LastIndex())
	a.admit(c)
	s.awaitVoters("a b c", a)
	a.end(3)
	s.checkWhole(a, b, c)
}

func TestAServerIsAddedOnlyUnderItsOwnName(t *testing.T) {
	a, _, _ := newSite(t).three()
	wantWords(t, a.Add(t.Context(), "d", "b"), "the server there is b")
	testbed.Equal(t, "the voters", "a b c", a.voters())
}

func TestALoneSurvivorGoesOn(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	c.stop()
	a.end(3)
	term := a.Term()
	_, err := GoOnAlone(b.dir)
	wantWords(t, err, "in use")
	a.stop()
	b.stop()
	former, err := GoOnAlone(b.dir)
	must(t, err)
	testbed.Equal(t, "the servers that it leaves", []string{"a", "c"}, former)

	must(t, b.outcome())
	b.serve()
	_, next, err := b.db.Load(func(*pbs.Job) {})
	must(t, err)
	testbed.Equal(t, "the next job", int64(1_000_004), next)
	testbed.Equal(t, "whether the term has leapt", true, b.Term() > term+100)
	wantError(t, "a former server", ErrRemoved, a.outcome())
	d := s.newServer("d").start()
	b.admit(d)
	b.end(2)
	s.checkWhole(b, d)
}

func TestGoingOnAloneCanBeRepeatedAfterACrash(t *testing.T) {
	s := newSite(t)
	a, _, _ := s.three()
	a.end(2)
	must(t, a.log.revise(func(head *header, _ *bolt.Bucket) error { head.Seceding = true; return nil }))
	a.stop()
	wantWords(t, a.tryStart(), "run that command again")
	_, err := GoOnAlone(a.dir)
	must(t, err)
	must(t, a.outcome())
	s.checkWhole(a)
}

func TestAServerWithoutTheStateCannotGoOnAlone(t *testing.T) {
	m := newSite(t).newServer("a").start()
	m.stop()
	_, err := GoOnAlone(m.dir)
	wantWords(t, err, "has not been sent the state")
}

func TestAFoundingThatWasCutShortIsCompleted(t *testing.T) {
	s := newSite(t)
	a := s.newServer("a")
	db := a.single()
	must(t, db.Commit(ending(1)))
	s.ended++
	must(t, db.Close())
	id := newID("a")
	must(t, createFolder(a.dir, header{ID: id, Mark: soleMark(id, "a", store.FirstPosition, 1), Instance: "instance"}))
	must(t, a.outcome())
	a.serve()
	a.end(1)
	s.checkWhole(a)
}

func TestABackupOfAGroupRestoresAsASingleServerWhoseTermsGoOnRising(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	a.end(3)
	var backup bytes.Buffer
	must(t, a.writeArchive(t.Context(), &backup))
	term := a.Term()
	for _, m := range []*server{a, b, c} {
		m.stop()
	}
	// The second time, it replaces what has come of the first.
	for _, dir := range []home.Dir{b.dir, b.dir} {
		_, err := store.Restore(bytes.NewReader(backup.Bytes()), dir)
		must(t, err)
		testbed.Equal(t, "whether it is one of several", false, Exists(dir))
		db, err := store.Open(dir.Database())
		must(t, err)
		b.found(db)
		testbed.Equal(t, "whether the term has leapt", true, b.Term() > term+100)
		term = b.Term()
		s.checkWhole(b)
		b.stop()
	}
}

func TestHalfOfAServersStateIsRefused(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	a.end(1)
	b.stop()
	c.stop()
	must(t, os.Remove(b.dir.Database()))
	wantWords(t, b.tryStart(), "is older than the servers' log")
	must(t, os.RemoveAll(store.ReplicaFolder(c.dir)))
	wantWords(t, c.tryStart(), "no log of the servers")
	_, err := store.Open(c.dir.Database())
	wantWords(t, err, "belongs to one of several servers")
}
