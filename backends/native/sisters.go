package native

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// sisterhood is the part that an attempt's other nodes have in it.
//
// The lead gets the attempt first, makes room for it, and waits. Each sister then joins: it checks its health, makes
// room and runs its prologues. Once all have, the lead proceeds. If one cannot, the lead is called off. Only the lead
// knows for certain whether the script has begun, so its last report decides in either case.
//
// None of this is stored. A new server learns it again from the nodes' reports.
type sisterhood struct {
	// sisters has the latest report of each other node that has been asked to join, or has run a task.
	sisters map[string]link.Report
	// joining is set while the lead waits, and calledOff once it is not to proceed.
	joining   *joining
	calledOff *refusal
	// shutDown is the sister whose shutdown ends the job, if there is one.
	shutDown string
	// farewell is set once the script has ended or will never run. leaving has the sisters that are still waited for.
	farewell *link.Order
	leaving  map[string]bool
}

type joining struct {
	invitation link.Start
	// missing has the sisters that have yet to join.
	missing  map[string]bool
	deadline *time.Timer
}

// refusal is why an attempt is called off. The report is that of a failed start, or empty if no node is to blame.
type refusal struct {
	host   string
	report link.Report
}

func (a *attempt) sisterSlots() []backends.Slot { return a.status.Slots[min(1, len(a.status.Slots)):] }

func (a *attempt) noteSister(host string, r link.Report) {
	if a.sisters == nil {
		a.sisters = map[string]link.Report{}
	}
	a.sisters[host] = r
}

// reviewSister acts on news of one sister. It must not look at the others, of which there may be thousands.
func (b *Backend) reviewSister(a *attempt, host string) {
	switch {
	case a.farewell != nil:
		b.dismiss(a, host)
		if len(a.leaving) == 0 {
			b.progress(a)
		}
	case a.joining != nil:
		b.enlist(a, host)
	}
}

// loseSister interrupts a job that has lost a node to a shutdown, unless it is ending or has yet to start anyway.
func (b *Backend) loseSister(a *attempt, host string) {
	if a.kill != nil || a.report.Notice.Terminated || a.joining != nil || a.calledOff != nil {
		return
	}
	a.shutDown = host
	if a.farewell == nil {
		a.kill = &link.Order{Kill: true, Evict: true, Grace: a.Spec.KillDelay}
		b.order(a.lead(), a, a.kill)
	}
}

// isExpected reports whether a node has yet to find a server that has just started.
func (b *Backend) isExpected(host string) bool {
	n := b.byName[host]
	return n != nil && n.reported.IsZero() && time.Since(n.silentSince) < reconnectTime
}

// expectSisters stops waiting for those of an adopted attempt once they have had the time to connect.
func (b *Backend) expectSisters(a *attempt) {
	if len(a.sisterSlots()) == 0 {
		return
	}
	time.AfterFunc(reconnectTime, func() {
		b.update(func() {
			for _, slot := range a.sisterSlots() {
				if b.attempts[a.Key] == a && !b.isUp(slot.Host) {
					b.reviewSister(a, slot.Host)
				}
			}
		})
	})
}

// inviteSisters answers a lead that says that it waits, which it does again after each broken connection.
func (b *Backend) inviteSisters(a *attempt, patience time.Duration) {
	if a.calledOff != nil {
		b.callOff(a, *a.calledOff)
		return
	}
	if a.joining != nil {
		return
	}
	invitation, err := a.invitation()
	if err != nil {
		failed := refusal{host: a.lead()}
		failed.report.Fail(failed.host, err)
		b.callOff(a, failed)
		return
	}
	j := &joining{invitation: invitation, missing: map[string]bool{}}
	a.joining = j
	j.deadline = time.AfterFunc(patience, func() {
		b.update(func() {
			if a.joining == j {
				b.blameSlowest(a, patience)
			}
		})
	})
	for _, slot := range a.sisterSlots() {
		j.missing[slot.Host] = true
	}
	for _, slot := range a.sisterSlots() {
		if a.joining != nil {
			b.enlist(a, slot.Host)
		}
	}
}

// invitation returns what all sisters get alike. Of the payload, only the site's scripts need a variable.
func (a *attempt) invitation() (link.Start, error) {
	whole, err := a.Payload()
	if err != nil {
		return link.Start{}, err
	}
	payload := backends.Payload{Environment: []string{"PBS_O_WORKDIR=" + jobenv.Value(whole.Environment, "PBS_O_WORKDIR")}}
	start := link.Start{
		Key: link.Key(a.Key), Job: link.NewJob(a.Spec, payload), Slots: link.NewSlots(a.status.Slots), Sister: true,
	}
	err = start.Pack()
	return start, err
}

// enlist takes a sister one step towards joining, and answers the lead if that settles the matter.
func (b *Backend) enlist(a *attempt, host string) {
	n := b.byName[host]
	switch r, asked := a.sisters[host]; {
	case b.isExpected(host):
	case !b.isUp(host):
		b.log.Info().Str("job", a.Spec.ID).Str("node", host).Msg("A job goes back in line, as its node does not answer.")
		b.callOff(a, refusal{})
	case n.version < link.Current || r.Phase.Started():
		// A node of the last release joins with the job's first task there.
		b.noteJoined(a, host)
	case !asked:
		start := a.joining.invitation
		start.NodeCores, start.NodeGPUs = n.Cores, n.totalGPUs()
		b.send(host, link.ToNode{Key: start.Key, Start: &start})
		a.noteSister(host, link.Report{Key: start.Key, Phase: backends.Placed})
		a.joining.missing[host] = true
	case r.Phase == backends.Failed || r.Phase == backends.Lost:
		// Nothing of the job's own runs on a sister as it joins, so another node may well do better.
		r.Phase, r.Blame, r.Fault = backends.Failed, max(r.Blame, link.Doubtful), cmp.Or(r.Fault, r.Reason)
		b.callOff(a, refusal{host, r})
	case !r.Phase.Open():
		b.callOff(a, refusal{})
	}
}

func (b *Backend) noteJoined(a *attempt, host string) {
	delete(a.joining.missing, host)
	switch {
	case len(a.joining.missing) > 0:
	case a.recalled:
		b.callOff(a, refusal{})
	default:
		a.stopJoining()
		b.order(a.lead(), a, &link.Order{Proceed: true})
	}
}

func (b *Backend) blameSlowest(a *attempt, patience time.Duration) {
	first := slices.IndexFunc(a.status.Slots, func(s backends.Slot) bool { return a.joining.missing[s.Host] })
	slow := refusal{host: a.status.Slots[first].Host}
	slow.report.Fail(slow.host, link.Doubtful.For(fmt.Errorf("it took more than %.0f s to join", patience.Seconds())))
	b.callOff(a, slow)
}

func (b *Backend) callOff(a *attempt, why refusal) {
	a.stopJoining()
	a.calledOff = &why
	b.order(a.lead(), a, &link.Order{CallOff: true})
}

func (a *attempt) stopJoining() {
	if a.joining != nil {
		a.joining.deadline.Stop()
		a.joining = nil
	}
}

// dismissSisters ends their parts, once the lead has said how the job has ended.
func (b *Backend) dismissSisters(a *attempt) {
	var status int
	switch a.report.Phase {
	case backends.Lost:
		status = backends.ExitLost
	case backends.Failed, backends.Withdrawn:
		status = link.ExitRetry
	default:
		status = a.report.ExitStatus
	}
	a.stopJoining()
	a.farewell, a.leaving = &link.Order{Kill: true, ExitStatus: &status}, map[string]bool{}
	for _, slot := range a.sisterSlots() {
		b.dismiss(a, slot.Host)
	}
}

// dismiss tells a sister to end its part. One that hangs as it joins must not keep the job from going elsewhere, so it
// is not waited for, and becomes a leftover.
func (b *Backend) dismiss(a *attempt, host string) {
	phase := a.sisters[host].Phase
	told := phase.Open() && b.order(host, a, a.farewell)
	if b.isExpected(host) || (told && (phase.Started() || !a.status.Started.IsZero())) {
		a.leaving[host] = true
	} else {
		delete(a.leaving, host)
	}
}
