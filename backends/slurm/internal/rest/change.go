package rest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func jobPath(id int64) string { return "job/" + strconv.FormatInt(id, 10) }

// Hold holds or releases a job. It is safe to repeat. A running job keeps running. Like the other updates, it has to
// be made for each part of a heterogeneous job: only Slurm 22.05 passes it on from the first.
func (c *Client) Hold(ctx context.Context, user string, id int64, held bool) error {
	return c.update(ctx, user, id, func(shape) any { return map[string]bool{"hold": held} })
}

// SetComment replaces a job's comment.
func (c *Client) SetComment(ctx context.Context, user string, id int64, comment string) error {
	return c.update(ctx, user, id, func(shape) any { return map[string]string{"comment": comment} })
}

// SetTimeLimit changes a job's time limit. Zero is no limit. Only Slurm's operators may raise that of a running job.
func (c *Client) SetTimeLimit(ctx context.Context, user string, id int64, minutes int) error {
	return c.update(ctx, user, id, func(in shape) any { return in.timeLimit(minutes) })
}

func (c *Client) update(ctx context.Context, user string, id int64, body func(shape) any) error {
	a, err := c.served(ctx)
	if err != nil {
		return err
	}
	var reply envelope
	if err := c.call(ctx, a, request{http.MethodPost, a.path(jobPath(id)), user, body(a)}, &reply); err != nil {
		return err
	}
	if err := reply.failure(); err != nil {
		return err
	}
	return reply.ignoredFields()
}

// Signal sends a signal, such as "URG", to the batch shell of a running job, its children and the job's steps.
func (c *Client) Signal(ctx context.Context, user string, id int64, name string) error {
	// Slurm knows only some of the names.
	signal := int(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG")))
	if signal == 0 {
		var err error
		if signal, err = strconv.Atoi(name); err != nil || signal <= 0 {
			return fmt.Errorf("%w: %q is not a signal", ErrRejected, name)
		}
	}
	// The replies do not tell a job that has ended, or in some versions one that waits, from one that got the signal.
	job, err := c.ownJob(ctx, user, id)
	if err != nil {
		return err
	}
	if job.State != Running && job.State != Suspended {
		return fmt.Errorf("%w: job %d is %s, and takes no signal", ErrRejected, id, job.State)
	}
	_, err = c.kill(ctx, user, jobPath(id)+"?signal="+strconv.Itoa(signal))
	return err
}

// Cancel ends a job, with all its parts: TERM, then KILL after Slurm's KillWait. It is no error if the job has ended.
func (c *Client) Cancel(ctx context.Context, user string, id int64) error {
	if _, err := c.ownJob(ctx, user, id); err != nil {
		return err
	}
	a, err := c.kill(ctx, user, jobPath(id))
	if err != nil || !a.mute {
		return err
	}
	job, err := c.jobAs(ctx, user, id)
	if err == nil && slices.Contains([]State{Pending, Configuring, Running, Suspended}, job.State) {
		return fmt.Errorf("%w: job %d is still %s", ErrUnavailable, id, job.State)
	}
	return err
}

// ownJob reads a job that user may signal. Slurm must not be left to refuse: asked to cancel another user's job,
// slurmctld 24.11.5 can stop answering altogether.
func (c *Client) ownJob(ctx context.Context, user string, id int64) (Job, error) {
	job, err := c.jobAs(ctx, user, id)
	if err == nil && job.User != user && user != "root" {
		return Job{}, fmt.Errorf("%w: job %d is %s's, not %s's", ErrRejected, id, job.User, user)
	}
	return job, err
}

type killReply struct {
	envelope
	// Status is where v0.0.42 and later put what went wrong.
	Status []struct {
		Error struct {
			Code    int
			Message string
		}
	}
}

// kill returns the version that it spoke.
func (c *Client) kill(ctx context.Context, user, tail string) (*api, error) {
	a, err := c.served(ctx)
	if err != nil {
		return nil, err
	}
	var reply killReply
	if err := c.call(ctx, a, request{method: http.MethodDelete, path: a.path(tail), user: user}, &reply); err != nil {
		return nil, err
	}
	for _, status := range reply.Status {
		if code := status.Error.Code; code != 0 && code != alreadyDone {
			reply.Errors = append(reply.Errors, problem{Number: code, Error: status.Error.Message})
		}
	}
	return a, reply.failure()
}
