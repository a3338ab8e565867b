package quota

import (
	"cmp"
	"reflect"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
)

// Ledger counts what the jobs of all backends hold. It is safe for concurrent use, and no call takes long.
type Ledger struct {
	// mu guards all below, and the books.
	mu    sync.Mutex
	table table
	// edition counts the tables.
	edition  uint64
	books    map[*Book]bool
	counters map[counterKey]*counter
	// resolved caches what the table means for each set of credentials.
	resolved map[backends.Credentials]*bounds
	// now is the latest time that any book has given, in seconds. Only with rules on time does running have the
	// entries whose walltime has yet to end.
	now     int64
	running *btree.BTreeG[*entry]
	serial  uint64
}

type counterKey struct {
	scope scope
	idle  bool
}

// counter is what the jobs of one scope hold. Time uses up some of it: at a time t they hold base - t * rate.
type counter struct {
	counterKey
	base, rate Amounts
}

// bounds are the counters that a job is in, and the limits on them.
type bounds struct {
	running, idle []*counter
	limits        [Override][]limit
}

type limit struct {
	*Rule
	counter *counter
}

type entry struct {
	Holding
	serial uint64
	// ends is zero unless the entry is in running.
	ends int64
}

// NewLedger returns a ledger without rules.
func NewLedger() *Ledger {
	byEnd := func(a, b *entry) bool {
		return cmp.Or(cmp.Compare(a.ends, b.ends), cmp.Compare(a.serial, b.serial)) < 0
	}
	l := &Ledger{books: map[*Book]bool{}, running: btree.NewG(16, byEnd)}
	l.recount()
	return l
}

// SetRules replaces the table. Jobs that are beyond a new limit run on, and count.
func (l *Ledger) SetRules(rules Rules) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if reflect.DeepEqual(rules, l.table.Rules) {
		return
	}
	l.table = newTable(rules)
	l.edition++
	l.recount()
	l.announce(nil)
}

func (l *Ledger) recount() {
	l.counters, l.resolved = map[counterKey]*counter{}, map[backends.Credentials]*bounds{}
	l.running.Clear(false)
	for book := range l.books {
		for _, e := range book.entries {
			l.enter(e)
		}
	}
}

// forgetUnused bounds the caches, since users can make up any number of accounts.
func (l *Ledger) forgetUnused() {
	const spare = 50_000
	held := 0
	for book := range l.books {
		held += len(book.entries)
	}
	if len(l.resolved) > 2*held+spare {
		l.recount()
	}
}

// announce tells the other books that there may be more room.
func (l *Ledger) announce(from *Book) {
	for book := range l.books {
		if book != from {
			book.news.Store(true)
			book.wake()
		}
	}
}

func (l *Ledger) boundsOf(who backends.Credentials) *bounds {
	if len(l.table.forms) == 0 {
		return &bounds{}
	}
	b := l.resolved[who]
	if b == nil {
		b = l.resolve(who)
		l.resolved[who] = b
	}
	return b
}

// resolve puts a job in each counter of its scopes, also where no limit holds for it, since one may for others.
func (l *Ledger) resolve(who backends.Credentials) *bounds {
	b := &bounds{}
	for _, form := range l.table.forms {
		s, applies := scopeOf(form, who)
		if !applies {
			continue
		}
		running, idle := l.counter(counterKey{s, false}), l.counter(counterKey{s, true})
		b.running, b.idle = append(b.running, running), append(b.idle, idle)
		for m := range measures {
			for tier, rule := range l.table.rulesFor(s, m, who.QOS) {
				if rule != nil && rule.Amount != Unlimited {
					b.limits[tier] = append(b.limits[tier], limit{rule, [...]*counter{running, running, idle}[tier]})
				}
			}
		}
	}
	return b
}

func (l *Ledger) counter(key counterKey) *counter {
	if l.counters[key] == nil {
		l.counters[key] = &counter{counterKey: key}
	}
	return l.counters[key]
}

func (l *Ledger) enter(e *entry) {
	e.ends = 0
	if l.table.hasTimed && !e.Ends.IsZero() && e.Ends.Unix() > l.now {
		e.ends = e.Ends.Unix()
		l.running.ReplaceOrInsert(e)
	}
	l.count(e, 1)
}

func (l *Ledger) leave(e *entry) {
	l.count(e, -1)
	if e.ends != 0 {
		l.running.Delete(e)
	}
}

func (l *Ledger) count(e *entry, sign int64) {
	base, rate := e.Amounts, Amounts{}
	if e.ends != 0 {
		rate[CoreSeconds], rate[Seconds] = base[Cores], 1
	}
	if !e.Ends.IsZero() {
		base[CoreSeconds], base[Seconds] = rate[CoreSeconds]*e.ends, e.ends
	}
	b := l.boundsOf(e.Who)
	counters := b.running
	if e.Idle {
		counters = b.idle
	}
	for _, c := range counters {
		for m := range measures {
			c.base[m] += sign * base[m]
			c.rate[m] += sign * rate[m]
		}
	}
}

// advance stops the count of time for jobs that outlast their walltime, which would otherwise fall below zero.
func (l *Ledger) advance(now time.Time) {
	l.now = now.Unix()
	for e, found := l.running.Min(); found && e.ends <= l.now; e, found = l.running.Min() {
		l.leave(e)
		l.enter(e)
	}
}

// left returns how much more a limit allows.
func (l *Ledger) left(at limit) int64 {
	return at.Amount - (at.counter.base[at.Measure] - l.now*at.counter.rate[at.Measure])
}

func (l *Ledger) excess(who backends.Credentials, demand *Amounts, tier Tier) *Excess {
	var first *Excess
	for _, at := range l.boundsOf(who).limits[tier] {
		// A job that asks for none of a thing is not kept waiting because others have too much of it.
		wanted := demand[at.Measure]
		if wanted > max(l.left(at), 0) && (first == nil || wanted > at.Amount) {
			first = &Excess{Rule: *at.Rule, Whose: at.counter.scope.String(), Alone: wanted > at.Amount}
		}
	}
	return first
}

// Excess returns a limit of the tier that a job would pass now, or nil. It prefers one that the job passes alone.
func (l *Ledger) Excess(who backends.Credentials, demand Amounts, tier Tier) *Excess {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.excess(who, &demand, tier)
}
