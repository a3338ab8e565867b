package bench

import (
	"database/sql"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

var (
	finished     = flag.Int("finished", 10_000_000, "the jobs in the history of History")
	finishedDays = flag.Int("finished-days", 730, "the days over which they ended")
)

// fillRuns spreads copies of one real job evenly over the days, 1,000 users and four queues. Its owner has one job in
// a hundred. Only the jobs of the last 40 days have their records, which spares the disk and is not read.
const fillRuns = `
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?1),
	jobs AS (SELECT n, n * 7919 % 1009 AS who, ?2 - ?3 * 86400 * (?1 - n) / ?1 AS at,
		60 + n * 31 % 7200 AS took FROM numbers)
INSERT INTO runs SELECT NULL, n + 100, -1, at - took - 60, at - took, 1, at, at - took - 60, 1, 1, 1, 0, server,
	iif(who < 10, user, 'user' || who), iif(who < 10, uid, -1), 'group' || (who % 50), 'account' || (who % 200), '',
	'queue' || (n % 4), iif(n % 4 = 0, 'hpc', 'native'), 'job' || (n % 5000), 'job' || (n % 5000),
	iif(n % 20 = 0, 'failed', 'succeeded'), n % 20 = 0, 4, 0, 7200, 0, took, 3.0 * took, memory, virtual_memory, '', hosts,
	iif(at > ?2 - 40 * 86400, record, x''), NULL
FROM model CROSS JOIN jobs`

// fillDays counts each job whole on the day of its end.
const fillDays = `
INSERT INTO days SELECT ended / 86400 * 86400, user, uid, user_group, account, queue, backend, count(*),
	sum(exit_status), count(*), 60 * count(*), 60, sum(cores * walltime), 0, sum(cores * walltime), sum(cpu_time)
FROM runs GROUP BY 1, 2, 3, 4, 5, 6, 7;
INSERT INTO site_days SELECT day, '', 0, '', '', queue, backend, sum(jobs), sum(failed), sum(waits), sum(waited), 60,
	sum(core_time), 0, sum(measured_core_time), sum(cpu_time)
FROM days GROUP BY day, queue, backend`

// fillHistory makes the indexes last, which is much quicker.
func (s *site) fillHistory(jobs int) {
	db, err := sql.Open("sqlite", s.State.History()+"?_pragma=journal_mode(off)&_pragma=synchronous(off)")
	s.Check(err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	var drop, create string
	s.Check(db.QueryRow(`SELECT group_concat('DROP INDEX ' || name, ';'), group_concat(sql, ';')
		FROM sqlite_schema WHERE type = 'index' AND tbl_name = 'runs'`).Scan(&drop, &create))
	run := func(statements string, args ...any) {
		_, err := db.Exec(statements, args...)
		s.Check(err)
	}
	run(drop + "; CREATE TEMP TABLE model AS SELECT * FROM runs; DELETE FROM runs")
	run("DELETE FROM days; DELETE FROM site_days")
	run(fillRuns, jobs, time.Now().Unix(), *finishedDays)
	run(fillDays)
	run(create + "; UPDATE progress SET longest_run = 14 * 86400")
}

func BenchmarkHistory(b *testing.B) {
	s := newSite(b, testbed.Options{})
	s.sh("qsub -W block=true true.sh; qhist")
	s.Manage("pbsgate down")
	filling := seconds(func() { s.fillHistory(*finished) })
	heading("A history of %d finished jobs in %d days, filled in %.0f s", *finished, *finishedDays, filling)
	show("start_ms", 1000*seconds(s.Up))
	show("jobs in the user's week", float64(strings.Count(s.sh("qhist"), "\n")))
	show("a user's week: qhist_ms", s.medianMillis(9, "qhist"), atMost(100, ""))
	show("one job: qhist_ms", s.medianMillis(9, fmt.Sprint("qhist ", *finished+100)))
	month := time.Now().UTC().AddDate(0, 0, -31).Format("2006-01")
	show("a month: usage_ms", s.medianMillis(5, "pbsgate usage --since "+month+" --until "+month), atMost(1000, ""))
	show("30 days to the second: usage_ms", s.medianMillis(5, "pbsgate usage --since 31d --until 1d"), atMost(1000, ""))
	show("a year by week: usage_ms", s.medianMillis(3, "pbsgate usage --by backend --step week --since 52w"))
	show("server_rss_mb", s.residentMB(s.State.PIDFile()))
}
