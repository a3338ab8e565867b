package history

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Version is the format that this build writes. It refuses a newer one.
const Version = 1

// idleTime is how long an unused connection keeps its memory.
const idleTime = 30 * time.Second

//go:embed schema.sql
var schema string

// Trouble is something wrong with the file.
type Trouble struct{ Problem, Cure string }

func (t *Trouble) Error() string { return t.Problem + "; " + t.Cure }

// damaged is the error of a record that cannot be decoded.
type damaged struct{ error }

// connect syncs each commit, since the outbox is trimmed after it, and overwrites what is deleted, since that includes
// scripts and variables.
func connect(path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	options := url.Values{"mode": {"rw"}, "_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(1000)", "synchronous(full)", "secure_delete(on)", "journal_size_limit(4194304)",
	}}
	return sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
}

// open returns the file that is at the path now, so that an administrator can move a damaged one away at any time.
func (h *History) open() (*sql.DB, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.db != nil {
		if now, err := os.Stat(h.opts.Path); err == nil && os.SameFile(now, h.file) && now.Size() > 0 {
			if h.damage != nil {
				return nil, h.damage
			}
			return h.db, nil
		}
		_ = h.db.Close() // All of it has been synced.
		h.db, h.damage = nil, nil
	}
	// SQLite would let others read a file of its own making.
	file, err := os.OpenFile(h.opts.Path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	h.file, err = file.Stat()
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	db, err := connect(h.opts.Path)
	if err != nil {
		return nil, err
	}
	if err := h.prepare(db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.SetConnMaxIdleTime(idleTime)
	h.db, h.isFresh, h.isNewSite = db, true, false
	// A new file may have logs to load.
	h.Wake()
	return db, nil
}

// prepare gives a new file its tables. It writes nothing to a newer one.
func (h *History) prepare(db *sql.DB) error {
	var version int
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > Version {
		return &Trouble{
			fmt.Sprintf("%s has format %d, and this pbsgate reads up to %d", h.opts.Path, version, Version),
			"run the newer pbsgate that wrote it",
		}
	}
	if _, err := db.Exec("PRAGMA journal_mode = WAL"); err != nil || version == Version {
		return err
	}
	return transact(context.Background(), db, func(tx *sql.Tx) error {
		_, err := tx.Exec(schema + fmt.Sprintf("PRAGMA user_version = %d;", Version))
		if err == nil && !h.isNewSite {
			_, err = tx.Exec("UPDATE progress SET next_log = ''")
		}
		return err
	})
}

func (h *History) close() {
	h.writing <- struct{}{}
	defer func() { <-h.writing }()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.db != nil {
		_ = h.db.Close() // All of it has been synced.
		h.db = nil
	}
}

func transact(ctx context.Context, db *sql.DB, change func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit there is nothing to undo.
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// explain turns a failure into a [Trouble], unless it is the caller's own. It remembers damage, so that no more
// endings leave the outbox for a file that will be thrown away.
func (h *History) explain(err error) error {
	_, isTrouble := errors.AsType[*Trouble](err)
	_, isRefusal := errors.AsType[*pbs.Error](err)
	_, isDamaged := errors.AsType[damaged](err)
	code := 0
	if failure, found := errors.AsType[*sqlite.Error](err); found {
		code = failure.Code() & 0xff
	}
	switch path := h.opts.Path; {
	case err == nil, isTrouble, isRefusal, code == codes.SQLITE_INTERRUPT, errors.Is(err, sql.ErrTxDone),
		errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case isDamaged, code == codes.SQLITE_CORRUPT, code == codes.SQLITE_NOTADB:
		trouble := &Trouble{
			fmt.Sprintf("%s is damaged (%v)", path, err),
			"move it away, and the server makes a new one from its accounting logs",
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.db != nil {
			h.damage = trouble
		}
		return trouble
	case code == codes.SQLITE_BUSY:
		return &Trouble{path + " is locked by another program", "end that program's transaction"}
	default:
		return &Trouble{fmt.Sprintf("%s cannot be used (%v)", path, err), "check its rights, and the space on its disk"}
	}
}

// refusal is [History.explain] for a caller.
func (h *History) refusal(err error) error {
	err = h.explain(err)
	if trouble, found := errors.AsType[*Trouble](err); found {
		return pbs.Refusef(pbs.Unavailable, "the history is not available: %v", trouble)
	}
	return err
}
