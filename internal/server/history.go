package server

import (
	"context"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// defaultHistoryDays is history_days: two years, with room for a leap day.
const defaultHistoryDays = 731

// wiredHistory is the history with what it needs of the configuration and the store.
type wiredHistory struct {
	*history.History
	options     Options
	db          *store.Store
	hasBackends atomic.Bool
}

func newHistory(o Options, db *store.Store, logs accounting.Log) *wiredHistory {
	h := &wiredHistory{options: o, db: db}
	h.History = history.New(history.Options{
		Path: o.Home.History(), Outbox: db, OwnLogs: logs, OwnBackend: h.ownBackend, Now: time.Now, Log: o.Log,
	})
	return h
}

func (h *wiredHistory) configure(c *config.Config) {
	h.hasBackends.Store(len(c.Backends) > 0)
	h.SetDays(c.Server.HistoryDays.Or(defaultHistoryDays))
}

// ownBackend does not go by a job's queue, which may have been bound to another backend since.
func (h *wiredHistory) ownBackend() string {
	if h.hasBackends.Load() {
		return "unknown"
	}
	return backends.Native
}

// backUp goes on without a history that cannot be copied, since the database matters more.
func (h *wiredHistory) backUp(ctx context.Context, w io.Writer) error {
	return h.db.Backup(w, h.options.Home, func() *os.File {
		file, err := h.Copy(ctx)
		if err != nil {
			h.options.Log.Error().Err(err).Msg("A backup goes without the history.")
		}
		return file
	})
}
