// Package outbox passes on the accounting records and mail that commits have posted in the store. [ComposeMail] decides
// who is told about a job's event and words the mail as Torque does, and a [Sender] empties the outboxes.
package outbox

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// batchPause follows each batch, so that a busy server passes on many records at a time.
	batchPause = 20 * time.Millisecond
	retryDelay = 5 * time.Second
)

// Sender passes on what commits have posted. An accounting record is written exactly once. A mail is tried once,
// and sent twice only if the server is killed at that moment.
type Sender struct {
	db         *store.Store
	accounting accounting.Log
	log        zerolog.Logger
	posted     map[store.Box]chan struct{}
	// mailed numbers the last mail tried, which a full disk may keep in its outbox.
	mailed uint64
}

// NewSender returns a sender that does not run yet.
func NewSender(db *store.Store, records accounting.Log, log zerolog.Logger) *Sender {
	posted := map[store.Box]chan struct{}{store.Accounting: make(chan struct{}, 1), store.Mail: make(chan struct{}, 1)}
	return &Sender{db: db, accounting: records, log: log, posted: posted}
}

// Wake says that a commit has posted to the box. It does not block.
func (s *Sender) Wake(box store.Box) {
	select {
	case s.posted[box] <- struct{}{}:
	default:
	}
}

// Run empties the outboxes until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() { s.RunAccounting(ctx) })
	both.Go(func() { s.drain(ctx, store.Mail, func() (bool, error) { return s.sendMail(ctx) }) })
	both.Wait()
}

// RunAccounting is [Sender.Run] for a standby server, which leaves the mail to the leader.
func (s *Sender) RunAccounting(ctx context.Context) {
	copier := newRecordCopier(s.db, s.accounting)
	s.drain(ctx, store.Accounting, copier.copyBatch)
	if err := copier.settle(); err != nil {
		s.log.Warn().Err(err).Msg("The latest accounting records stay in the database until the next start.")
	}
}

// drain calls pass after each post, and for as long as it is busy.
func (s *Sender) drain(ctx context.Context, box store.Box, pass func() (busy bool, err error)) {
	for {
		var resume <-chan time.Time
		var more <-chan struct{}
		switch busy, err := pass(); {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.log.Error().Err(err).Str("outbox", string(box)).
				Msg("Records cannot be passed on, and are kept until they can. Check the disk's space and rights.")
			resume = time.After(retryDelay)
		case busy:
			resume = time.After(batchPause)
		default:
			more = s.posted[box]
		}
		select {
		case <-ctx.Done():
			return
		case <-more:
		case <-resume:
		}
	}
}

// sendMail sends the oldest mail, and reports whether there was one.
func (s *Sender) sendMail(ctx context.Context) (bool, error) {
	messages, err := s.db.Messages(store.Mail, 0, 1)
	if err != nil || len(messages) == 0 {
		return false, err
	}
	m := messages[0]
	if m.Number > s.mailed {
		err = runSendmail(ctx, m.Command, m.Text)
	}
	if ctx.Err() != nil {
		return true, ctx.Err()
	}
	if err != nil {
		s.log.Warn().Err(err).Msg("A mail could not be sent and is dropped. Set sendmail_path, or set mail_domain to never.")
	}
	s.mailed = m.Number
	return true, s.db.Trim(store.Mail, m.Number)
}
