package native

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/internal/triage"
)

// line is what the backend knows of waiting attempts beside the scheduler, which is all that knows most of them.
// The backend's lock guards it.
type line struct {
	describe backends.Describer
	// described has the attempts that came whole.
	described map[backends.Key]backends.Attempt
	// trueNeeds are those of the attempts that the scheduler has been told to keep off some nodes.
	trueNeeds map[backends.Key]*backends.Spec
}

func newLine() line {
	return line{described: map[backends.Key]backends.Attempt{}, trueNeeds: map[backends.Key]*backends.Spec{}}
}

// Enqueue implements [backends.Queuer].
func (b *Backend) Enqueue(describe backends.Describer, waiters ...backends.Waiter) {
	b.update(func() {
		b.describe = describe
		for _, w := range waiters {
			if !b.knows(w.Key) {
				b.enqueue(w)
			}
		}
	})
}

func (b *Backend) knows(k backends.Key) bool {
	_, isScheduled := b.scheduler.Find(k)
	return isScheduled || b.attempts[k] != nil
}

// waiter finds an attempt that nothing has happened to yet.
func (b *Backend) waiter(k backends.Key) (w backends.Waiter, waits bool) {
	if b.attempts[k] != nil {
		return w, false
	}
	w, waits = b.scheduler.Find(k)
	if needs := b.trueNeeds[k]; needs != nil {
		w.Needs = needs
	}
	return w, waits
}

// enqueue puts an attempt in line. For a while it keeps off the nodes where the job has just failed.
func (b *Backend) enqueue(w backends.Waiter) {
	k, needs := w.Key, w.Needs
	detour, found := b.failures.Detour(k, time.Now(), func(hosts []string) bool { return b.fitsWithout(needs, hosts) })
	if !found || needs.Now {
		b.enqueueAs(w, b.offOutdated(needs))
		return
	}
	b.enqueueAs(w, triage.Without(b.offOutdated(needs), detour.Hosts))
	b.detours[k] = "node " + detour.Last.Host + ": " + detour.Last.Reason
	time.AfterFunc(time.Until(detour.Until), func() {
		b.update(func() { b.endDetour(k) })
	})
}

// enqueueAs gives the scheduler needs that may be narrower than the attempt's own.
func (b *Backend) enqueueAs(w backends.Waiter, needs *backends.Spec) {
	if needs != w.Needs {
		b.trueNeeds[w.Key] = w.Needs
	}
	w.Needs = needs
	b.scheduler.Enqueue(w)
	b.changed = true
}

func (b *Backend) endDetour(k backends.Key) {
	delete(b.detours, k)
	if w, waits := b.waiter(k); waits {
		delete(b.trueNeeds, k)
		b.scheduler.Remove(k)
		b.enqueueAs(w, b.offOutdated(w.Needs))
	}
}

// takeUp returns the open attempt with the key, or nil. If that was waiting, the caller must close it.
func (b *Backend) takeUp(k backends.Key) *attempt {
	given, waits := b.described[k]
	if !waits {
		var w backends.Waiter
		w, waits = b.waiter(k)
		given = backends.Attempt{Key: k, Spec: w.Needs}
	}
	if waits {
		delete(b.described, k)
		delete(b.trueNeeds, k)
		b.attempts[k] = &attempt{Attempt: given, status: backends.Status{Key: k, Phase: backends.Waiting}}
	}
	return b.attempts[k]
}

// takeUpWhole is takeUp for an attempt whose turn has come. The caller must place it, or after an error close it.
func (b *Backend) takeUpWhole(k backends.Key) (*attempt, error) {
	_, isWhole := b.described[k]
	a := b.takeUp(k)
	if isWhole {
		return a, nil
	}
	whole, err := b.describe(k)
	if err == nil {
		a.Attempt = whole
	}
	return a, err
}
