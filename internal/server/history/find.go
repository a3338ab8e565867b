package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Entry is all that is kept of one job or array.
type Entry struct {
	// Job is nil if there is no such job.
	Job *pbs.Job
	// Runs are oldest first. An array has at most its own entry.
	Runs    []*Run
	Samples []api.Sample
	// Incomplete says why the job may be missing for now.
	Incomplete string
}

// Find returns the latest job with an id. A number alone also names an array. An array that has no entry of its own,
// such as one from an accounting log, is made up from its elements.
func (h *History) Find(ctx context.Context, scope Scope, ref Ref) (e Entry, err error) {
	incomplete, err := h.read(ctx, func(ctx context.Context, tx *sql.Tx) error {
		f := scope.filter()
		f.named([]Ref{ref})
		f.and("ended >= ?", h.horizon())
		id, submitted := ref.ID, int64(0)
		err := tx.QueryRowContext(ctx, "SELECT element, submitted FROM runs INDEXED BY runs_by_id WHERE "+f.String()+
			" ORDER BY submitted DESC, element LIMIT 1", f.values...).Scan(&id.Index, &submitted)
		if errors.Is(err, sql.ErrNoRows) && ref.ID.IsElement() {
			return e.readDiscarded(ctx, tx, scope, ref)
		}
		if err == nil {
			err = e.read(ctx, tx, id, submitted)
		}
		if err == nil && id.IsElement() && !ref.ID.IsElement() {
			err = e.makeArray(ctx, tx)
		}
		return ignoreNoRows(err)
	})
	e.Incomplete = incomplete
	return e, err
}

func ignoreNoRows(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	return err
}

func (e *Entry) read(ctx context.Context, tx *sql.Tx, id pbs.ID, submitted int64) error {
	rows, err := tx.QueryContext(ctx, "SELECT id, "+runColumns+
		" FROM runs WHERE number = ? AND element = ? AND submitted = ? ORDER BY final, ended, id",
		id.Seq, id.Index, submitted)
	if err != nil {
		return err
	}
	e.Runs, err = scanRuns(rows)
	if err != nil {
		return err
	}
	last := e.Last()
	err = tx.QueryRowContext(ctx, "SELECT record, samples FROM runs WHERE id = ?", last.rowID).
		Scan(&last.record, &last.samples)
	if err != nil {
		return err
	}
	e.Samples, err = store.DecodeSamples(last.samples)
	if err != nil {
		return damaged{fmt.Errorf("job %s: %w", id, err)}
	}
	e.Job, err = last.Job()
	return err
}

// Last returns the latest run.
func (e *Entry) Last() *Run { return e.Runs[len(e.Runs)-1] }

// readDiscarded finds an element that ended without a row of its own, in the entry of its array.
func (e *Entry) readDiscarded(ctx context.Context, tx *sql.Tx, scope Scope, ref Ref) error {
	f := scope.filter()
	f.named([]Ref{{ref.ID.Array(), ref.Server}})
	f.and("element = ?", pbs.WholeArray)
	var submitted int64
	var array Entry
	err := tx.QueryRowContext(ctx, "SELECT submitted FROM runs INDEXED BY runs_by_id WHERE "+f.String()+
		" ORDER BY submitted DESC LIMIT 1", f.values...).Scan(&submitted)
	if err == nil {
		err = array.read(ctx, tx, ref.ID.Array(), submitted)
	}
	if err == nil && array.Job.Array.Discarded.Contains(ref.ID.Index) {
		e.Job = array.Job.Element(ref.ID.Index)
		e.Runs = []*Run{NewRun(e.Job, new(pbs.RequestCache))}
	}
	return ignoreNoRows(err)
}

// makeArray turns the entry of an element into that of its array.
func (e *Entry) makeArray(ctx context.Context, tx *sql.Tx) error {
	array := e.Job
	array.ID, array.Attempt, array.ExitStatus, array.Starts = array.ID.Array(), nil, nil, 0
	elements, err := readElements(ctx, tx, array)
	if err != nil {
		return err
	}
	array.Array, array.Completed = &pbs.Array{}, elements.LastEnd
	tally := &array.Array.Tally
	for ending, indexes := range elements.Indexes {
		tally.Total += len(indexes)
		if ending == api.Succeeded {
			tally.Succeeded += len(indexes)
		}
	}
	tally.Started, tally.Failed = tally.Total, tally.Total-tally.Succeeded
	e.Runs, e.Samples = []*Run{NewRun(array, new(pbs.RequestCache))}, nil
	return nil
}

// Elements is what became of those elements of an array that have rows.
type Elements struct {
	// Indexes are in rising order.
	Indexes map[api.Ending][]int64
	// Most holds the highest cores, walltime, CPU time, memory and efficiency of any element.
	Most    api.FinishedJob
	LastEnd int64
}

// Elements reads all elements of an array.
func (h *History) Elements(ctx context.Context, array *pbs.Job) (elements Elements, incomplete string, err error) {
	elements.Indexes = map[api.Ending][]int64{}
	incomplete, err = h.read(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		elements, err = readElements(ctx, tx, array)
		return err
	})
	return elements, incomplete, err
}

// cloningTime is how long Torque may take to make an array's elements, each of which has its own time of submission.
const cloningTime = 24 * 3600

func readElements(ctx context.Context, tx *sql.Tx, array *pbs.Job) (Elements, error) {
	e := Elements{Indexes: map[api.Ending][]int64{}}
	rows, err := tx.QueryContext(ctx, `SELECT element, outcome, ended, cores, walltime, cpu_time, memory
		FROM runs INDEXED BY runs_by_id WHERE number = ? AND element >= 0 AND final AND user = ? AND
		(submitted = ?3 OR try = ? AND abs(submitted - ?3) < ?) ORDER BY element`,
		array.ID.Seq, array.Owner, array.Created, unknown, cloningTime)
	if err != nil {
		return e, err
	}
	var r Run
	fields := []any{&r.ID.Index, &r.ending, &r.ended, &r.cores, &r.walltime, &r.cpuTime, &r.memory}
	err = eachRow(rows, fields, func() {
		e.Indexes[r.ending] = append(e.Indexes[r.ending], r.ID.Index)
		e.LastEnd = max(e.LastEnd, r.ended)
		e.Most.Cores, e.Most.Memory = max(e.Most.Cores, r.cores), max(e.Most.Memory, r.memory)
		e.Most.Walltime = max(e.Most.Walltime, int64(r.walltime))
		e.Most.CPUTime, e.Most.Efficiency = higher(e.Most.CPUTime, r.cpuTime), higher(e.Most.Efficiency, r.efficiency())
	})
	for ending, indexes := range e.Indexes {
		e.Indexes[ending] = slices.Compact(indexes)
	}
	return e, err
}

// higher takes figures that may be missing.
func higher(a, b *float64) *float64 {
	if a == nil || (b != nil && *b > *a) {
		return b
	}
	return a
}

// Recipe returns an array with all of its settings, and its script and variables. The array is nil if they are gone.
func (h *History) Recipe(ctx context.Context, of *pbs.Job) (array *pbs.Job, payload backends.Payload, err error) {
	_, err = h.read(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var data []byte
		err := tx.QueryRowContext(ctx, "SELECT recipe FROM recipes WHERE number = ? AND submitted = ? AND ended >= ?",
			of.ID.Seq, of.Created, h.opts.Now().Add(-RecipeLifetime).Unix()).Scan(&data)
		if err != nil {
			return ignoreNoRows(err)
		}
		array, payload, err = store.DecodeRecipe(data)
		if err != nil {
			return damaged{fmt.Errorf("job %s: %w", of.ID, err)}
		}
		return nil
	})
	return array, payload, err
}
