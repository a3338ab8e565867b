package server

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/accounting"
	"github.com/pbsgate/pbsgate/internal/mail"
	"github.com/pbsgate/pbsgate/internal/store"
)

const (
	outboxBatch = 1000
	// outboxPause follows each batch of accounting, so that a busy server syncs the log and trims the outbox less often.
	outboxPause = 20 * time.Millisecond
	outboxRetry = 5 * time.Second
)

// outboxes passes on what commits have posted. An accounting record is written exactly once. A mail is tried once,
// and sent twice only if the server is killed at that moment.
type outboxes struct {
	db         *store.Store
	accounting accounting.Log
	log        zerolog.Logger
	posted     [2]chan struct{}
}

func newOutboxes(db *store.Store, log accounting.Log, logger zerolog.Logger) *outboxes {
	return &outboxes{db, log, logger, [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}}
}

func (o *outboxes) wake() {
	for _, posted := range o.posted {
		select {
		case posted <- struct{}{}:
		default:
		}
	}
}

func (o *outboxes) run(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() { o.drain(ctx, store.Accounting, outboxBatch, o.posted[0], o.writeAccounting) })
	both.Go(func() {
		o.drain(ctx, store.Mail, 1, o.posted[1], func(messages []store.Message, _ bool) error { return o.sendMail(ctx, messages[0]) })
	})
	both.Wait()
}

// drain tells pass whether it may have seen some of the messages before.
func (o *outboxes) drain(ctx context.Context, box store.Box, batch int, posted <-chan struct{}, pass func(messages []store.Message, again bool) error) {
	for again := true; ; {
		messages, err := o.db.Messages(box, batch)
		if err == nil && len(messages) > 0 {
			if err = pass(messages, again); err == nil {
				err = o.db.Trim(box, messages[len(messages)-1].Number)
			}
		}
		again = err != nil
		pause, more := outboxPause, posted
		if again && ctx.Err() == nil {
			o.log.Error().Err(err).Str("outbox", string(box)).Msg("Records cannot be passed on, and are kept until they can. Check the disk's space and rights.")
			pause = outboxRetry
		}
		if again || len(messages) > 0 {
			more = nil
		}
		var resume <-chan time.Time
		if more == nil {
			resume = time.After(pause)
		}
		select {
		case <-ctx.Done():
			return
		case <-more:
		case <-resume:
		}
	}
}

func (o *outboxes) writeAccounting(messages []store.Message, again bool) error {
	entries := make([]accounting.Entry, len(messages))
	for i, m := range messages {
		entries[i] = accounting.Entry{Time: time.Unix(m.Time, 0), Text: m.Text}
	}
	return o.accounting.Append(entries, again)
}

func (o *outboxes) sendMail(ctx context.Context, m store.Message) error {
	if err := mail.Send(ctx, m.Command, m.Text); err != nil && ctx.Err() == nil {
		o.log.Warn().Err(err).Msg("A mail could not be sent and is dropped. Set sendmail_path, or set mail_domain to never.")
	}
	return ctx.Err()
}
