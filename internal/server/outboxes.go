package server

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/server/mail"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// outboxPause follows each batch, so that a busy server passes on many records at a time.
	outboxPause = 20 * time.Millisecond
	outboxRetry = 5 * time.Second
)

// outboxes passes on what commits have posted. An accounting record is written exactly once. A mail is tried once,
// and sent twice only if the server is killed at that moment.
type outboxes struct {
	db         *store.Store
	accounting accounting.Log
	log        zerolog.Logger
	posted     map[store.Box]chan struct{}
	// mailed numbers the last mail tried, which a full disk may keep in its outbox.
	mailed uint64
}

func newOutboxes(db *store.Store, log accounting.Log, logger zerolog.Logger) *outboxes {
	return &outboxes{db, log, logger, map[store.Box]chan struct{}{store.Accounting: make(chan struct{}, 1), store.Mail: make(chan struct{}, 1)}, 0}
}

func (o *outboxes) wake(box store.Box) {
	select {
	case o.posted[box] <- struct{}{}:
	default:
	}
}

func (o *outboxes) run(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() {
		s := newScribe(o.db, o.accounting)
		o.drain(ctx, store.Accounting, s.copyBatch)
		if err := s.settle(); err != nil {
			o.log.Warn().Err(err).Msg("The latest accounting records stay in the database until the next start.")
		}
	})
	both.Go(func() { o.drain(ctx, store.Mail, func() (bool, error) { return o.sendMail(ctx) }) })
	both.Wait()
}

// drain calls pass after each post, and for as long as it is busy.
func (o *outboxes) drain(ctx context.Context, box store.Box, pass func() (busy bool, err error)) {
	for {
		var resume <-chan time.Time
		var more <-chan struct{}
		switch busy, err := pass(); {
		case ctx.Err() != nil:
			return
		case err != nil:
			o.log.Error().Err(err).Str("outbox", string(box)).Msg("Records cannot be passed on, and are kept until they can. Check the disk's space and rights.")
			resume = time.After(outboxRetry)
		case busy:
			resume = time.After(outboxPause)
		default:
			more = o.posted[box]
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
func (o *outboxes) sendMail(ctx context.Context) (bool, error) {
	messages, err := o.db.Messages(store.Mail, 0, 1)
	if err != nil || len(messages) == 0 {
		return false, err
	}
	m := messages[0]
	if m.Number <= o.mailed {
		return true, o.db.Trim(store.Mail, m.Number)
	}
	if err := mail.Send(ctx, m.Command, m.Text); ctx.Err() != nil {
		return true, ctx.Err()
	} else if err != nil {
		o.log.Warn().Err(err).Msg("A mail could not be sent and is dropped. Set sendmail_path, or set mail_domain to never.")
	}
	o.mailed = m.Number
	return true, o.db.Trim(store.Mail, m.Number)
}
