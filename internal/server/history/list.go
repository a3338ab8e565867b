package history

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// maxPageBytes bounds the records that one page holds in memory, whatever its limit.
const maxPageBytes = 32 << 20

// Ref is a job's id as a caller gave it. Server is empty unless it names another than this one.
type Ref struct {
	ID     pbs.ID
	Server string
}

// Query is an [api.HistoryQuery] whose ids have been read.
type Query struct {
	api.HistoryQuery
	Scope Scope
	Refs  []Ref
	// ForQstat lists each array's own entry, with its elements only if Elements is set, and nothing after qdel -x.
	ForQstat, Elements bool
	// WithJobs fills in [Page.Jobs].
	WithJobs bool

	horizon int64
}

// Page answers a [Query].
type Page struct {
	Runs             []*Run
	Jobs             []*pbs.Job
	Next, Incomplete string
	Total            int
}

// orders give the columns to sort by. Those of the index runs_by_id follow, so that no two rows are equal.
func orders() map[api.HistoryOrder]string {
	return map[api.HistoryOrder]string{
		api.ByID: "", api.ByEnd: "ended, ", api.ByStart: "started, ", api.BySubmission: "submitted, ",
		api.ByName: "name, ", api.ByUser: "user, ", api.ByQueue: "queue, ", api.ByBackend: "backend, ",
		api.ByEnding: "outcome, ", api.ByExitStatus: "ifnull(exit_status,-1000), ", api.ByCores: "cores, ",
		api.ByWalltime: "walltime, ", api.ByMemory: "memory, ",
	}
}

// List returns one page of runs.
func (h *History) List(ctx context.Context, q Query) (page Page, err error) {
	q.Order, q.Limit = cmp.Or(q.Order, api.ByEnd), cmp.Or(q.Limit, api.DefaultHistoryPage)
	q.horizon = h.horizon()
	_, known := orders()[q.Order]
	switch {
	case !known:
		return page, pbs.Refusef(pbs.InvalidRequest, "the history cannot be sorted by %q", q.Order)
	case q.Limit < 0 || q.Limit > api.MaxHistoryPage || q.Offset < 0:
		return page, pbs.Refusef(pbs.InvalidRequest, "a page has 1 to %d jobs, from an offset of 0 on", api.MaxHistoryPage)
	case len(q.Refs) > api.MaxHistoryIDs:
		return page, pbs.Refusef(pbs.InvalidRequest, "at most %d jobs can be named at once", api.MaxHistoryIDs)
	}
	incomplete, err := h.read(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if q.Count {
			f := q.filter()
			count := fmt.Sprintf("SELECT count(*) FROM (SELECT 1 FROM %s WHERE %s LIMIT %d)", q.table(), f, api.MaxHistoryCount)
			if err := tx.QueryRowContext(ctx, count, f.values...).Scan(&page.Total); err != nil {
				return err
			}
		}
		if err := page.read(ctx, tx, &q); err != nil || !q.WithJobs {
			return err
		}
		return page.readJobs(ctx, tx)
	})
	page.Incomplete = incomplete
	return page, err
}

func (p *Page) read(ctx context.Context, tx *sql.Tx, q *Query) error {
	f, columns := q.filter(), orders()[q.Order]+"number, element, submitted, started, try"
	order, beyond := columns, ">"
	if q.Descending {
		order, beyond = strings.ReplaceAll(columns, ", ", " DESC, ")+" DESC", "<"
	}
	if q.After != "" {
		last, err := q.lastRow(ctx, tx)
		if err != nil {
			return err
		}
		f.and(fmt.Sprintf("(%s) %s (SELECT %[1]s FROM runs WHERE id = ?)", columns, beyond), last)
	}
	rows, err := tx.QueryContext(ctx, fmt.Sprintf("SELECT id, %s FROM %s WHERE %s ORDER BY %s LIMIT %d OFFSET %d",
		runColumns, q.table(), f, order, q.Limit+1, q.Offset), f.values...)
	if err != nil {
		return err
	}
	p.Runs, err = scanRuns(rows)
	p.cut(q.Limit)
	return err
}

func (p *Page) cut(length int) {
	if len(p.Runs) > length {
		p.Runs, p.Next = p.Runs[:length], strconv.FormatInt(p.Runs[length-1].rowID, 10)
	}
}

func (p *Page) readJobs(ctx context.Context, tx *sql.Tx) error {
	recordOf, err := tx.PrepareContext(ctx, "SELECT record FROM runs WHERE id = ?")
	if err != nil {
		return err
	}
	size := 0
	for _, run := range p.Runs {
		if err := recordOf.QueryRow(run.rowID).Scan(&run.record); err != nil {
			return err
		}
		job, err := run.Job()
		if err != nil {
			return err
		}
		p.Jobs = append(p.Jobs, job)
		size += len(run.record)
		if size > maxPageBytes {
			break
		}
	}
	p.cut(len(p.Jobs))
	return nil
}

// lastRow takes only a row in the scope, since where a page starts says something about that row.
func (q *Query) lastRow(ctx context.Context, tx *sql.Tx) (id int64, err error) {
	f := q.Scope.filter()
	f.and("id = ?", q.After)
	err = tx.QueryRowContext(ctx, "SELECT coalesce(max(id), 0) FROM runs WHERE "+f.String(), f.values...).Scan(&id)
	if err == nil && id == 0 {
		err = pbs.Refusef(pbs.InvalidRequest, "no page follows %q; start again from the first", q.After)
	}
	return id, err
}

func (q *Query) hasExactName() bool { return q.Name != "" && !strings.ContainsAny(q.Name, "*?") }

// table names the index too, since SQLite has no statistics by which to choose one.
func (q *Query) table() string {
	switch {
	case len(q.Refs) > 0:
		return "runs INDEXED BY runs_by_id"
	case q.hasExactName():
		return "runs INDEXED BY runs_by_name"
	case q.Scope.Owner != nil || len(q.Users) > 0:
		return "runs INDEXED BY runs_by_user"
	case q.Order != api.ByID || q.Since != 0:
		return "runs INDEXED BY runs_by_end"
	}
	return "runs INDEXED BY runs_by_id"
}

func (q *Query) filter() *filter {
	f := q.Scope.filter()
	f.and("ended >= ? AND ended < ?", max(q.Since, q.horizon), cmp.Or(q.Until, maxTime))
	f.oneOf("user", q.Users)
	f.oneOf("user_group", q.Groups)
	f.oneOf("account", q.Accounts)
	f.oneOf("project", q.Projects)
	f.oneOf("queue", q.Queues)
	f.oneOf("backend", q.Backends)
	switch {
	case q.ForQstat:
		f.and("final AND NOT unwanted AND (element < 0 OR ?)", q.Elements)
	case q.Runs:
		f.and("started > 0")
	default:
		f.and("final AND listed")
	}
	if q.Failed {
		f.and("outcome NOT IN (?, ?)", api.Succeeded, api.Requeued)
	}
	if q.hasExactName() {
		ofArray := strings.TrimSuffix(strings.TrimRight(q.Name, "0123456789"), "-")
		f.and("name IN (?, ?) AND ? IN (name, shown_name)", q.Name, ofArray, q.Name)
	} else if q.Name != "" {
		pattern := strings.ReplaceAll(q.Name, "[", "[[]")
		f.and("name GLOB ? OR shown_name GLOB ?", pattern, pattern)
	}
	if q.Search != "" {
		f.search(q.Search)
	}
	f.named(q.Refs)
	return f
}

func (f *filter) search(words string) {
	id, _, isID := pbs.ParseID(words)
	f.and(`(? AND number = ? AND (element = ? OR ?)) OR
		instr(lower(shown_name || char(10) || user || char(10) || account || char(10) || queue), lower(?))`,
		isID, id.Seq, id.Index, !id.IsElement(), words)
}

// named lets an array's id, and a number alone, stand for the elements too. An id that names no server is that of
// the server which used its number last.
func (f *filter) named(refs []Ref) {
	if len(refs) == 0 {
		return
	}
	var numbers, terms []string
	var values []any
	for _, ref := range refs {
		numbers = append(numbers, strconv.FormatInt(ref.ID.Seq, 10))
		term := fmt.Sprintf("number = %d", ref.ID.Seq)
		if ref.ID.IsElement() {
			term += fmt.Sprintf(" AND element = %d", ref.ID.Index)
		} else if ref.ID.Index == pbs.WholeArray {
			term += fmt.Sprintf(" AND element != %d", pbs.Plain)
		}
		if ref.Server != "" {
			term += " AND instr(server || '.', ?) = 1"
			values = append(values, ref.Server+".")
		} else {
			term += " AND server = (SELECT server FROM runs WHERE " + term + " ORDER BY submitted DESC LIMIT 1)"
		}
		terms = append(terms, term)
	}
	f.and("number IN (" + strings.Join(numbers, ", ") + ")")
	f.and(strings.Join(terms, " OR "), values...)
}
