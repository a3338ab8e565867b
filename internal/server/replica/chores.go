package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/outbox"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// chores are what a standby does as the leader's server does: it writes the accounting log and the history from its
// copy of their outboxes, and keeps its database compact.
type chores struct {
	dir home.Dir
	db  *store.Store
	log zerolog.Logger

	// mu guards all below.
	mu      sync.Mutex
	retired bool
	// The rest is nil while they are not being done.
	halt    func()
	records *outbox.Sender
	past    *history.History
}

// resume begins the chores, unless there is no state yet.
func (c *chores) resume() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.begin()
}

func (c *chores) begin() error {
	if position, err := c.db.Position(); err != nil || position == 0 || c.retired || c.halt != nil {
		return err
	}
	settings, err := c.db.Config()
	if err != nil {
		return err
	}
	logs := accounting.Log(c.dir.Accounting())
	records := outbox.NewSender(c.db, logs, c.log)
	past := history.New(history.Options{Path: c.dir.History(), Outbox: c.db, OwnLogs: logs, Now: time.Now, Log: c.log})
	past.Configure(settings)
	ctx, cancel := context.WithCancel(context.Background())
	var working sync.WaitGroup
	working.Go(func() { records.RunAccounting(ctx) })
	working.Go(func() { past.Run(ctx) })
	working.Go(func() { c.db.KeepCompact(ctx, c.log) })
	c.records, c.past = records, past
	c.halt = func() {
		cancel()
		working.Wait()
	}
	return nil
}

func (c *chores) end() {
	if c.halt != nil {
		c.halt()
	}
	c.halt, c.records, c.past = nil, nil, nil
}

// retire ends the chores for good.
func (c *chores) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end()
	c.retired = true
}

// without calls replace while nothing uses the files. If that fails, the chores stay undone.
func (c *chores) without(replace func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired {
		return errors.New("it has led since it was started, and is about to start again")
	}
	c.end()
	if err := replace(); err != nil {
		return err
	}
	return c.begin()
}

// notice passes on what the latest entries have written.
func (c *chores) notice(touched store.Touched) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.halt == nil {
		return
	}
	if touched.Config {
		if settings, err := c.db.Config(); err == nil {
			c.past.Configure(settings)
		}
	}
	if touched.Accounting {
		c.records.Wake(store.Accounting)
	}
	if touched.History {
		c.past.Wake()
	}
}
