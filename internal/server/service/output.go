package service

import (
	"context"
	"errors"
	"time"

	"github.com/pbsgate/pbsgate/internal/job/peek"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

const (
	// Output that is followed is looked at after a pause that doubles, within these, while nothing comes.
	briskPeek = 100 * time.Millisecond
	calmPeek  = time.Second
	// longestSilence is the time after which a follower gets an empty piece.
	longestSilence = 15 * time.Second
	// wrapperPatience is how long a job on Slurm may take to make the folders that show whether its files are shared.
	wrapperPatience = 10 * time.Second
)

// Output sends a job's output to its owner. No role gives access to another user's.
func (s *Service) Output(
	ctx context.Context, c *Caller, id string, q api.OutputQuery, send func(api.OutputPiece) error,
) error {
	job, err := s.Query.FindOwn(ctx, c.Caller, id)
	switch {
	case err != nil:
		return err
	case job.Array != nil:
		return pbs.Refusef(pbs.InvalidRequest, "%s is an array; name one of its elements", job.FullID())
	case job.Interactive:
		return pbs.Refusef(pbs.BadState, "%s is interactive, and writes to its terminal", job.FullID())
	}
	f := &follower{Service: s, caller: c, id: id, query: q, send: send}
	for err == nil && !f.done {
		err = f.nextRun(ctx)
	}
	if err != nil {
		return err
	}
	f.at.Last = true
	return send(f.at)
}

// follower is one request for output.
type follower struct {
	*Service
	caller *Caller
	id     string
	query  api.OutputQuery
	send   func(api.OutputPiece) error

	// at is the state, and the place of the next byte. told is the state that was last sent, at the time toldAt.
	at     api.OutputPiece
	told   api.OutputState
	toldAt time.Time
	pause  time.Duration
	// lastRun is the run that has been sent to its end.
	lastRun int64
	done    bool
}

func hasRun(job *pbs.Job) bool { return job.Attempt != nil && !job.Attempt.Started.IsZero() }

// nextRun sends the job's present run, or waits a moment for one.
func (f *follower) nextRun(ctx context.Context) error {
	// A job that has left qstat has ended, whether or not the history can tell of it.
	job, _ := f.Query.FindOwn(ctx, f.caller.Caller, f.id)
	ended := job == nil || job.Completed != 0
	switch {
	case job != nil && hasRun(job) && job.Attempt.Key.Try != f.lastRun:
		return f.sendRun(ctx, job)
	case ended && f.lastRun == 0:
		return pbs.Refusef(pbs.BadState, "the job has ended without output that can be read")
	case ended:
		f.at.State, f.done = api.OutputFinished, true
		return nil
	}
	// All that a later run writes is new.
	f.at, f.query.Lines, f.done = api.OutputPiece{State: api.OutputWaiting}, nil, !f.query.Follow
	if f.done {
		return nil
	}
	return f.idle(ctx)
}

// sendRun sends the output of the job's present attempt.
func (f *follower) sendRun(ctx context.Context, job *pbs.Job) error {
	r, err := f.openRun(ctx, f.caller, job, f.query.Stderr)
	if err != nil {
		return err
	}
	defer func() { r.cursor.Close() }()
	f.at = api.OutputPiece{State: api.OutputRunning, Run: job.Attempt.Key.Try}
	if f.lastRun == 0 && (f.query.Run == 0 || f.query.Run == f.at.Run) {
		f.at.Offset = f.query.Offset
	}
	for over := false; !over; {
		// The state is read first, so that a run that is over has nothing left to write after the read.
		over = r.refresh(f.Query.State())
		if r.finished {
			f.at.State = api.OutputFinished
		}
		err := f.sendNew(ctx, r)
		switch {
		case errors.Is(err, peek.ErrNoAnswer) && f.query.Follow && !over:
			r, err = f.reopen(ctx, r)
		case errors.Is(err, peek.ErrNoAnswer) && f.query.Follow && !r.finished:
			// The job runs again because its node has gone.
			err = nil
		}
		if err != nil {
			return asRefusal(err)
		}
		if !f.query.Follow {
			f.done = true
			return nil
		}
		if !over {
			if err := f.idle(ctx); err != nil {
				return err
			}
		}
	}
	f.lastRun, f.query.Lines = f.at.Run, nil
	return nil
}

// reopen works out again where a run writes, which a node that had yet to connect could not say.
func (f *follower) reopen(ctx context.Context, old *run) (*run, error) {
	if old.seen {
		return old, nil
	}
	r, err := f.openRun(ctx, f.caller, old.job, f.query.Stderr)
	if err != nil {
		return old, err
	}
	old.cursor.Close()
	return r, nil
}

// sendError marks a failure of the follower's own connection.
type sendError struct{ error }

func (e sendError) Unwrap() error { return e.error }

func asRefusal(err error) error {
	if _, isRefusal := errors.AsType[*pbs.Error](err); isRefusal {
		return err
	}
	if failed, isSend := errors.AsType[sendError](err); isSend {
		return failed.error
	}
	if errors.Is(err, peek.ErrNoAnswer) {
		return pbs.Refusef(pbs.Unavailable, "%v", err)
	}
	return pbs.Refusef(pbs.BadState, "the output cannot be read: %v", err)
}

// sendNew sends what the file has beyond the follower's place, up to the size that it has at first.
func (f *follower) sendNew(ctx context.Context, r *run) error {
	for end := int64(-1); ctx.Err() == nil; {
		answer, err := r.read(f.at.Offset, f.query.Lines)
		if err != nil {
			return err
		}
		f.query.Lines = nil
		if !answer.Found {
			return r.explainAbsence(answer)
		}
		if end < 0 {
			end = answer.Size
		}
		f.at.Offset = answer.Offset
		if len(answer.Data) == 0 {
			return nil
		}
		if err := f.tell(answer.Data); err != nil {
			return sendError{err}
		}
		f.at.Offset += int64(len(answer.Data))
		f.pause = 0
		if f.at.Offset >= end {
			return nil
		}
	}
	return sendError{snapshot.ErrStopping}
}

func (f *follower) tell(data []byte) error {
	piece := f.at
	piece.Data = data
	f.told, f.toldAt = piece.State, time.Now()
	return f.send(piece)
}

// idle passes the time until the next look.
func (f *follower) idle(ctx context.Context) error {
	if f.told != f.at.State || time.Since(f.toldAt) >= longestSilence {
		f.pause = min(f.pause, briskPeek)
		if err := f.tell(nil); err != nil {
			return err
		}
	}
	f.pause = min(max(2*f.pause, briskPeek), calmPeek)
	select {
	case <-ctx.Done():
		return snapshot.ErrStopping
	case <-time.After(f.pause):
		return nil
	}
}
