package gateway

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
)

// maxFailedStarts is how often a job may fail to start before it is held.
const maxFailedStarts = 3

// report takes in a backend's word on an attempt. Word on one that is no longer open is stale, and dropped.
func (t *tx) report(status backends.Status) {
	old := t.Row(pbs.ID{Seq: status.Key.Job, Index: status.Key.Index})
	if old == nil || !old.IsOpen() || old.Attempt.Key != status.Key {
		return
	}
	job, attempt := *old, *old.Attempt
	attempt.Status, job.Attempt = status, &attempt
	if old.Attempt.Started.IsZero() && !status.Started.IsZero() {
		job.Starts++
		job.Preempted = ""
		t.recordStart(&job)
	}
	if attempt.Held.Cores == 0 && !status.Started.IsZero() {
		attempt.Held = t.holding(&job)
	}
	t.adoptWalltime(old, &job)
	t.notePreemption(old.Attempt, &job)
	switch status.Phase {
	case backends.Waiting, backends.Placed:
		t.put(job)
	case backends.Running, backends.Suspended:
		if attempt.Intent == pbs.Recall || attempt.Intent == pbs.Park {
			attempt.Intent = pbs.Proceed
		}
		if !old.IsRunning() && isBehind(&job) {
			job.SetComment(startedUnchanged)
		}
		t.put(job)
	case backends.Withdrawn, backends.Failed:
		t.takeBack(job)
	case backends.Refused:
		t.abort(job, backends.ExitRefused, status.Reason)
	case backends.Lost:
		t.g.opts.Log.Warn().Str("job", job.FullID()).Str("reason", status.Reason).
			Msg("A job's outcome cannot be learnt, so it ends as lost.")
		attempt.ExitStatus = backends.ExitLost
		t.finish(job)
	case backends.Ended:
		t.finish(job)
	}
}

// takeBack closes an attempt whose script never ran.
func (t *tx) takeBack(job pbs.Job) {
	attempt := job.Attempt
	job.Attempt = nil
	if !attempt.Started.IsZero() {
		job.Starts--
	}
	if attempt.Intent == pbs.Delete {
		t.end(job)
		return
	}
	if attempt.Phase == backends.Withdrawn && attempt.Interrupted {
		// It was the node's fault, and the job goes elsewhere.
		t.narrate(&job, "Could not start: "+attempt.Reason)
	} else if attempt.Reason != "" {
		job.SetComment(text.OneLine(attempt.Reason))
	}
	if attempt.Phase == backends.Failed {
		t.narrate(&job, "Could not start: "+attempt.Reason)
		job.Failures++
		if job.Failures >= maxFailedStarts {
			const form = "Held after %d failed starts: %s. Mend that, then run qrls."
			job.HoldBecause(fmt.Sprintf(form, job.Failures, job.Comment))
			job.Failures = 0
			t.g.opts.Log.Warn().Str("job", job.FullID()).Str("reason", attempt.Reason).
				Msg("A job cannot start, and is held until its owner releases it.")
		}
	}
	t.put(job)
}

// finish closes an attempt that ran.
func (t *tx) finish(job pbs.Job) {
	t.charge(&job)
	job.Failures = 0
	if job.IsStopped() {
		job.ChangeExtras(func(e *pbs.Extras) { e.StoppedBy = "" })
	}
	job.Cut = cmp.Or(text.OneLine(job.Attempt.Cut), job.Cut)
	t.mailFileTrouble(&job)
	if a := job.Attempt; a.Intent == pbs.Rerun || (a.Interrupted && !job.NoRerun && a.Intent != pbs.Delete) {
		t.recordInHistory(&job)
		t.requeue(job)
		return
	}
	if t.heedExitStatus(job) {
		return
	}
	if last := lastComment(&job); last != "" {
		job.SetComment(last)
	}
	job.ExitStatus = new(job.Attempt.ExitStatus)
	t.recordEnd(t.end(job))
}

// lastComment says what an exit status does not.
func lastComment(job *pbs.Job) string {
	var parts []string
	if job.Attempt.Reason != "" {
		parts = append(parts, text.OneLine(job.Attempt.Reason))
	}
	if job.Cut != "" {
		parts = append(parts, "The output was cut: "+job.Cut)
	}
	if hasUndelivered(job) {
		parts = append(parts, "Not all of the job's files were delivered; sched_hint says where they are")
	}
	return strings.Join(parts, ". ")
}

// hasUndelivered leaves out a job that was not run, whose notes say why.
func hasUndelivered(job *pbs.Job) bool {
	return job.Attempt.Notes != "" && !backends.NotRun(job.Attempt.ExitStatus)
}

// purge closes an attempt without its backend's word, for a node that will never answer.
func (t *tx) purge(job *pbs.Job, by access.Caller) {
	status := job.Attempt.Status
	status.Phase = backends.Withdrawn
	if job.IsRunning() {
		status.Phase, status.Ended, status.Reason = backends.Lost, time.Unix(t.now, 0), "Purged by "+by.String()
	}
	t.report(status)
}

func (t *tx) requeue(job pbs.Job) {
	if job.Attempt != nil && job.Attempt.Reason != "" {
		t.narrate(&job, "Queued again: "+job.Attempt.Reason)
	}
	if job.Attempt != nil && job.Attempt.Notes+job.Attempt.Cut != "" {
		t.narrate(&job, text.OneLine(job.Attempt.Cut+job.Attempt.Notes))
	}
	if job.Completed != 0 {
		// A job that was cut short keeps its place in line. One that had ended joins it anew.
		job.Order.Since = 0
	}
	job.Attempt, job.ExitStatus, job.Completed, job.Dropped = nil, nil, 0, false
	job.SetComment("")
	t.account(accounting.Rerun, t.put(job))
}
