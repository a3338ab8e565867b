package server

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

// scribe copies accounting records from their outbox to the log. A record leaves the outbox only when the log has been
// synced, so nothing depends on how soon that is. One batch covers all that a crash can leave in both.
type scribe struct {
	db  *store.Store
	log accounting.Writer
	// The log and the outbox both have the unsettled records. The first was written at since, and last numbers the last.
	unsettled int
	since     time.Time
	last      uint64
	// unsure is set if the log may end with records that are not counted.
	unsure bool
}

func newScribe(db *store.Store, log accounting.Log) *scribe {
	return &scribe{db: db, log: accounting.Writer{Log: log}, unsure: true}
}

// copyBatch reports whether it must be called again even if nothing is posted.
func (s *scribe) copyBatch() (busy bool, err error) {
	err = s.write()
	busy = s.unsettled > 0
	if err == nil && (s.unsettled == maxUnsettled || time.Since(s.since) >= settleDelay) {
		err = s.settle()
	}
	if s.unsure = err != nil; s.unsure {
		s.unsettled, s.last = 0, 0
		err = errors.Join(err, s.log.Sync())
	}
	return busy, err
}

func (s *scribe) write() error {
	messages, err := s.db.Messages(store.Accounting, s.last, maxUnsettled-s.unsettled)
	if err != nil || len(messages) == 0 {
		return err
	}
	if s.unsettled == 0 {
		s.since = time.Now()
	}
	s.unsettled, s.last = s.unsettled+len(messages), messages[len(messages)-1].Number
	return s.log.Write(store.Entries(messages), s.unsure)
}

func (s *scribe) settle() error {
	if s.unsettled == 0 {
		return nil
	}
	s.unsettled = 0
	if err := s.log.Sync(); err != nil {
		return err
	}
	return s.db.Trim(store.Accounting, s.last)
}
