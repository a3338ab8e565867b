package outbox

import (
	"errors"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// The log is synced, and the outbox trimmed, when either of these is reached.
const (
	maxUnsettled = 1000
	settleDelay  = time.Second
)

// recordCopier copies accounting records from their outbox to the log. A record leaves the outbox only when the log has
// been synced, so nothing depends on how soon that is. One batch covers all that a crash can leave in both.
type recordCopier struct {
	db  *store.Store
	log accounting.Writer
	// The log and the outbox both have the unsettled records.
	// The first was written at since, and last numbers the last.
	unsettled int
	since     time.Time
	last      uint64
	// unsure is set if the log may end with records that are not counted.
	unsure bool
}

func newRecordCopier(db *store.Store, log accounting.Log) *recordCopier {
	return &recordCopier{db: db, log: accounting.Writer{Log: log}, unsure: true}
}

// copyBatch reports whether it must be called again even if nothing is posted.
func (c *recordCopier) copyBatch() (busy bool, err error) {
	err = c.write()
	busy = c.unsettled > 0
	if err == nil && (c.unsettled == maxUnsettled || time.Since(c.since) >= settleDelay) {
		err = c.settle()
	}
	c.unsure = err != nil
	if c.unsure {
		c.unsettled, c.last = 0, 0
		err = errors.Join(err, c.log.Sync())
	}
	return busy, err
}

func (c *recordCopier) write() error {
	messages, err := c.db.Messages(store.Accounting, c.last, maxUnsettled-c.unsettled)
	if err != nil || len(messages) == 0 {
		return err
	}
	if c.unsettled == 0 {
		c.since = time.Now()
	}
	c.unsettled, c.last = c.unsettled+len(messages), messages[len(messages)-1].Number
	return c.log.Write(store.Entries(messages), c.unsure)
}

func (c *recordCopier) settle() error {
	if c.unsettled == 0 {
		return nil
	}
	c.unsettled = 0
	if err := c.log.Sync(); err != nil {
		return err
	}
	return c.db.Trim(store.Accounting, c.last)
}
