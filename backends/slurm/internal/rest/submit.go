package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type submitReply struct {
	envelope
	ID number `json:"job_id"`
	// Message is what a site's submit plugin tells the user.
	Message string `json:"job_submit_user_msg"`
}

// Submit hands Slurm a held job of user's, and returns its id, which is that of the first part. After [ErrUnavailable]
// the job may exist, now or later. Slurm does not check that a held job fits its nodes: one that does not waits for
// ever once it is released, with the reason BadConstraints or PartitionConfig.
func (c *Client) Submit(ctx context.Context, user string, s Submission) (id int64, err error) {
	var reply submitReply
	body := func(in shape) any { return newSubmitBody(in, s) }
	post := request{method: http.MethodPost, path: "job/submit", user: user, body: body, repeated: c.config.Resubmitted}
	if err := c.call(ctx, post, &reply); err != nil {
		return 0, err
	}
	// Only the id tells: a held job comes with an error, and a field of the wrong type with none.
	if reply.ID == 0 {
		return 0, reply.refusal()
	}
	if err := reply.warning("ignor"); err != nil {
		return 0, c.abandon(ctx, user, int64(reply.ID), err)
	}
	return int64(reply.ID), nil
}

// ReadBack reads a job that has just been submitted. If it is of no use, it is cancelled, and the error is
// [ErrRejected].
func (c *Client) ReadBack(ctx context.Context, user string, id int64) (Job, error) {
	job, err := c.Job(ctx, id)
	switch {
	case id >= firstFederatedID && (errors.Is(err, ErrUnknownJob) || errors.Is(err, ErrRejected)):
		const cause = "the cluster is in a federation, and its slurmrestd can neither read nor release a job with such an id"
		return Job{}, c.abandon(ctx, user, id, fmt.Errorf("%w: %s", ErrRejected, cause))
	case err == nil && job.User != user:
		// Before 26.05, Slurm takes the job of a user whom it does not know.
		return Job{}, c.abandon(ctx, user, id,
			fmt.Errorf("%w: it does not know the user %s, and gave the job to %s", ErrRejected, user, job.User))
	}
	return job, err
}

// abandon cancels a job that has just been submitted, and returns the cause.
func (c *Client) abandon(ctx context.Context, user string, id int64, cause error) error {
	mute, err := c.kill(ctx, user, jobPath(id), nil)
	if id >= firstFederatedID && (err != nil || mute) {
		err = c.cancelByName(ctx, user, strconv.FormatInt(id, 10))
	}
	if err != nil {
		return fmt.Errorf("%w; the held job %d is left in Slurm: %s", cause, id, err.Error())
	}
	return cause
}

func (r *submitReply) refusal() error {
	err := r.failure()
	switch {
	case err == nil && len(r.Warnings) > 0:
		return fmt.Errorf("%w: %s", ErrRejected, r.words(r.Warnings))
	case err == nil:
		return errorf(ErrUnavailable, "the reply has neither a job id nor an error")
	case errors.Is(err, ErrUnknownJob):
		return errorf(ErrUnavailable, "%s", r.words(r.Errors))
	}
	if said, known := errors.AsType[answer](err); known && r.Message != "" {
		said.words += ": " + r.words([]problem{{Error: r.Message}})
		return said
	}
	return err
}

// warning refuses what Slurm has only warned of, if it has one of the words. There is no number to go by.
func (e *envelope) warning(words ...string) error {
	grave := slices.DeleteFunc(slices.Clone(e.Warnings), func(p problem) bool {
		return !slices.ContainsFunc(words,
			func(word string) bool { return strings.Contains(strings.ToLower(p.Description), word) })
	})
	if len(grave) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrRejected, e.words(grave))
}
