package outbox

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestEachRecordIsLoggedOnceWhateverBefallsTheCopier(t *testing.T) {
	noon := time.Date(2030, time.March, 4, 12, 0, 0, 0, time.Local)
	for name, befall := range map[string]func(*testing.T, *recordCopier) *recordCopier{
		"nothing": func(_ *testing.T, c *recordCopier) *recordCopier { return c },
		"the server is killed": func(t *testing.T, c *recordCopier) *recordCopier {
			must(t, c.log.Sync())
			return newRecordCopier(c.db, c.log.Log)
		},
		"the log is away": func(t *testing.T, c *recordCopier) *recordCopier {
			folder := string(c.log.Log)
			must(t, c.log.Sync())
			must(t, os.Rename(folder, folder+".away"))
			if _, err := c.copyBatch(); err == nil {
				t.Error("there was no error")
			}
			must(t, os.Rename(folder+".away", folder))
			return c
		},
	} {
		t.Run(name, func(t *testing.T) {
			db, err := store.Open(filepath.Join(t.TempDir(), "db"))
			must(t, err)
			defer db.Close()
			c := newRecordCopier(db, accounting.Log(t.TempDir()))
			var posted []store.Message
			for round, count := range []int{3, 4, maxUnsettled - 9, 5, 2 * maxUnsettled, 1} {
				first, day := len(posted), noon.AddDate(0, 0, round/4)
				for range count {
					posted = append(posted,
						store.Message{Box: store.Accounting, Time: day.Unix(), Text: "S;1.h;n=" + strconv.Itoa(len(posted))})
				}
				must(t, db.Commit(&store.Change{Messages: posted[first:]}))
				c = befall(t, c)
				_, err := c.copyBatch()
				must(t, err)
			}
			busy := true
			for busy {
				busy, err = c.copyBatch()
				must(t, err)
				must(t, c.settle())
			}
			logged, err := c.log.Log.Find(pbs.ID{Seq: 1, Index: pbs.Plain}, noon.AddDate(0, 0, 1), 2)
			must(t, err)
			left, err := db.Messages(store.Accounting, 0, 1)
			must(t, err)
			testbed.Equal(t, "the log", store.Entries(posted), logged)
			testbed.Equal(t, "the records left in the outbox", 0, len(left))
		})
	}
}
