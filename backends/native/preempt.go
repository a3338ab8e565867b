package native

import (
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

// SetRerunnable implements [backends.Planner].
func (b *Backend) SetRerunnable(k backends.Key, rerunnable bool) {
	b.update(func() { b.scheduler.SetRerunnable(k, rerunnable) })
}

// preempt has an attempt make room, once that is stored, so that the next server knows why it was stopped.
func (b *Backend) preempt(a *attempt, order backends.Preemption) {
	if b.withdraw(a, "") {
		return
	}
	a.status.Preemption, a.resuming = order, false
	b.unreported = append(b.unreported, a.status)
	b.effects = append(b.effects, func() {
		if b.attempts[a.Key] == a {
			b.enforce(a)
		}
	})
}

// enforce takes a preempted attempt's next step. It is repeated with each report, so no lost order does harm.
func (b *Backend) enforce(a *attempt) {
	signal := func(name string) {
		b.order(a.lead(), a, &link.Order{Signal: name})
		b.orderSisters(a, &link.Order{Signal: name})
	}
	switch phase := a.status.Phase; {
	case a.status.Preemption.Mode == "" || a.released:
	case !a.isLending():
		if a.kill == nil {
			b.kill(a, a.status.Preemption.Grace)
		}
	case a.resuming && phase == backends.Running:
		a.status.Preemption, a.resuming = backends.Preemption{}, false
	case a.resuming:
		signal(backends.Resume)
	case phase == backends.Running:
		signal(backends.Suspend)
	}
}

func (a *attempt) isLending() bool { return a.status.Preemption.Mode == backends.BySuspension }

// blamePreemption explains an end, unless the script had ended by itself before the signal came.
func (a *attempt) blamePreemption() {
	s := &a.status
	if s.Preemption.Mode != "" && !a.isLending() && a.report.Notice.Terminated && s.ExitStatus >= 0 {
		s.Reason = s.Preemption.Reason
		s.Interrupted = s.Preemption.Mode == backends.ByRequeue
	}
}

// pickCores takes free cores, and if those are too few, the ones that suspended jobs lend.
func (n *node) pickCores(inUse []int, count int) []int {
	free := slices.DeleteFunc(lowestFree(inUse, count), func(number int) bool { return number >= n.Cores })
	if len(free) == count {
		return free
	}
	taken := slices.Clone(free)
	for a, slot := range n.tenants {
		if !a.isLending() || a.resuming {
			taken = append(taken, slot.Cores...)
		}
	}
	return slices.Sorted(slices.Values(append(free, lowestFree(taken, count-len(free))...)))
}
