package chaos

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	_ "modernc.org/sqlite"

	"github.com/pbsgate/pbsgate/internal/base/home"
)

const stampLayout = "01/02/2006 15:04:05"

// wholeRecord matches neither a record that was cut short nor two that ran together.
var wholeRecord = regexp.MustCompile(`^\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;[A-Z];[^;]+;[^;]*\n$`)

// books are one server's accounting log and history.
type books struct {
	server string
	log    []string
	// ends has the exit status of each row that ends a job, by the job's name.
	ends map[string][]string
}

func field(record, key string) string {
	_, rest, _ := strings.Cut(record, " "+key+"=")
	value, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	return value
}

func stampOf(record string) time.Time {
	text, _, _ := strings.Cut(record, ";")
	stamp, _ := time.Parse(stampLayout, text)
	return stamp
}

func (b books) endRecords() map[string][]string {
	records := map[string][]string{}
	for _, line := range b.log {
		if name := field(line, "jobname"); strings.Contains(line, ";E;") {
			records[name] = append(records[name], line)
		}
	}
	return records
}

// readBooks reads the files themselves, since a standby passes every question on to the leader.
func (s *site) readBooks(server string, dir home.Dir) books {
	b := books{server: server}
	for _, path := range s.glob(dir.Accounting(), "[0-9]*") {
		text, err := os.ReadFile(path)
		s.Check(err)
		b.log = slices.AppendSeq(b.log, strings.Lines(string(text)))
	}
	// A history that cannot be read yet lacks every job.
	b.ends, _ = readEnds(dir.History())
	return b
}

func readEnds(path string) (map[string][]string, error) {
	db, err := sql.Open("sqlite", "file:"+path+"?mode=ro&_pragma=busy_timeout(10000)")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := db.Query("SELECT shown_name, coalesce(exit_status, '') FROM runs WHERE final AND element >= -1")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	ends := map[string][]string{}
	for rows.Next() {
		var name, status string
		err = errors.Join(err, rows.Scan(&name, &status))
		ends[name] = append(ends[name], status)
	}
	return ends, errors.Join(err, rows.Err())
}

// flawsInRecords lets a job that never ran do without an end record.
func (e *evidence) flawsInRecords(j job) []string {
	records, status := e.records[j.name], e.shown[j.name].Status
	switch {
	case len(records) == 0 && len(e.runs[j.name]) == 0:
	case len(records) != 1:
		return []string{fmt.Sprintf("has %d end records", len(records))}
	case field(records[0], "Exit_status") != status:
		return []string{fmt.Sprintf("is accounted with status %s, not %s", field(records[0], "Exit_status"), status)}
	}
	return nil
}

func (e *evidence) flawsInBooks(b books) (flaws []string) {
	first := e.books[0]
	if !slices.Equal(b.log, first.log) {
		same := 0
		for same < min(len(b.log), len(first.log)) && b.log[same] == first.log[same] {
			same++
		}
		flaws = append(flaws, fmt.Sprintf("has %d accounting records, and %s has %d; the first %d agree",
			len(b.log), first.server, len(first.log), same))
	}
	for _, line := range b.log {
		if !wholeRecord.MatchString(line) {
			flaws = append(flaws, fmt.Sprintf("has a broken record: %.200q", line))
		}
	}
	for _, name := range sortedKeys(e.records) {
		if want := field(e.records[name][0], "Exit_status"); !slices.Equal(b.ends[name], []string{want}) {
			flaws = append(flaws, fmt.Sprintf("has the ends %v of %s in its history, not [%s]", b.ends[name], name, want))
		}
	}
	return flaws
}
