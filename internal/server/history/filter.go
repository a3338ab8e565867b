package history

import (
	"database/sql"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/account"
)

// maxTime is later than any job's end.
const maxTime = 1 << 40

// Scope is whose jobs a question is about. The zero value is everyone's.
type Scope struct{ Owner *account.User }

// filter is a WHERE clause. Only its values come from callers.
type filter struct {
	terms  []string
	values []any
}

// filter tells the owner from an earlier account of the same name.
func (s Scope) filter() *filter {
	f := &filter{terms: []string{"TRUE"}}
	if s.Owner != nil {
		f.and("user = ? AND uid IN (?, ?)", s.Owner.Name, s.Owner.UID, unknown)
	}
	return f
}

func (f *filter) and(term string, values ...any) {
	f.terms = append(f.terms, "("+term+")")
	f.values = append(f.values, values...)
}

// oneOf lets all rows pass if there are no choices.
func (f *filter) oneOf(column string, choices []string) {
	if len(choices) == 0 {
		return
	}
	f.and(column + " IN (?" + strings.Repeat(", ?", len(choices)-1) + ")")
	for _, choice := range choices {
		f.values = append(f.values, choice)
	}
}

func (f *filter) String() string { return strings.Join(f.terms, " AND ") }

// eachRow calls visit once each row is in the fields.
func eachRow(rows *sql.Rows, fields []any, visit func()) error {
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		visit()
	}
	return rows.Err()
}

// scanRuns reads the id and [runColumns].
func scanRuns(rows *sql.Rows) (runs []*Run, err error) {
	var r Run
	fields := append([]any{&r.rowID}, r.fields()...)
	err = eachRow(rows, fields, func() { runs = append(runs, new(r)) })
	return runs, err
}
