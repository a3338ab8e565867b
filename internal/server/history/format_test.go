package history

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// The backup in testdata must never be taken anew: every later release has to restore it. It has format 2, and is what
// the leader of several servers gives. Its history has format 1, with jobs 1 and 2. Job 3 is in the outbox, and 4
// waits.
func TestBackup2AndHistory1StayReadable(t *testing.T) {
	dir := home.Dir(t.TempDir())
	testbed.Check(t, dir.Create())
	backup, err := os.Open("testdata/backup2.tar.gz")
	testbed.Check(t, err)
	defer backup.Close()
	restored, err := store.Restore(backup, dir)
	testbed.Check(t, err)
	testbed.Equal(t, "the jobs that are held", 1, restored.Held)
	log, err := os.ReadFile(filepath.Join(dir.Accounting(), "20240922"))
	testbed.Check(t, err)
	testbed.Equal(t, "the accounting log", "09/22/2024 15:00:00;Q;4.head;queue=q1\n", string(log))

	db, err := store.Open(dir.Database())
	testbed.Check(t, err)
	defer db.Close()
	r := &rig{t: t, now: time.Date(2024, 9, 22, 15, 0, 0, 0, time.Local)}
	r.History = New(Options{Path: dir.History(), Outbox: db, Now: func() time.Time { return r.now }})
	defer r.close()
	r.SetDays(100)
	page, err := r.List(t.Context(), Query{WithJobs: true})
	testbed.Check(t, err)
	statuses := map[int64]int{}
	for _, job := range page.Jobs {
		statuses[job.ID.Seq] = *job.ExitStatus
	}
	testbed.Equal(t, "the exit statuses", map[int64]int{1: 0, 2: 3, 3: 0}, statuses)
	usage := r.usage(api.UsageQuery{Since: r.now.Unix() - 3*day, Until: r.now.Unix() + 3*day, By: api.PerUser})
	testbed.Equal(t, "the core-hours", 6.0, usage.Total.CoreHours)
}
