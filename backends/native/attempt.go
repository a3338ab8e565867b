package native

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

var errNotRunning = errors.New("the job is not running")

// attempt is an open attempt. Its methods, and those of Backend in this file, need the backend's lock.
type attempt struct {
	backends.Attempt
	status backends.Status
	// stored is set once the placement is on disk, and sent once the lead node may have been told.
	stored, sent bool
	// placed is when this server chose its nodes. unanswered counts those that have it among their unsent.
	placed     time.Time
	unanswered int
	// recalled is set if the attempt must not start, should its node turn out not to have it.
	recalled bool
	// released is set once the attempt has given up its cores.
	released bool
	// resuming is set from when a preempted attempt may run again until it does.
	resuming bool
	// givenUp says which of its nodes has been silent for too long, if any has.
	givenUp string
	// kill and walltime are orders to repeat if the lead node connects again.
	kill     *link.Order
	walltime time.Duration
	// report is the lead node's latest.
	report link.Report
	sisterhood
}

// lead returns the host that runs the script.
func (a *attempt) lead() string {
	if len(a.status.Slots) == 0 {
		return ""
	}
	return a.status.Slots[0].Host
}

func (b *Backend) place(a *attempt, shares []placement.Share) {
	a.status.Phase, a.placed = backends.Placed, time.Now()
	for _, share := range shares {
		n := b.nodes[share.Host]
		slot := backends.Slot{Host: n.Name, Ranks: share.Ranks, Memory: share.Memory}
		cores, gpus := n.inUse()
		slot.Cores, slot.GPUs = n.pickCores(cores, share.Cores), lowestFree(gpus, share.GPUs)
		a.status.Slots = append(a.status.Slots, slot)
	}
	b.occupy(a)
	// The nodes can answer while the placement is being stored.
	b.confirm(a)
	b.unreported = append(b.unreported, a.status)
	b.effects = append(b.effects, func() {
		a.stored = true
		b.start(a)
	})
}

func lowestFree(taken []int, count int) (numbers []int) {
	slices.Sort(taken)
	for number := 0; len(numbers) < count; number++ {
		if _, isTaken := slices.BinarySearch(taken, number); !isTaken {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// occupy makes an attempt a tenant of its nodes. One that has been released has no cores or GPUs there.
func (b *Backend) occupy(a *attempt) {
	for _, slot := range a.status.Slots {
		if a.released {
			slot = backends.Slot{Host: slot.Host}
		}
		if n := b.byName[slot.Host]; n != nil {
			n.tenants[a] = slot
			if n.session == nil {
				b.silent[n] = true
			}
		}
	}
}

// release gives up the cores of an attempt that only has files left to deliver. It stays its nodes' tenant, so that
// it is still missed if they go.
func (b *Backend) release(a *attempt) {
	a.released = true
	b.occupy(a)
	b.scheduler.Remove(a.Key)
	b.changed = true
}

// start sends a placed attempt to its lead node, once that is stored and all of its nodes have answered.
func (b *Backend) start(a *attempt) {
	if !a.stored || a.sent || a.status.Phase != backends.Placed {
		return
	}
	if host := b.unresponsiveHost(a); host != "" {
		// Another node may have room.
		b.log.Info().Str("job", a.Spec.ID).Str("node", host).Msg("A job goes back in line, as its node does not answer.")
		b.withdraw(a, "")
		return
	}
	if !b.confirm(a) {
		return
	}
	if b.isOnOutdated(a) {
		b.withdraw(a, "")
		return
	}
	payload, err := a.Payload()
	if err != nil {
		a.status.Reason = err.Error()
		b.close(a, backends.Failed)
		return
	}
	a.sent = true
	start := a.startOn(b.byName[a.lead()], payload)
	start.OneMachine = !slices.ContainsFunc(a.status.Slots,
		func(s backends.Slot) bool { return b.byName[s.Host].facts.Joined })
	b.send(a.lead(), link.ToNode{Key: start.Key, Start: &start})
}

func (a *attempt) startOn(n *node, payload backends.Payload) link.Start {
	return link.Start{
		Key: link.Key(a.Key), Job: link.NewJob(a.Spec, payload), Slots: link.NewSlots(a.status.Slots),
		Sister: n.Name != a.lead(), NodeCores: n.Cores, NodeGPUs: n.totalGPUs(),
	}
}

// withdraw closes an attempt that no node has been told of, and reports whether it did.
func (b *Backend) withdraw(a *attempt, reason string) bool {
	if a.sent {
		return false
	}
	a.status.Reason = reason
	b.close(a, backends.Withdrawn)
	return true
}

// close reports an attempt's last state. Its nodes may forget it once that is stored.
func (b *Backend) close(a *attempt, phase backends.Phase) {
	for _, slot := range a.status.Slots {
		if n := b.byName[slot.Host]; n != nil {
			delete(n.tenants, a)
		}
	}
	b.scheduler.Remove(a.Key)
	b.changed = true
	a.stopJoining()
	delete(b.attempts, a.Key)
	b.pace.noteEnd(len(b.attempts))
	for host, sister := range a.sisters {
		b.noteLeftover(b.byName[host], sister)
	}
	a.status.Phase = phase
	b.unreported = append(b.unreported, a.status)
	b.effects = append(b.effects, func() {
		b.forget(a.lead(), link.Key(a.Key))
		for host := range a.sisters {
			b.forget(host, link.Key(a.Key))
		}
	})
}

// hear takes in a node's report.
func (b *Backend) hear(n *node, r link.Report) {
	a := b.attempts[backends.Key(r.Key)]
	switch _, isTenant := n.tenants[a]; {
	case !isTenant:
		// The attempt has been closed, though that may not be on disk yet, or has been given to another node.
		b.noteLeftover(n, r)
		b.effects = append(b.effects, func() { b.forget(n.Name, r.Key) })
	case n.Name != a.lead():
		a.noteSister(n.Name, r)
		if r.ExitStatus == backends.ExitMemory && a.kill == nil {
			a.kill = &link.Order{Kill: true, Grace: a.Spec.KillDelay}
			b.order(a.lead(), a, a.kill)
		}
		if r.Interrupted {
			b.loseSister(a, n.Name)
		}
		b.reviewSister(a, n.Name)
	default:
		b.follow(a, r)
		a.report, a.sent = r, true
		if r.Patience > 0 {
			b.inviteSisters(a, r.Patience)
		}
		b.progress(a)
	}
}

// progress reports what the nodes have said. An attempt ends only when its part on every node that is up has.
func (b *Backend) progress(a *attempt) {
	r, s := a.report, &a.status
	if r.Phase == "" || r.Phase == backends.Placed {
		return
	}
	if s.Started.IsZero() && !r.Started.IsZero() && !backends.NotRun(r.ExitStatus) {
		b.noteStart(a)
	}
	if !r.Started.IsZero() {
		s.Session, s.Started, s.Paused = r.Session, r.Started, r.Paused
	}
	usage := backends.Usage{CPUTime: r.CPUTime, Walltime: r.Walltime, Memory: r.Memory, VirtualMemory: r.VirtualMemory}
	s.InUse = r.InUse
	scriptEnded := !r.Phase.Open() || !r.Ended.IsZero()
	if scriptEnded && a.farewell == nil {
		b.dismissSisters(a)
	}
	outstanding := len(a.leaving) > 0
	for host, sister := range a.sisters {
		if sister.ExitStatus == backends.ExitMemory && r.Phase == backends.Ended {
			r.ExitStatus, r.Reason = sister.ExitStatus, sister.Reason+" on "+host
		}
		r.Reason = withLeftovers(r, host, sister)
		usage.CPUTime += sister.CPUTime
		usage.Memory += sister.Memory
		s.InUse += sister.InUse
		usage.VirtualMemory += sister.VirtualMemory
	}
	// The script may fail for want of its tasks before the order to end it arrives.
	if a.shutDown != "" && r.Phase == backends.Ended && (r.Interrupted || r.ExitStatus > 0) {
		r.Interrupted, r.Reason = true, "Node "+a.shutDown+" was shut down"
	}
	if r.Phase != backends.Lost {
		s.Usage = usage
	}
	switch {
	case r.Phase.Open():
		s.Phase = r.Phase
		if scriptEnded && !outstanding && !a.released {
			s.Ended = r.Ended
			b.release(a)
		}
		b.enforce(a)
		b.unreported = append(b.unreported, *s)
	case !outstanding:
		s.Ended, s.ExitStatus, s.Interrupted, s.Reason, s.Notes = r.Ended, r.ExitStatus, r.Interrupted, r.Reason, r.Notes
		s.Cut = r.Cut
		a.blamePreemption()
		if a.givenUp != "" && (r.Interrupted || r.Phase == backends.Lost) {
			r.Phase, s.Interrupted, s.Reason = backends.Lost, true, a.givenUp
		}
		host := a.lead()
		if r.Phase == backends.Withdrawn && a.calledOff != nil && a.calledOff.report.Phase == backends.Failed {
			host, r, s.Reason = a.calledOff.host, a.calledOff.report, a.calledOff.report.Reason
		}
		if r.Phase == backends.Failed {
			r.Phase = b.judgeFailure(a, b.byName[host], r)
			s.Interrupted = r.Phase == backends.Withdrawn
		}
		b.close(a, r.Phase)
	}
}

// reconcile compares what a node that has just connected holds with what it should.
func (b *Backend) reconcile(n *node, held []link.Report) {
	known := map[backends.Key]bool{}
	for _, r := range held {
		known[backends.Key(r.Key)] = true
		b.hear(n, r)
	}
	for _, a := range n.tenantList() {
		switch {
		case a.lead() != n.Name:
			if !known[a.Key] {
				// Whatever part the node had is gone, and it will never say so.
				delete(a.sisters, n.Name)
				b.reviewSister(a, n.Name)
			}
		case known[a.Key]:
			b.order(n.Name, a, &link.Order{Walltime: cmp.Or(a.walltime, a.Spec.Request.Walltime)})
			if a.kill != nil {
				b.order(n.Name, a, a.kill)
			}
		case a.status.Phase != backends.Placed:
			reason := "Node " + n.Name + " came back with no record of the job"
			a.report = link.Report{Phase: backends.Lost, Ended: time.Now(), Reason: reason}
			b.progress(a)
		case a.recalled:
			b.close(a, backends.Withdrawn)
		default:
			// The node never got it.
			a.sent = false
			b.start(a)
		}
	}
}
