package history

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Load adds jobs from accounting logs, unless it has them already.
func (h *History) Load(ctx context.Context, jobs []*accounting.Job, backend string) (*api.LogLoaded, error) {
	loaded, err := h.load(ctx, jobs, backend)
	if err != nil || !h.opts.Outbox.IsShared() {
		return loaded, h.refusal(err)
	}
	// The other servers get them through the outbox. So does this one, which knows them by then.
	change := &store.Change{}
	for _, job := range jobs {
		change.Endings = append(change.Endings, store.Ending{Logged: &store.Logged{Line: job.Record, Backend: backend}})
	}
	defer h.Wake()
	return loaded, h.opts.Outbox.Commit(change)
}

func (b *batch) takeLogged(logged *store.Logged) error {
	job, err := accounting.ParseEnded(logged.Line)
	if err == nil && job.End.Unix() >= b.horizon {
		_, err = b.addLogged(job, logged.Backend)
	}
	return err
}

// load comes after the outbox, so that a job which is in both keeps the fuller record.
func (h *History) load(ctx context.Context, jobs []*accounting.Job, backend string) (*api.LogLoaded, error) {
	loaded := &api.LogLoaded{}
	fill := func(b *batch) error {
		for _, logged := range jobs {
			if logged.End.Unix() < b.horizon {
				loaded.TooOld++
				continue
			}
			switch added, err := b.addLogged(logged, backend); {
			case err != nil:
				return err
			case added:
				loaded.Added++
			default:
				loaded.Known++
			}
		}
		return nil
	}
	return loaded, h.write(ctx, func(db *sql.DB) error { return h.inBatch(ctx, db, fill) })
}

func (b *batch) addLogged(logged *accounting.Job, backend string) (added bool, err error) {
	job := logged.AsJob(backend)
	run := NewRun(job, &b.requests)
	run.try, run.shownName = unknown, logged.Name
	if logged.Cores > 0 {
		run.cores = logged.Cores
	}
	run.record, err = store.EncodeJob(job)
	if err != nil {
		return false, err
	}
	return b.add(run)
}

// ownLogs returns the names of the server's accounting files, from one on.
func (h *History) ownLogs(from string) (names []string) {
	entries, _ := os.ReadDir(string(h.opts.OwnLogs)) // The writer of the logs tells of trouble with their folder.
	for _, entry := range entries {
		if entry.Name() >= from && !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// ownBackend names that of the jobs in the server's own logs. It does not go by a job's queue, which may have been
// bound to another backend since.
func (h *History) ownBackend() string {
	if h.hasBackends.Load() {
		return "unknown"
	}
	return backends.Native
}

func isLoadingOwnLogs(ctx context.Context, tx *sql.Tx) (loading bool, err error) {
	err = tx.QueryRowContext(ctx, "SELECT next_log IS NOT NULL FROM progress").Scan(&loading)
	return loading, err
}

// loadOwnLog loads the next of the server's own accounting files, and reports whether there may be another.
func (h *History) loadOwnLog(ctx context.Context) (more bool, err error) {
	var next sql.NullString
	var into *sql.DB
	err = h.write(ctx, func(db *sql.DB) error {
		into = db
		return db.QueryRow("SELECT next_log FROM progress").Scan(&next)
	})
	if err != nil || !next.Valid {
		return false, err
	}
	names := h.ownLogs(next.String)
	if len(names) > 0 {
		if err := h.loadFile(ctx, filepath.Join(string(h.opts.OwnLogs), names[0])); err != nil {
			return false, err
		}
	}
	next.Valid = len(names) > 1
	if next.Valid {
		next.String = names[1]
	}
	return true, h.write(ctx, func(db *sql.DB) (err error) {
		// A file that has taken the place of the other starts from the first log.
		if db == into {
			_, err = db.Exec("UPDATE progress SET next_log = ?", next)
		}
		return err
	})
}

func (h *History) loadFile(ctx context.Context, path string) error {
	var problems int
	var first logfile.Problem
	report := func(p logfile.Problem) {
		problems++
		if problems == 1 {
			first = p
		}
	}
	err := logfile.Walk(ctx, []string{path}, report, func(file *logfile.File) error {
		var jobs []*accounting.Job
		flush := func() error {
			_, err := h.load(ctx, jobs, h.ownBackend())
			jobs = slices.Delete(jobs, 0, len(jobs))
			return err
		}
		for job := range new(accounting.History).Jobs(file) {
			if err := job.CheckPlausible(h.opts.Now()); err != nil {
				file.Reject(job.Line, err)
				continue
			}
			jobs = append(jobs, job)
			if len(jobs) == api.MaxLogRecords {
				if err := flush(); err != nil {
					return err
				}
			}
		}
		return flush()
	})
	if problems > 0 {
		h.opts.Log.Warn().Int("count", problems).Stringer("first", first).
			Msg("Lines of an accounting log cannot be read, so the history goes without them.")
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
