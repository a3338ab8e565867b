package history

import (
	"database/sql"
	"os"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const historyFile = `"$PBSGATE_HOME"/server_priv/history.db`

func (s site) openFile() *sql.DB {
	db, err := sql.Open("sqlite", s.State.History()+"?_pragma=busy_timeout(60000)&_txlock=immediate")
	s.Check(err)
	return db
}

func TestTroubleStopsNoJobAndLosesNone(t *testing.T) {
	s := newSite(t, testbed.Options{})
	s.finish("true", "-N", "first")
	s.Equal("at first", "first succeeded", s.list(""))

	db := s.openFile()
	lock, err := db.Begin()
	s.Check(err)
	s.finish("true", "-N", "locked")
	s.Expect(s.Run("qhist"), 0, "first", "the latest jobs are missing")
	s.Expect(s.RunManager("pbsgate doctor"), 1, "FAIL  server: history", "locked by another program")
	s.Check(lock.Rollback())
	s.Equal("after the lock", "first succeeded, locked succeeded", s.list(""))

	s.Manage("pbsgate down")
	_, err = db.Exec("PRAGMA user_version = 99")
	s.Check(err)
	s.Check(db.Close())
	before := s.Manage("cksum " + historyFile)
	s.Expect(s.RunManager("pbsgate up"), 0, "has format 99")
	s.finish("true", "-N", "newer")
	s.Refused(s.Run("qhist"), "run the newer pbsgate")
	s.Manage("pbsgate down")
	s.Equal("the newer file", before, s.Manage("cksum "+historyFile))

	s.Manage("yes | head -c 65536 >" + historyFile)
	s.Up()
	s.Must("qdel $(echo true | qsub -h -N unlogged)")
	s.Expect(s.Run("pbsgate status"), 0, "is damaged")
	s.Expect(s.RunManager("pbsgate backup saved"), 0, "the history could not be copied")
	s.Check(os.Remove(s.State.History()))
	s.Until("! pbsgate status | grep ^history")
	s.Equal("in a new file", "first succeeded, locked succeeded, newer succeeded, unlogged deleted", s.list(""))
}

func TestAFullDiskLosesNoJob(t *testing.T) {
	testbed.NeedMount(t)
	s := newSite(t, testbed.Options{})
	disk := testbed.NewDisk(t)
	s.Check(os.Symlink(disk.Dir()+"/history.db", s.State.History()))
	s.finish("true", "-N", "before")
	s.Equal("at first", "before succeeded", s.list(""))
	disk.Fill()
	s.finish("true", "-N", "during")
	s.Expect(s.RunManager("pbsgate doctor"), 1, "the space on its disk")
	s.KillServer()
	disk.Free()
	s.Up()
	s.Equal("with room again", "before succeeded, during succeeded", s.list(""))
	s.Manage("pbsgate down")
}

func TestARestoreBringsTheHistoryBack(t *testing.T) {
	s := newSite(t, testbed.Options{})
	array := s.finish(`[ -e "$PBS_O_WORKDIR/mended" ]`, "-t", "1", "-N", "saved")
	s.Manage("pbsgate backup archive")
	since := s.finish("true", "-N", "since")
	s.Until("tracejob -s " + since + " | grep -q Exit_status")
	s.KillServer()
	s.Manage("pbsgate restore --force archive && pbsgate up")
	s.Until("! pbsgate status | grep ^history")
	s.Equal("the history", "saved-1 failed, since succeeded", s.list(""))
	again := s.awaitGone(s.Must("touch mended; qrerun --failed '" + array + "'"))
	s.Equal("the new array", "saved-1 succeeded", s.list("'"+again+"'"))
}
