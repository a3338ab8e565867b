// Package history keeps finished jobs in an SQLite file, and adds up their use day by day. The gateway's commits post
// each end to an outbox in the store, from which a [History] feeds the file. Whatever is wrong with the file, the ends
// wait there and no job does. The package knows nothing of callers: a [Scope] says whose jobs are meant.
package history

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// defaultDays is history_days: two years, with room for a leap day.
	defaultDays = 731
	// feedPause follows each round, so that a busy server writes many jobs at a time. A reader does not wait for it.
	feedPause = time.Second
	tidyEvery = time.Hour
	// catchUpTime is how long a reader tries to empty the outbox before it answers without the rest.
	catchUpTime = 5 * time.Second
	// readTime is below the time for which a command waits for its answer.
	readTime = time.Minute
)

// Options are the history's surroundings.
type Options struct {
	Path   string
	Outbox *store.Store
	// OwnLogs are loaded into a new file.
	OwnLogs accounting.Log
	Now     func() time.Time
	Log     zerolog.Logger
}

// History is safe for concurrent use. It opens its file only when it needs it.
type History struct {
	opts Options
	days atomic.Int64
	// hasBackends is set if any besides the native one is configured.
	hasBackends atomic.Bool
	posted      chan struct{}
	// tidied is when expired jobs were last removed, in seconds since the epoch.
	tidied atomic.Int64

	// writing is held by whoever writes to the file, and guards the numbers of the last endings fed and trimmed.
	writing      chan struct{}
	fed, trimmed uint64

	// mu guards all below.
	mu   sync.Mutex
	db   *sql.DB
	file fs.FileInfo
	// damage lasts as long as the file does.
	damage *Trouble
	// isFresh is set from when a file is opened until the outbox is fed to it from its start.
	isFresh bool
	// isNewSite is set until a server that began without logs has its first file, for which the outbox has all jobs.
	isNewSite bool
}

// New returns a history that does not run yet.
func New(o Options) *History {
	h := &History{opts: o, posted: make(chan struct{}, 1), writing: make(chan struct{}, 1)}
	h.isNewSite = h.isUnused()
	return h
}

// Configure must be called before any other method, and with each new configuration.
func (h *History) Configure(c *config.Config) {
	h.hasBackends.Store(len(c.Backends) > 0)
	h.SetDays(c.Server.HistoryDays.Or(defaultDays))
}

// SetDays says for how long jobs are kept.
func (h *History) SetDays(days int) {
	if h.days.Swap(int64(days)) != int64(days) {
		h.tidied.Store(0)
		h.Wake()
	}
}

// horizon is the time before which no job's end is kept.
func (h *History) horizon() int64 {
	return max(startOfDay(h.opts.Now().AddDate(0, 0, -int(h.days.Load()))).Unix(), 0)
}

// Wake says that a commit has posted an ending. It does not block.
func (h *History) Wake() {
	select {
	case h.posted <- struct{}{}:
	default:
	}
}

// Run feeds the file, loads the server's own logs and removes expired jobs, until ctx ends.
func (h *History) Run(ctx context.Context) {
	defer h.close()
	h.removeCopies()
	for troubled := false; ; {
		more, err := h.round(ctx)
		if ctx.Err() != nil {
			return
		}
		h.logTrouble(troubled, err)
		troubled = err != nil
		if more && !troubled {
			continue
		}
		if !await(ctx, nil, feedPause) || (!troubled && !await(ctx, h.posted, tidyEvery)) {
			return
		}
	}
}

// await reports whether the signal or the time came before the end of ctx.
func await(ctx context.Context, signal <-chan struct{}, longest time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-signal:
	case <-time.After(longest):
	}
	return true
}

// round does a bounded part of each kind of work, and reports whether any is left.
func (h *History) round(ctx context.Context) (more bool, err error) {
	if h.isUnused() {
		return false, nil
	}
	err = h.write(ctx, func(db *sql.DB) (err error) {
		more, err = h.expire(ctx, db)
		return errors.Join(err, h.trim())
	})
	if err != nil {
		return false, err
	}
	moreLogs, err := h.loadOwnLog(ctx)
	return more || moreLogs, err
}

// isUnused reports whether there is neither a file nor anything to put into one.
func (h *History) isUnused() bool {
	if _, err := os.Lstat(h.opts.Path); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	h.mu.Lock()
	wasOpen := h.db != nil
	h.mu.Unlock()
	endings, err := h.opts.Outbox.Endings(0, 1)
	return !wasOpen && err == nil && len(endings) == 0 && len(h.ownLogs("")) == 0
}

// write empties the outbox into the file, and then calls change while no one else writes.
func (h *History) write(ctx context.Context, change func(*sql.DB) error) error {
	select {
	case h.writing <- struct{}{}:
		defer func() { <-h.writing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	db, err := h.open()
	if err == nil {
		err = h.feed(ctx, db)
	}
	if err == nil {
		err = change(db)
	}
	return h.explain(err)
}

// read lets look see all jobs that have ended so far. If it cannot, it says why.
func (h *History) read(ctx context.Context, look func(context.Context, *sql.Tx) error) (incomplete string, err error) {
	if h.isUnused() {
		return "", nil
	}
	patience, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	behind := h.write(patience, func(*sql.DB) error { return nil })
	db, err := h.open()
	if err != nil {
		return "", h.refusal(err)
	}
	ctx, cancel = context.WithTimeout(ctx, readTime)
	defer cancel()
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return "", h.refusal(err)
	}
	defer tx.Rollback() //nolint:errcheck // It wrote nothing.
	loading, err := isLoadingOwnLogs(ctx, tx)
	if err == nil {
		err = look(ctx, tx)
	}
	switch cause, isTrouble := errors.AsType[*Trouble](behind); {
	case ctx.Err() != nil:
		return "", pbs.Refusef(pbs.Unavailable, "the search of the history takes too long; name a user or a period")
	case err != nil:
		return "", h.refusal(err)
	case isTrouble:
		return "the latest jobs are missing: " + cause.Problem, nil
	case behind != nil:
		return "the latest jobs are still being added", nil
	case loading:
		return "older jobs are still being loaded from the accounting logs", nil
	}
	return "", nil
}

// State says what is wrong with the history, if anything.
func (h *History) State(ctx context.Context) *api.HistoryState {
	state := &api.HistoryState{Days: int(h.days.Load())}
	if h.isUnused() {
		return state
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	err := h.write(ctx, func(db *sql.DB) error {
		return transact(ctx, db, func(tx *sql.Tx) (err error) {
			state.Loading, err = isLoadingOwnLogs(ctx, tx)
			return err
		})
	})
	if trouble, found := errors.AsType[*Trouble](err); found {
		state.Problem, state.Cure = trouble.Problem, trouble.Cure
	}
	return state
}

// logTrouble logs the start of trouble, and its end.
func (h *History) logTrouble(wasTroubled bool, err error) {
	switch {
	case err != nil && !wasTroubled:
		h.opts.Log.Error().Err(err).Msg("The history cannot be written. Jobs go on, and their records wait until it can.")
	case err == nil && wasTroubled:
		h.opts.Log.Info().Msg("The history is written again.")
	}
}
