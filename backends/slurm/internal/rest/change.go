package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"syscall"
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
	var reply envelope
	if err := c.ask(ctx, request{method: http.MethodPost, path: jobPath(id), user: user, body: body}, &reply); err != nil {
		return err
	}
	// From v0.0.40, what Slurm has against a change to a heterogeneous job or an array is only a warning.
	return reply.warning("ignor", "non-zero return")
}

// Signal sends a signal to the batch shell of a running job, its children and the job's steps. The job must have just
// been read. If a reply is lost, the signal may come twice.
func (c *Client) Signal(ctx context.Context, user string, job Job, signal syscall.Signal) error {
	// The replies do not tell a job that has ended, or in some versions one that waits, from one that got the signal.
	if job.State != Running && job.State != Suspended {
		return fmt.Errorf("%w: job %d is %s, and takes no signal", ErrRejected, job.ID, job.State)
	}
	if err := c.checkRights(ctx, user, job); err != nil {
		return err
	}
	_, err := c.kill(ctx, user, fmt.Sprintf("%s?signal=%d", jobPath(job.ID), signal), nil)
	return err
}

// Cancel ends a job that has just been read: TERM, then KILL after Slurm's KillWait. That includes the other parts of
// a heterogeneous job, and the whole array if the job has the array's id. It is no error if the job has ended.
func (c *Client) Cancel(ctx context.Context, user string, job Job) error {
	if err := c.checkRights(ctx, user, job); err != nil {
		return err
	}
	mute, err := c.kill(ctx, user, jobPath(job.ID), nil)
	if err != nil || !mute {
		return err
	}
	job, err = c.Job(ctx, job.ID)
	if err == nil && slices.Contains([]State{Pending, Configuring, Running, Suspended}, job.State) {
		return errorf(ErrUnavailable, "job %d is still %s", job.ID, job.State)
	}
	return err
}

// CancelElement ends one element of the array that the job, which has just been read, belongs to.
func (c *Client) CancelElement(ctx context.Context, user string, job Job, index int64) error {
	if err := c.checkRights(ctx, user, job); err != nil {
		return err
	}
	a, err := c.served(ctx)
	if err != nil {
		return err
	}
	element := fmt.Sprintf("%d_%d", job.Array.ID, index)
	if a.mute {
		// In Slurm 23.11 and 24.05 the path of an element stands for its whole array.
		return c.cancelByName(ctx, user, element)
	}
	_, err = c.kill(ctx, user, "job/"+element, nil)
	return err
}

// cancelByName needs Slurm 23.11.6, and takes ids that no path does.
func (c *Client) cancelByName(ctx context.Context, user, id string) error {
	body := struct {
		Jobs   []string `json:"jobs"`
		Signal string   `json:"signal"`
	}{[]string{id}, "KILL"}
	_, err := c.kill(ctx, user, "jobs/", func(shape) any { return body })
	return err
}

// checkRights tries a change that changes nothing. Slurm must not be left to refuse a signal: asked to cancel another
// user's job, slurmctld 24.11.5 can stop answering altogether.
func (c *Client) checkRights(ctx context.Context, user string, job Job) error {
	if job.User == user || user == "root" {
		return nil
	}
	err := c.SetComment(ctx, user, job.ID, job.Comment)
	if errors.Is(err, ErrRejected) {
		return fmt.Errorf("%w: job %d is %s's, not %s's", ErrRejected, job.ID, job.User, user)
	}
	return err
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

// kill reports whether the version is one whose reply does not tell if there was an effect.
func (c *Client) kill(ctx context.Context, user, path string, body func(shape) any) (mute bool, err error) {
	var reply killReply
	if err := c.call(ctx, request{method: http.MethodDelete, path: path, user: user, body: body}, &reply); err != nil {
		return false, err
	}
	for _, status := range reply.Status {
		if code := status.Error.Code; code != 0 && code != alreadyDone {
			reply.Errors = append(reply.Errors, problem{Number: code, Error: status.Error.Message})
		}
	}
	return reply.api.mute, reply.failure()
}
