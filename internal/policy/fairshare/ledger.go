package fairshare

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

// Own is the source of the use that a ledger is told of as it happens.
const Own = ""

// Ledger holds finished use and the jobs that run. It is safe for concurrent use.
type Ledger struct {
	mu     sync.Mutex
	policy Policy
	days   map[int64]map[entry]*Hours
	// horizon is the first day that is still kept.
	horizon int64
	// running counts cores.
	running map[run]float64
	// window follows from the rest. It is nil until it is needed.
	window *window
}

type entry struct {
	source string
	sheet  Sheet
}

type run struct {
	who   backends.Credentials
	began int64
}

// Run is a job that holds cores.
type Run struct {
	Who backends.Credentials
	// Cores is what it is charged as. See [Tariff].
	Cores float64
	Began time.Time
	// Stopped is set while the job is suspended. Only the time up to then counts.
	Stopped time.Time
}

// NewLedger returns an empty ledger. See [Ledger.SetPolicy].
func NewLedger(p Policy) *Ledger {
	return &Ledger{policy: p.feasible(), days: map[int64]map[entry]*Hours{}, running: map[run]float64{}}
}

// SetPolicy applies a policy to all use, past use too. One that fails [Policy.Check] gives way to the nearest that
// passes. Its maps must not change afterwards.
func (l *Ledger) SetPolicy(p Policy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p = p.feasible()
	if p.Interval != l.policy.Interval || p.Depth != l.policy.Depth || p.Decay != l.policy.Decay {
		l.window = nil
	}
	l.policy = p
}

// Begin counts a job from now on, as it runs.
func (l *Ledger) Begin(who backends.Credentials, cores float64, at time.Time) {
	l.Update([]Run{{Who: who, Cores: cores, Began: at}}, nil, nil)
}

// End charges a job, and stops counting it if Begin was called with the same values.
func (l *Ledger) End(who backends.Credentials, cores float64, began, ended time.Time) {
	used := Book{}
	used.Charge(who, cores, began, ended)
	l.Update(nil, []Run{{Who: who, Cores: cores, Began: began}}, used)
}

// Update begins to count some runs, forgets others and adds finished use, as one change.
func (l *Ledger) Update(begun, over []Run, used Book) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range begun {
		l.count(r, 1)
	}
	for _, r := range over {
		l.count(r, -1)
	}
	l.add(Own, used)
}

func (l *Ledger) count(r Run, sign float64) {
	if !r.Stopped.IsZero() {
		l.countStopped(r, sign)
		return
	}
	key := run{r.Who, millis(r.Began)}
	change := max(sign*max(r.Cores, 0), -l.running[key])
	l.running[key] += change
	if l.running[key] == 0 {
		delete(l.running, key)
	}
	if l.window != nil {
		l.window.addRun(key, change)
	}
}

// countStopped adds a suspended job's use as if it were finished, or takes that back.
func (l *Ledger) countStopped(r Run, sign float64) {
	used := Book{}
	used.Charge(r.Who, r.Cores, r.Began, r.Stopped)
	for sheet, hours := range used {
		for i := range hours {
			hours[i] *= int64(sign)
		}
		used[sheet] = hours
	}
	// A day that has been dropped has nothing left to take back.
	maps.DeleteFunc(used, func(sheet Sheet, _ Hours) bool { return sheet.Day < l.horizon })
	l.add(Own, used)
}

// Replace makes a book the whole of the finished use that comes from a source.
func (l *Ledger) Replace(source string, used Book) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for day, entries := range l.days {
		maps.DeleteFunc(entries, func(e entry, _ *Hours) bool { return e.source == source })
		if len(entries) == 0 {
			delete(l.days, day)
		}
	}
	l.window, l.horizon = nil, 0
	l.add(source, used)
}

func (l *Ledger) add(source string, used Book) {
	for sheet, hours := range used {
		if l.days[sheet.Day] == nil {
			l.days[sheet.Day] = map[entry]*Hours{}
		}
		entries, key := l.days[sheet.Day], entry{source, sheet}
		if entries[key] == nil {
			entries[key] = new(Hours)
		}
		*entries[key] = entries[key].Plus(hours)
		if l.window != nil {
			l.window.addSheet(sheet, &hours)
		}
	}
	l.prune()
}

// prune counts the days that have use, not those of the calendar, so that a clock which leaps ahead erases nothing.
func (l *Ledger) prune() {
	// A window that starts within a day touches one more.
	excess := len(l.days) - (maxDays + 1)
	if excess <= 0 {
		return
	}
	days := slices.Sorted(maps.Keys(l.days))
	for _, day := range days[:excess] {
		delete(l.days, day)
	}
	l.horizon, l.window = days[excess], nil
}

// Horizon returns the [Sheet.Day] before which use has been dropped.
func (l *Ledger) Horizon() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.horizon
}

// windowAt needs the lock.
func (l *Ledger) windowAt(now int64) *window {
	if w := l.window; w != nil && w.start <= now && now < w.startOf(-1) {
		return w
	}
	l.window = newWindow(l.policy, now)
	for day, entries := range l.days {
		if l.window.coversDay(day) {
			for e, hours := range entries {
				l.window.addSheet(e.sheet, hours)
			}
		}
	}
	for r, cores := range l.running {
		l.window.addRun(r, cores)
	}
	return l.window
}

// Points returns the points that a job gets at a time. Later changes to the ledger leave the function as it is.
func (l *Ledger) Points(now time.Time) func(backends.Credentials) float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	policy := l.policy
	if !policy.Enabled {
		return func(backends.Credentials) float64 { return 0 }
	}
	w := l.windowAt(millis(now))
	used, all := w.present(millis(now), l.running)
	for i := range used {
		used[i] = w.decayed(&w.tallies[i], used[i])
	}
	all = w.decayed(&w.all, all)
	index := w.index
	w.lent = true
	return func(who backends.Credentials) (points float64) {
		for _, party := range who.Parties() {
			if policy.Weights[party.Kind] == 0 {
				continue
			}
			share := 0.0
			if i, known := index[party]; known {
				share = percent(used[i], all)
			}
			points += policy.points(party, share)
		}
		if policy.Cap != nil {
			return min(points, *policy.Cap)
		}
		return points
	}
}
