package history

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// maxHourlyPeriod has room for a week that ends now. Hours are added up from the runs themselves.
const maxHourlyPeriod = 8 * 24 * 3600

// amounts are the sums of some runs. Times are in seconds.
type amounts struct {
	jobs, failed, waits, waited, longestWait     int64
	coreTime, gpuTime, measuredCoreTime, cpuTime float64
}

func (a *amounts) fields() []any {
	return []any{
		&a.jobs, &a.failed, &a.waits, &a.waited, &a.longestWait, &a.coreTime, &a.gpuTime, &a.measuredCoreTime, &a.cpuTime,
	}
}

func (a *amounts) add(more amounts) {
	*a = amounts{
		a.jobs + more.jobs, a.failed + more.failed, a.waits + more.waits, a.waited + more.waited,
		max(a.longestWait, more.longestWait), a.coreTime + more.coreTime, a.gpuTime + more.gpuTime,
		a.measuredCoreTime + more.measuredCoreTime, a.cpuTime + more.cpuTime,
	}
}

func addTo[Key comparable](sums map[Key]*amounts, key Key, more amounts) {
	if sums[key] == nil {
		sums[key] = &amounts{}
	}
	sums[key].add(more)
}

func (a *amounts) row(start int64, name string) api.UsageRow {
	row := api.UsageRow{
		Start: start, Name: api.Text(name), Jobs: a.jobs, Failed: a.failed, CoreHours: a.coreTime / 3600,
		GPUHours: a.gpuTime / 3600, MeanWait: float64(a.waited) / float64(max(a.waits, 1)), LongestWait: a.longestWait,
	}
	if a.measuredCoreTime > 0 {
		row.Efficiency = new(a.cpuTime / a.measuredCoreTime)
	}
	return row
}

// asJob counts the run as so many jobs, if the job ran and ended with it.
func (r *Run) asJob(count int64) (a amounts) {
	if r.Final && r.started != 0 {
		a.jobs = count
		if r.ending != api.Succeeded {
			a.failed = count
		}
	}
	return a
}

// within returns what the run adds to a period.
func (r *Run) within(from, until int64) (a amounts) {
	share := 0.0
	if from <= r.ended && r.ended < until {
		a, share = r.asJob(1), 1
		if r.starts == 1 {
			a.waits, a.waited = 1, max(r.started-cmp.Or(r.eligible, r.submitted), 0)
			a.longestWait = a.waited
		}
	}
	if r.ended > r.started {
		share = float64(max(min(r.ended, until)-max(r.started, from), 0)) / float64(r.ended-r.started)
	}
	a.coreTime, a.gpuTime = share*r.walltime*float64(r.cores), share*r.walltime*float64(r.gpus)
	if r.cpuTime != nil {
		a.measuredCoreTime, a.cpuTime = a.coreTime, share**r.cpuTime
	}
	return a
}

// charged returns the run's party as fair share sees it, for which a project stands in for an account.
func (r *Run) charged() party {
	p := r.party
	p.account = cmp.Or(r.account, r.project)
	return p
}

type dayKey struct {
	day int64
	party
}

func (b *batch) addAmounts(r *Run, day int64, more amounts) {
	addTo(b.days, dayKey{day, r.charged()}, more)
}

// count adds a run to the sums of the days on which it ran.
func (b *batch) count(r *Run) {
	if r.started == 0 {
		return
	}
	from := max(r.started, b.horizon)
	b.longest = max(b.longest, r.ended-from)
	for day := startOfDay(time.Unix(from, 0)); day.Unix() <= r.ended; day = nextDay(day) {
		b.addAmounts(r, day.Unix(), r.within(day.Unix(), nextDay(day).Unix()))
	}
}

func (b *batch) writeDays() error {
	ofSite := map[dayKey]*amounts{}
	for k, sums := range b.days {
		addTo(ofSite, dayKey{k.day, party{queue: k.queue, backend: k.backend}}, *sums)
	}
	_, err := b.tx.Exec("UPDATE progress SET longest_run = ?1 WHERE longest_run < ?1", b.longest)
	return cmp.Or(err, b.addToTable("days", b.days), b.addToTable("site_days", ofSite))
}

func (b *batch) addToTable(table string, days map[dayKey]*amounts) error {
	add, err := b.tx.Prepare("INSERT INTO " + table + ` VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs, failed = failed + excluded.failed,
		waits = waits + excluded.waits, waited = waited + excluded.waited,
		longest_wait = max(longest_wait, excluded.longest_wait), core_time = core_time + excluded.core_time,
		gpu_time = gpu_time + excluded.gpu_time, measured_core_time = measured_core_time + excluded.measured_core_time,
		cpu_time = cpu_time + excluded.cpu_time`)
	if err != nil {
		return err
	}
	for k, sums := range days {
		key := []any{k.day, k.user, k.uid, k.group, k.account, k.queue, k.backend}
		if _, err := add.Exec(append(key, sums.fields()...)...); err != nil {
			return err
		}
	}
	return nil
}

// startOfDay also serves where the clocks skip midnight.
func startOfDay(t time.Time) time.Time {
	start := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
	if start.Day() != t.Day() {
		_, start = start.ZoneBounds()
	}
	return start
}

// nextDay takes the start of a day, which has 23 to 25 hours.
func nextDay(start time.Time) time.Time { return startOfDay(start.Add(36 * time.Hour)) }

// startOfStep returns zero for no step.
func startOfStep(step api.UsageStep, seconds int64) int64 {
	t := time.Unix(seconds, 0)
	daysBack := 0
	switch step {
	case api.Hourly:
		return seconds - int64(t.Minute()*60+t.Second())
	case api.Daily:
	case api.Weekly:
		daysBack = (int(t.Weekday()) + 6) % 7
	case api.Monthly:
		daysBack = t.Day() - 1
	default:
		return 0
	}
	return startOfDay(time.Date(t.Year(), t.Month(), t.Day()-daysBack, 12, 0, 0, 0, t.Location())).Unix()
}

// usageKey is a column of the sums, and the same of a party.
type usageKey struct {
	column string
	of     func(party) string
	// isOfSite is set if the table site_days has the column.
	isOfSite bool
}

func usageKeys() map[api.UsageKey]usageKey {
	return map[api.UsageKey]usageKey{
		"":             {"''", func(party) string { return "" }, true},
		api.PerUser:    {"user", func(p party) string { return p.user }, false},
		api.PerGroup:   {"user_group", func(p party) string { return p.group }, false},
		api.PerAccount: {"account", func(p party) string { return p.account }, false},
		api.PerQueue:   {"queue", func(p party) string { return p.queue }, true},
		api.PerBackend: {"backend", func(p party) string { return p.backend }, true},
	}
}

// tally adds up a period: its whole days from their sums, and the rest from the runs.
type tally struct {
	api.UsageQuery
	scope Scope
	key   usageKey
	sums  map[cell]*amounts
}

type cell struct {
	start int64
	name  string
}

// Usage adds up the runs in a scope.
func (h *History) Usage(ctx context.Context, scope Scope, q api.UsageQuery) (*api.Usage, error) {
	key, known := usageKeys()[q.By]
	now := h.opts.Now()
	q.Since = max(q.Since, h.horizon())
	if q.Until == 0 || q.Until >= now.Unix() {
		q.Until = min(cmp.Or(q.Until, maxTime), nextDay(startOfDay(now)).Unix())
	}
	switch {
	case !known:
		return nil, pbs.Refusef(pbs.InvalidRequest, "%q is not user, group, account, queue or backend", q.By)
	case q.Step != "" && startOfStep(q.Step, now.Unix()) == 0:
		return nil, pbs.Refusef(pbs.InvalidRequest, "%q is not hour, day, week or month", q.Step)
	case q.Step == api.Hourly && min(q.Until, now.Unix())-q.Since > maxHourlyPeriod:
		return nil, pbs.Refusef(pbs.InvalidRequest, "only a period of up to a week can be divided into hours")
	}
	t := &tally{q, scope, key, map[cell]*amounts{}}
	incomplete, err := h.read(ctx, t.addPeriod)
	if err != nil {
		return nil, err
	}
	usage := &api.Usage{Rows: []api.UsageRow{}, Incomplete: incomplete}
	var total amounts
	inOrder := func(a, b cell) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(t.sums[b].coreTime, t.sums[a].coreTime),
			cmp.Compare(a.name, b.name))
	}
	for _, c := range slices.SortedFunc(maps.Keys(t.sums), inOrder) {
		if sums := t.sums[c]; sums.jobs > 0 || sums.coreTime > 0 {
			usage.Rows = append(usage.Rows, sums.row(c.start, c.name))
			total.add(*sums)
		}
	}
	usage.Total = total.row(0, "")
	return usage, nil
}

func (t *tally) addPeriod(ctx context.Context, tx *sql.Tx) error {
	first, last := startOfDay(time.Unix(t.Since, 0)), startOfDay(time.Unix(t.Until, 0))
	if first.Unix() < t.Since {
		first = nextDay(first)
	}
	if t.Step == api.Hourly || !first.Before(last) {
		return t.addRuns(ctx, tx, t.Since, t.Until)
	}
	return errors.Join(t.addRuns(ctx, tx, t.Since, first.Unix()), t.addDays(ctx, tx, first.Unix(), last.Unix()),
		t.addRuns(ctx, tx, last.Unix(), t.Until))
}

func (t *tally) filter(account string) *filter {
	f := t.scope.filter()
	f.oneOf("user", t.Users)
	f.oneOf("user_group", t.Groups)
	f.oneOf(account, t.Accounts)
	f.oneOf("queue", t.Queues)
	f.oneOf("backend", t.Backends)
	return f
}

func (t *tally) addDays(ctx context.Context, tx *sql.Tx, from, until int64) error {
	f := t.filter("account")
	f.and("day >= ? AND day < ?", from, until)
	// By day and user is the table's own order, which spares a sort.
	day := "day"
	if t.Step == "" && t.By != api.PerUser {
		day = "0"
	}
	table := "days"
	if t.scope.Owner == nil && len(t.Users)+len(t.Groups)+len(t.Accounts) == 0 && t.key.isOfSite {
		table = "site_days"
	}
	rows, err := tx.QueryContext(ctx, "SELECT "+day+", "+t.key.column+`, sum(jobs), sum(failed), sum(waits), sum(waited),
		max(longest_wait), sum(core_time), sum(gpu_time), sum(measured_core_time), sum(cpu_time)
		FROM `+table+" WHERE "+f.String()+" GROUP BY 1, 2", f.values...)
	if err != nil {
		return err
	}
	var c cell
	var sums amounts
	return eachRow(rows, append([]any{&c.start, &c.name}, sums.fields()...), func() {
		addTo(t.sums, cell{startOfStep(t.Step, c.start), c.name}, sums)
	})
}

func (t *tally) addRuns(ctx context.Context, tx *sql.Tx, from, until int64) error {
	if from >= until {
		return nil
	}
	f := t.filter("iif(account = '', project, account)")
	f.and("ended >= ? AND ended < ? + (SELECT longest_run FROM progress) AND started > 0 AND started < ?",
		from, until, until)
	rows, err := tx.QueryContext(ctx, `SELECT user, user_group, account, project, queue, backend, submitted, eligible,
		started, ended, run, final, outcome, cores, gpus, walltime, cpu_time FROM runs WHERE `+f.String(), f.values...)
	if err != nil {
		return err
	}
	var r Run
	fields := []any{
		&r.user, &r.group, &r.account, &r.project, &r.queue, &r.backend, &r.submitted, &r.eligible, &r.started, &r.ended,
		&r.starts, &r.Final, &r.ending, &r.cores, &r.gpus, &r.walltime, &r.cpuTime,
	}
	return eachRow(rows, fields, func() {
		for at := max(from, r.started); at < until && at <= r.ended; {
			next := min(t.endOfPiece(at), until)
			addTo(t.sums, cell{startOfStep(t.Step, at), t.key.of(r.charged())}, r.within(at, next))
			at = next
		}
	})
}

// endOfPiece returns the next time at which a step may end.
func (t *tally) endOfPiece(at int64) int64 {
	if t.Step == api.Hourly {
		return startOfStep(api.Hourly, at) + 3600
	}
	return nextDay(startOfDay(time.Unix(at, 0))).Unix()
}
