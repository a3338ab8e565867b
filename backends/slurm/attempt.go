package slurm

import (
	"fmt"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/translate"
)

// attempt is an open attempt. Once it has been sent, only its own goroutine changes the [backends.Attempt].
type attempt struct {
	backends.Attempt
	status backends.Status
	remote backends.Remote
	// flight is nil until the attempt is first sent.
	*flight
	// waiting is why the job waits, as far as is known.
	waiting string
	// retryAt is when an attempt that Slurm has turned away is tried again.
	retryAt time.Time
	// mayRun is set before the job is first released.
	mayRun bool
	// isOversized is set while the job alone is beyond a limit. It then waits in a lane apart, and holds up no other.
	isOversized bool
	// lackedNodes is set once no nodes could hold a job that waits for them. It too has a lane apart.
	lackedNodes bool
	// isIdle is set while it counts against the limits on idle jobs.
	isIdle bool

	// These are what is wanted of the attempt.
	withdraw, park bool
	kill           *killing
}

// flight is what an attempt needs only while it is in Slurm.
type flight struct {
	// id is Slurm's, or zero. A heterogeneous job's parts have the ids that follow.
	id      int64
	parts   []translate.SlurmPart
	counted bool
	// state and pending are what Slurm last said, and stirred is when something last happened to the job.
	state   rest.State
	pending pending
	stirred time.Time
	// revised is the next revision, until it is in force.
	revised *backends.Attempt
	// limitTold is set once the wrapper knows of a time limit that was chosen in Slurm.
	limitTold bool
	// refusal is set if the job is withdrawn because Slurm will never run it.
	refusal string
	// pinned is set if the job was left held in Slurm when it was taken back. It may have been started and requeued.
	pinned bool

	wake bell
	// turn is held by whoever talks to Slurm about the job. It guards the rest.
	turn    chan struct{}
	mailbox mailbox
	// usageRead is when the file of usage was last read. usageAcknowledged is set once the wrapper knows that it is.
	usageRead         time.Time
	usageAcknowledged bool
	// resultSeen is when the wrapper's result was first seen.
	resultSeen time.Time
	// deliveryBegan is when a delivery job was first submitted.
	deliveryBegan time.Time
	// serversTold are those that the job knows of, and serversTried is when it last could not be told.
	serversTold  string
	serversTried time.Time
}

// killing is a kill that has been asked for.
type killing struct {
	grace time.Duration
	// posted is when the wrapper was told.
	posted    time.Time
	cancelled bool
}

func (a *attempt) snapshot() backends.Status {
	status := a.status
	if status.Handle != "" {
		status.Remote = new(a.remote)
	}
	return status
}

// name tells the attempt from every other, also from one of an earlier job with the same number.
func (a *attempt) name() string { return nameOf(&a.Attempt) }

func nameOf(a *backends.Attempt) string {
	return fmt.Sprintf("%d.%d.%d.%.8s", a.Key.Job, a.Key.Index, a.Key.Try, a.Spec.Cookie)
}

func (b *Backend) tagPrefix() string { return "pbsgate:" + b.opts.Instance + ":" }

// label starts the job's comment in Slurm. The job's id is for people, and the tag after it for the sweep.
func (b *Backend) label(a *backends.Attempt) string {
	return a.Spec.ID + " " + b.tagPrefix() + nameOf(a)
}

// cutLabel splits a comment after the label that the job was submitted with.
func (a *attempt) cutLabel(comment string) (label, rest string, found bool) {
	before, after, found := strings.Cut(comment, ":"+a.name())
	if !found {
		return "", "", false
	}
	return before + ":" + a.name(), strings.TrimSpace(after), true
}

// is guards against a controller that has lost its state and given the id to another job. It goes by the time of
// submission, since a plugin or the script may replace the name and the comment.
func (a *attempt) is(job rest.Job, submitted time.Time) bool {
	if _, _, labelled := a.cutLabel(job.Comment); labelled {
		return true
	}
	// Slurm 22.05 leaves the user out of its accounting.
	return (job.User == a.Spec.User || job.User == "") && !submitted.IsZero() && job.Submitted.Equal(submitted)
}
