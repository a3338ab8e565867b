package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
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
	if len(s.Job.Parts) == 0 {
		return 0, fmt.Errorf("%w: the job asks for no tasks", ErrRejected)
	}
	a, err := c.served(ctx)
	if err != nil {
		return 0, err
	}
	var reply submitReply
	if err := c.call(ctx, a, request{http.MethodPost, a.path("job/submit"), user, newSubmitBody(a, s)}, &reply); err != nil {
		return 0, err
	}
	// Only the id tells: a held job comes with an error, and a field of the wrong type with none.
	if reply.ID == 0 {
		return 0, reply.refusal()
	}
	id = int64(reply.ID)
	if err = reply.ignoredFields(); err == nil {
		err = c.checkOwner(ctx, user, id)
	}
	if err != nil {
		if _, left := c.kill(ctx, user, jobPath(id)); left != nil {
			err = fmt.Errorf("%w; the held job %d is left in Slurm: %s", err, id, left.Error())
		}
		return 0, err
	}
	return id, nil
}

func (r *submitReply) refusal() error {
	err := r.failure()
	switch {
	case err == nil && len(r.Warnings) > 0:
		return fmt.Errorf("%w: %s", ErrRejected, r.words(r.Warnings))
	case err == nil:
		return fmt.Errorf("%w: the reply has neither a job id nor an error", ErrUnavailable)
	case errors.Is(err, ErrUnknownJob):
		return fmt.Errorf("%w: %s", ErrUnavailable, r.words(r.Errors))
	case r.Message != "":
		return fmt.Errorf("%w: %s", err, r.words([]problem{{Error: r.Message}}))
	}
	return err
}

// ignoredFields refuses what Slurm did without a part of the request.
func (e *envelope) ignoredFields() error {
	ignored := slices.DeleteFunc(slices.Clone(e.Warnings), func(p problem) bool {
		return !strings.Contains(strings.ToLower(p.Description), "ignor")
	})
	if len(ignored) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrRejected, e.words(ignored))
}

// checkOwner reads back a user's first job, because before 26.05 Slurm takes the job of a user whom it does not know,
// and gives it to another.
func (c *Client) checkOwner(ctx context.Context, user string, id int64) error {
	if _, known := c.known.Load(user); known {
		return nil
	}
	job, err := c.jobAs(ctx, user, id)
	switch {
	case err != nil:
		return fmt.Errorf("%w: the new job cannot be read back: %s", ErrUnavailable, err.Error())
	case job.User != user:
		return fmt.Errorf("%w: it does not know the user %s, and gave the job to %s", ErrRejected, user, job.User)
	}
	c.known.Store(user, true)
	return nil
}
