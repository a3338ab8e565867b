package gateway

import (
	"context"
	"fmt"
	"strconv"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/outbox"
)

// heedExitStatus queues a job again, or holds it, if it has asked for that. It reports whether it has done so.
func (t *tx) heedExitStatus(job pbs.Job) bool {
	status := job.Attempt.ExitStatus
	switch {
	case job.Attempt.Intent == pbs.Delete || job.Interactive:
		return false
	case job.HoldsOn(status):
		t.recordInHistory(&job)
		t.holdInError(job)
	case job.RequeuesOn(status):
		t.recordInHistory(&job)
		t.narrate(&job, fmt.Sprintf("Queued again: it exited with status %d", status))
		// It joins the line anew, or it could keep its cores from others for ever.
		job.Order.Since = 0
		t.requeue(job)
	default:
		return false
	}
	return true
}

func (t *tx) holdInError(job pbs.Job) {
	status := job.Attempt.ExitStatus
	fault := pbs.Fault{Status: strconv.Itoa(status), Time: strconv.FormatInt(t.now, 10)}
	fault.Reason = fmt.Sprintf("it exited with status %d", status)
	why := fault.Reason
	if status < 0 && job.Attempt.Reason != "" {
		why = text.OneLine(job.Attempt.Reason)
		fault.Reason = why
	}
	if backends.NotRun(status) && status != backends.ExitVetoed {
		fault.File, fault.Reason = backends.Unopened(job.Attempt.Reason)
	}
	t.mail(outbox.Aborted, &job, "The job is held: "+why)
	t.requeue(job)
	t.amend(t.Row(job.ID), func(next *pbs.Job) {
		next.ChangeExtras(func(e *pbs.Extras) { e.Fault = fault })
		next.Comment, next.CommentOnHold = "Held in error: "+why+". Mend that, then run qrls.", true
		// The next run is a first one.
		next.Starts--
	})
}

func clearFault(job *pbs.Job) {
	if !job.InError() {
		return
	}
	job.ChangeExtras(func(e *pbs.Extras) { e.Fault = pbs.Fault{} })
	if job.CommentOnHold {
		job.SetComment("")
	}
}

// stopAsOwner is the owner's suspension and resumption. It leaves the clock running, or a job could keep its cores for
// ever.
func (g *Gateway) stopAsOwner(ctx context.Context, a *action, job *pbs.Job, stop bool) error {
	signal, by := "CONT", ""
	if stop {
		signal, by = "STOP", a.caller.String()
	}
	if job.Attempt.Phase == backends.Suspended {
		return pbs.Refuse(pbs.Unauthorized).WithHint("an operator or the scheduler has suspended the job")
	}
	if err := g.control(ctx, job, backends.Order{Signal: signal}); err != nil {
		return err
	}
	return g.doSized(ordinary, a.caller, func(t *tx) error {
		if now := t.Row(job.ID); now != nil && now.IsRunning() && now.Attempt.Key == job.Attempt.Key {
			t.amend(now, func(next *pbs.Job) { next.ChangeExtras(func(e *pbs.Extras) { e.StoppedBy = by }) })
		}
		return nil
	})
}
