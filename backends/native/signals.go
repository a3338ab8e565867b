package native

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

// follow acts on what is new in the lead node's report. The lead keeps the job's clock and limits, so the other nodes
// learn from it when their tasks are due a signal.
func (b *Backend) follow(a *attempt, r link.Report) {
	if r.Notice != a.report.Notice {
		b.orderSisters(a, &link.Order{Notice: r.Notice})
	}
	switch {
	case r.Phase == backends.Suspended && a.report.Phase != backends.Suspended:
		b.scheduler.Suspend(a.Key, r.Walltime)
		b.changed = b.changed || a.isLending()
	case r.Phase == backends.Running && (a.report.Phase == backends.Suspended || r.Paused != a.report.Paused):
		// The node's clock may be wrong, so only its lengths of time are used.
		b.scheduler.Resume(a.Key, time.Now().Add(-r.Walltime))
		b.changed = true
	}
}

// hurrySisters passes a kill to the other nodes if the lead no longer can. They may be waiting for filters.
func (b *Backend) hurrySisters(a *attempt, grace time.Duration) {
	if a.report.Phase == backends.Ended {
		b.orderSisters(a, &link.Order{Notice: link.Notice{Terminated: true, Grace: grace}})
	}
}

// withLeftovers returns the lead's reason, or else what another node says of the processes that it had to kill.
func withLeftovers(lead link.Report, host string, sister link.Report) string {
	hadLeftovers := sister.Phase == backends.Ended && sister.Reason != "" && !sister.Interrupted
	if lead.Reason != "" || lead.Phase != backends.Ended || !hadLeftovers {
		return lead.Reason
	}
	return sister.Reason + " on " + host
}
