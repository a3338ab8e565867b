package server

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// wiredHistory is the history with what it needs of the store.
type wiredHistory struct {
	*history.History
	options Options
	db      *store.Store
}

func newHistory(o Options, db *store.Store, logs accounting.Log) *wiredHistory {
	h := &wiredHistory{options: o, db: db}
	h.History = history.New(history.Options{
		Path: o.Home.History(), Outbox: db, OwnLogs: logs, Now: time.Now, Log: o.Log,
	})
	return h
}

// backUp goes on without a history that cannot be copied, since the database matters more.
func (h *wiredHistory) backUp(ctx context.Context, w io.Writer) error {
	return h.db.Backup(w, h.options.Home.Front(), func() *os.File {
		file, err := h.Copy(ctx)
		if err != nil {
			h.options.Log.Error().Err(err).Msg("A backup goes without the history.")
		}
		return file
	})
}
