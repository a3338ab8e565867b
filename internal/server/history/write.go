package history

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// RecipeLifetime is how long after its end an array's failed elements can be submitted again.
	RecipeLifetime = 30 * 24 * time.Hour
	// batchBytes of endings go into one transaction, and up to maxExpired runs leave in one.
	batchBytes = 1 << 20
	maxExpired = 2000
	// maxUntrimmed bounds the endings that one commit of the store removes, since jobs wait for that.
	maxUntrimmed = 4096
)

// feed empties the outbox into the file. An ending that a crash leaves in both is recognised.
func (h *History) feed(ctx context.Context, db *sql.DB) error {
	h.mu.Lock()
	if h.isFresh {
		h.fed, h.trimmed, h.isFresh = 0, 0, false
	}
	h.mu.Unlock()
	for size := batchBytes; size >= batchBytes/2; {
		endings, err := h.opts.Outbox.Endings(h.fed, batchBytes)
		if err != nil || len(endings) == 0 {
			return err
		}
		size = 0
		err = h.inBatch(ctx, db, func(b *batch) error {
			for _, e := range endings {
				size += len(e.Job) + len(e.Samples) + len(e.Recipe)
				if e.Logged != nil {
					size += len(e.Logged.Line)
				}
				if err := b.take(e); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		h.fed = endings[len(endings)-1].Number
		if h.fed-h.trimmed > maxUntrimmed {
			if err := h.trim(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *History) trim() error {
	if h.trimmed == h.fed {
		return nil
	}
	err := h.opts.Outbox.Trim(store.History, h.fed)
	if err == nil {
		h.trimmed = h.fed
	}
	return err
}

// batch is a transaction that adds runs.
type batch struct {
	tx               *sql.Tx
	siblings, insert *sql.Stmt
	requests         pbs.RequestCache
	horizon, longest int64
	days             map[dayKey]*amounts
}

// inBatch stops a statement for no context, since a batch is short. The transaction ends with ctx all the same.
func (h *History) inBatch(ctx context.Context, db *sql.DB, fill func(*batch) error) error {
	return transact(ctx, db, func(tx *sql.Tx) error {
		places := strings.Repeat("?, ", len(new(Run).fields()))
		insert, insertErr := tx.Prepare("INSERT INTO runs (" + runColumns + ", record, samples) VALUES (" + places + "?, ?)")
		siblings, err := tx.Prepare(
			"SELECT id, " + runColumns + " FROM runs WHERE number = ? AND element = ? AND submitted = ?")
		if err := errors.Join(insertErr, err); err != nil {
			return err
		}
		b := &batch{tx: tx, siblings: siblings, insert: insert, horizon: h.horizon(), days: map[dayKey]*amounts{}}
		if err := fill(b); err != nil {
			return err
		}
		return b.writeDays()
	})
}

func (b *batch) take(e store.PostedEnding) error {
	if e.Logged != nil {
		return b.takeLogged(e.Logged)
	}
	job, err := store.DecodeJob(e.Job)
	if err != nil {
		return err
	}
	if e.Unlist {
		_, err := b.tx.Exec("UPDATE runs SET unwanted = 1 WHERE number = ?1 AND (element = ?2 OR ?2 = ?3)",
			job.ID.Seq, job.ID.Index, pbs.WholeArray)
		return err
	}
	run := NewRun(job, &b.requests)
	run.record, run.samples = e.Job, e.Samples
	if job.Array != nil {
		if err := b.replaceArray(run, e.Recipe); err != nil {
			return err
		}
	}
	_, err = b.add(run)
	return err
}

// replaceArray makes room for an array's entry. It has one already if an element was run again after the array's end.
func (b *batch) replaceArray(array *Run, recipe []byte) error {
	_, runErr := b.tx.Exec("DELETE FROM runs WHERE number = ? AND element = ? AND submitted = ?",
		array.ID.Seq, array.ID.Index, array.submitted)
	_, err := b.tx.Exec("DELETE FROM recipes WHERE number = ? AND submitted = ?", array.ID.Seq, array.submitted)
	if err == nil && recipe != nil {
		_, err = b.tx.Exec("INSERT INTO recipes VALUES (?, ?, ?, ?)", array.ID.Seq, array.submitted, array.ended, recipe)
	}
	return errors.Join(runErr, err)
}

// add reports whether the run is new. Of a job's runs only the latest is final, in whatever order they come.
func (b *batch) add(run *Run) (added bool, err error) {
	rows, err := b.siblings.Query(run.ID.Seq, run.ID.Index, run.submitted)
	if err != nil {
		return false, err
	}
	others, err := scanRuns(rows)
	if err != nil {
		return false, err
	}
	for _, other := range others {
		if other.started == run.started && (other.try == run.try || other.try == unknown || run.try == unknown) {
			return false, nil
		}
	}
	for _, other := range others {
		if other.ended > run.ended {
			run.Final = false
		} else if other.Final {
			b.addAmounts(other, startOfDay(time.Unix(other.ended, 0)).Unix(), other.asJob(-1))
			if _, err := b.tx.Exec("UPDATE runs SET final = 0 WHERE id = ?", other.rowID); err != nil {
				return false, err
			}
		}
	}
	b.count(run)
	_, err = b.insert.Exec(append(run.fields(), run.record, run.samples)...)
	return true, err
}

// expire removes some of what has been kept long enough, and reports whether there may be more.
func (h *History) expire(ctx context.Context, db *sql.DB) (more bool, err error) {
	now := h.opts.Now()
	if now.Sub(time.Unix(h.tidied.Load(), 0)).Abs() < tidyEvery/2 {
		return false, nil
	}
	horizon := h.horizon()
	err = transact(ctx, db, func(tx *sql.Tx) error {
		removed, err := tx.Exec("DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE ended < ? LIMIT ?)",
			horizon, maxExpired)
		if err != nil {
			return err
		}
		count, countErr := removed.RowsAffected()
		more = count == maxExpired
		if !more {
			_, err = tx.Exec("DELETE FROM days WHERE day < ?1; DELETE FROM site_days WHERE day < ?1", horizon)
		}
		_, recipesErr := tx.Exec("DELETE FROM recipes WHERE ended < ?", max(now.Add(-RecipeLifetime).Unix(), horizon))
		return errors.Join(countErr, err, recipesErr)
	})
	if err == nil && !more {
		h.tidied.Store(now.Unix())
	}
	return more, err
}
