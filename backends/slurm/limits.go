package slurm

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
)

// Slurm cannot enforce the site's limits, so a job counts against them from when Slurm may start it. The methods in
// this file need the lock.

// holdingOf goes by what a job has been given, once that is known.
func holdingOf(a *attempt) quota.Holding {
	h := quota.Holding{Who: a.Spec.Credentials(), Amounts: quota.DemandOf(&a.Spec.Request)}
	if !a.status.Phase.Started() {
		return h
	}
	var cores int64
	for _, slot := range a.status.Slots {
		cores += int64(len(slot.Cores))
	}
	h.Amounts[quota.Cores] = max(h.Amounts[quota.Cores], cores)
	h.Amounts[quota.Nodes] = max(h.Amounts[quota.Nodes], int64(len(a.status.Slots)))
	h.Ends = a.status.Started.Add(a.status.Paused + time.Duration(h.Amounts[quota.Seconds])*time.Second)
	return h
}

// excess returns the limit that keeps an attempt out of Slurm, or nil. Idle jobs on the native backend never keep out
// all of a user's, since those may wait for good.
func (b *Backend) excess(a *attempt) *quota.Excess {
	if a.Spec.Now {
		return nil
	}
	h := holdingOf(a)
	if excess := b.book.Excess(h.Who, h.Amounts, quota.Hard); excess != nil || b.pendingOf[a.Spec.User] == 0 {
		return excess
	}
	return b.book.Excess(h.Who, h.Amounts, quota.Idle)
}

// take books an attempt if its limits allow. The caller must then count it.
func (b *Backend) take(a *attempt) bool {
	return a.Spec.Now || (b.excess(a) == nil && b.book.Take(a.Key, holdingOf(a)))
}

// count says whether an attempt counts against the limits, and brings what it counts for up to date.
func (b *Backend) count(a *attempt, counted bool) {
	h, isIdle := holdingOf(a), counted && !a.status.Phase.Started()
	if counted {
		b.book.Hold(a.Key, h)
	} else {
		b.book.Release(a.Key, false)
	}
	h.Idle = true
	switch {
	case isIdle && !a.isIdle:
		b.book.Hold(a.Key, h)
		b.pendingOf[a.Spec.User]++
	case !isIdle && a.isIdle:
		b.book.Release(a.Key, true)
		b.pendingOf[a.Spec.User]--
	}
	if (a.counted && !counted) || (a.isIdle && !isIdle) {
		b.toDispatch.ring()
	}
	a.counted, a.isIdle = counted, isIdle
}

// setAside moves an attempt that could not be taken out of the others' way, if no end of a job would help it.
func (b *Backend) setAside(a *attempt) {
	if excess := b.excess(a); !a.isOversized && excess != nil && excess.Alone && excess.Tier != quota.Idle {
		b.changeLane(a, true)
		b.toDispatch.ring()
	}
}

func (b *Backend) changeLane(a *attempt, isOversized bool) {
	b.dequeue(a)
	a.isOversized = isOversized
	b.enqueue(a)
}

// refreshLimits gives the oversized attempts another chance once the limits have changed.
func (b *Backend) refreshLimits(now time.Time) {
	known := b.edition
	b.edition = b.book.Refresh(now).Edition
	if b.edition == known {
		return
	}
	for _, a := range b.attempts {
		if a.isOversized && b.sent[a.Key] != a {
			b.changeLane(a, false)
		}
	}
}

// needsNewPlace reports whether a change to a job may take it beyond a limit. It needs no lock.
func (b *Backend) needsNewPlace(before, after *backends.Spec) bool {
	had, wants := quota.DemandOf(&before.Request), quota.DemandOf(&after.Request)
	if before.Credentials() != after.Credentials() {
		return b.book.Binds(after.Credentials(), quota.Hard)
	}
	for m := range wants {
		wants[m] = max(wants[m]-had[m], 0)
	}
	return b.book.Excess(after.Credentials(), wants, quota.Hard) != nil
}
