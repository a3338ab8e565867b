package replica

import (
	"os"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func (m *server) awaitEmptyOutboxes() {
	m.site.until(m.name+" has emptied its outboxes", func() bool {
		records, recordsErr := m.db.Messages(store.Accounting, 0, 1)
		endings, endingsErr := m.db.Endings(0, 1)
		return recordsErr == nil && endingsErr == nil && len(records)+len(endings) == 0
	})
}

func TestAServerTooFarBehindForTheLogGetsEachRecordOnce(t *testing.T) {
	for name, meanwhile := range map[string]func(leader *server){
		"with the latest records in both the files and the outboxes": func(*server) {},
		"with empty outboxes": (*server).awaitEmptyOutboxes,
		"from a leader whose history is damaged": func(leader *server) {
			leader.awaitEmptyOutboxes()
			leader.serving.retire()
			must(leader.site.t, os.WriteFile(leader.dir.History(), []byte("This is no database."), 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			a, _, c := s.three()
			a.end(3)
			s.until("c has written them", func() bool { return len(loggedJobs(t, c.dir)) == 3 })
			c.awaitEmptyOutboxes()
			c.setCutOff(true)
			a.outrun()
			meanwhile(a)
			c.setCutOff(false)
			a.end(3)
			s.until("c has caught up", func() bool { return len(storedJobs(t, c.db)) == int(s.ended) })
			s.checkWhole(c)
		})
	}
}

func TestRecordsThatTheLeaderHasNotWrittenAreNotWrittenTwiceAfterABackup(t *testing.T) {
	s := newSite(t)
	a, _, c := s.three()
	a.serving.retire()
	// More than one batch, which is all that is looked for at the end of a file.
	change := &store.Change{}
	for range 1100 {
		s.ended++
		one := ending(s.ended)
		if change.Jobs == nil {
			change.Jobs = one.Jobs
		}
		change.Jobs[one.Endings[0].Job.ID] = one.Endings[0].Job
		change.Messages, change.Endings = append(change.Messages, one.Messages...), append(change.Endings, one.Endings...)
	}
	must(t, a.db.Commit(change))
	s.until("c has written them", func() bool { return len(loggedJobs(t, c.dir)) == 1100 })
	c.stop()
	a.outrun()
	s.checkWhole(a.awaitCopy(c.start()))
}

// awaitCopy waits until another server has this one's database, and returns that other.
func (m *server) awaitCopy(other *server) *server {
	want, err := m.db.Position()
	must(m.site.t, err)
	m.site.until(other.name+" has caught up", func() bool {
		position, err := other.db.Position()
		return err == nil && position == want
	})
	other.awaitEmptyOutboxes()
	return other
}

func TestAFormerLeadersOverruledEntryStaysOutAfterABackup(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	a.end(2)
	a.setCutOff(true)
	last, db := a.raft.LastIndex(), a.db
	committed := make(chan error, 1)
	go func() { committed <- db.Commit(ending(9999)) }()
	s.until("a has the entry on its own disk", func() bool { return a.raft.LastIndex() > last })
	must(t, a.Close())
	wantError(t, "the commit", store.ErrInDoubt, <-committed)
	a.stop()
	next := s.elect(b, c)
	next.outrun()
	a.start().setCutOff(false)
	next.end(2)
	s.checkWhole(next, a)
}

func TestAServerThatWasSentABackupCanLeadAndSendItOn(t *testing.T) {
	s := newSite(t)
	a, b, c := s.three()
	c.stop()
	a.outrun()
	a.awaitCopy(c.start())
	b.stop()
	a.end(1)
	s.until("c is level", func() bool { return a.peers.isFit(c.id) })
	must(t, a.HandOver(t.Context()))
	must(t, c.awaitLead())
	c.serve()
	d := s.newServer("d").start()
	c.admit(d)
	c.end(2)
	s.checkWhole(c, d)
}

func TestJobsThatAreLoadedIntoTheLeadersHistoryReachTheOthers(t *testing.T) {
	s := newSite(t)
	a, b, _ := s.three()
	message := ending(7).Messages[0]
	job, err := accounting.ParseEnded(time.Unix(message.Time, 0).Format("01/02/2006 15:04:05;") + message.Text)
	must(t, err)
	loaded, err := a.serving.past.Load(t.Context(), []*accounting.Job{job}, "former")
	must(t, err)
	testbed.Equal(t, "the jobs added", 1, loaded.Added)
	a.awaitCopy(b).chores.retire()
	a.serving.retire()
	for _, m := range []*server{a, b} {
		testbed.Equal(t, m.name+"'s history", []int64{7}, settled(t, m.dir, m.db))
	}
}
