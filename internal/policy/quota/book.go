package quota

import (
	"sync/atomic"
	"time"

	"github.com/pbsgate/pbsgate/backends"
)

// Book is one backend's part of a [Ledger].
type Book struct {
	*Ledger
	wake    func()
	news    atomic.Bool
	entries map[entryKey]*entry
}

type entryKey struct {
	backends.Key
	idle bool
}

// Holding is what one attempt counts for.
type Holding struct {
	Who     backends.Credentials
	Amounts Amounts
	// Ends is the end of its walltime, once that has begun to run.
	Ends time.Time
	// Idle marks a place among the waiting jobs. An attempt may have one beside its place among those that run.
	Idle bool
}

// Open returns a new book. The ledger calls wake, which must not block, when a change elsewhere may have made room.
func (l *Ledger) Open(wake func()) *Book {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := &Book{Ledger: l, wake: wake, entries: map[entryKey]*entry{}}
	l.books[b] = true
	return b
}

// Close gives up all that the book holds. It then counts nothing more.
func (b *Book) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.entries {
		b.leave(e)
	}
	clear(b.entries)
	delete(b.books, b)
	b.announce(b)
}

// HasNews reports whether a change elsewhere may have made room since the last [Book.Refresh].
func (b *Book) HasNews() bool { return b.news.Load() }

// Status is the state of the rules.
type Status struct {
	// Edition changes with the rules.
	Edition           uint64
	HasRules, HadNews bool
}

// Edition returns what [Book.Refresh] would give as [Status.Edition].
func (b *Book) Edition() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.edition
}

// Refresh tells the ledger the time.
func (b *Book) Refresh(now time.Time) Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forgetUnused()
	b.advance(now)
	return Status{b.edition, len(b.table.List) > 0, b.news.Swap(false)}
}

// Hold counts an attempt whatever the limits, in place of what it held before.
func (b *Book) Hold(key backends.Key, h Holding) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hold(key, h)
}

func (b *Book) hold(key backends.Key, h Holding) {
	if !b.books[b] {
		return
	}
	b.release(entryKey{key, h.Idle})
	b.serial++
	e := &entry{Holding: h, serial: b.serial}
	b.entries[entryKey{key, h.Idle}] = e
	b.enter(e)
}

// Take counts an attempt if that passes no hard limit, or for an idle holding no idle limit.
func (b *Book) Take(key backends.Key, h Holding) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	tier := Hard
	if h.Idle {
		tier = Idle
	}
	for _, at := range b.boundsOf(h.Who).limits[tier] {
		if h.Amounts[at.Measure] > max(b.left(at), 0) {
			return false
		}
	}
	b.hold(key, h)
	return true
}

// Release stops counting an attempt among the idle jobs, or among those that run.
func (b *Book) Release(key backends.Key, idle bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.release(entryKey{key, idle})
}

func (b *Book) release(key entryKey) {
	if e := b.entries[key]; e != nil {
		delete(b.entries, key)
		b.leave(e)
		if len(b.table.List) > 0 {
			b.announce(b)
		}
	}
}

// Binds reports whether any limit of the tier holds for a job.
func (l *Ledger) Binds(who backends.Credentials, tier Tier) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.boundsOf(who).limits[tier]) > 0
}

// Pledges are amounts that are promised to jobs which have yet to start. Make one with make.
type Pledges map[counterKey]Amounts

// Pledge adds a job to the pledges.
func (l *Ledger) Pledge(pledges Pledges, who backends.Credentials, demand Amounts) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.boundsOf(who).running {
		sum := pledges[c.counterKey]
		for m := range sum {
			sum[m] += demand[m]
		}
		pledges[c.counterKey] = sum
	}
}

// Room is the most that a job may have now.
type Room struct {
	// Soft keeps to the hard limits too, and Unpledged also leaves the pledges theirs.
	Hard, Soft, Unpledged Amounts
	// Growth is what each second adds to Hard.
	Growth Amounts
}

// Room returns what the limits leave for one more job.
func (l *Ledger) Room(who backends.Credentials, pledges Pledges) (room Room) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for m := range measures {
		room.Hard[m], room.Soft[m], room.Unpledged[m] = Unlimited, Unlimited, Unlimited
	}
	for tier, limits := range l.boundsOf(who).limits[:Idle] {
		for _, at := range limits {
			m, left := at.Measure, max(l.left(at), 0)
			if Tier(tier) == Hard && left < room.Hard[m] {
				room.Hard[m], room.Growth[m] = left, at.counter.rate[m]
			}
			room.Soft[m] = min(room.Soft[m], left)
			if len(pledges) > 0 {
				left = max(left-pledges[at.counter.counterKey][m], 0)
			}
			room.Unpledged[m] = min(room.Unpledged[m], left)
		}
	}
	return room
}

// Wait returns how long it is, at least, until time alone makes room for a demand. It is zero if time will not.
func (r *Room) Wait(demand *Amounts) time.Duration {
	var seconds int64
	for m := range measures {
		short := demand[m] - r.Hard[m]
		if short > 0 && r.Growth[m] == 0 {
			return 0
		} else if short > 0 {
			seconds = max(seconds, (short-1)/r.Growth[m]+1)
		}
	}
	return time.Duration(min(seconds, int64(AssumedWalltime/time.Second))) * time.Second
}
