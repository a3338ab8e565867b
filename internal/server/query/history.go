package query

import (
	"context"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// History returns a job's id in full and what is known of it, also after it has left qstat.
func (r *Reader) History(c access.Caller, text string) (id pbs.ID, full string, outcome store.Outcome, err error) {
	s := r.State()
	id, full, err = s.ParseID(text)
	if err != nil {
		return id, full, outcome, err
	}
	known := true
	if job := s.Job(id); job != nil {
		outcome = store.OutcomeOf(job)
	} else {
		outcome, known, err = r.Store.Outcome(id)
	}
	switch {
	case err != nil:
	case !known:
		err = &pbs.Error{Code: pbs.UnknownJob, Subject: full}
	case !c.Is(outcome.Owner, outcome.UID) && c.Role(s.Config) < config.Operator:
		err = access.NotPermitted()
	}
	return id, full, outcome, err
}

// Outcome waits until the job, or the whole array, has ended.
func (r *Reader) Outcome(ctx context.Context, c access.Caller, text string) (*api.Outcome, error) {
	id, _, _, err := r.History(c, text)
	if err != nil {
		return nil, err
	}
	if !r.awaitEnd(ctx, id) {
		return nil, snapshot.ErrStopping
	}
	_, _, outcome, err := r.History(c, text)
	if tally := outcome.Tally(); id.Index == pbs.WholeArray {
		outcome.ExitStatus = new(countIf(tally.Succeeded < tally.Total))
	}
	return &api.Outcome{ExitStatus: outcome.ExitStatus, Comment: outcome.Comment}, err
}

// awaitEnd looks less often the more callers wait, so that thousands of them do not all wake at each commit.
func (r *Reader) awaitEnd(ctx context.Context, id pbs.ID) bool {
	const pausePerCaller = 50 * time.Microsecond
	r.awaitingEnds.Add(1)
	defer r.awaitingEnds.Add(-1)
	return r.Await(ctx, func(s *snapshot.State) bool {
		if job := s.Job(id); job == nil || job.Completed != 0 {
			return true
		}
		time.Sleep(time.Duration(r.awaitingEnds.Load()-1) * pausePerCaller)
		return false
	})
}

// OwnJob returns one of the caller's own unfinished jobs. No role gives access to another user's processes.
func (r *Reader) OwnJob(c access.Caller, text string) (*pbs.Job, error) {
	job, _, err := r.State().Find(text)
	switch {
	case err != nil:
		return nil, err
	case !c.Owns(job):
		return nil, access.NotPermitted()
	case job.Completed != 0:
		return nil, job.WrongState()
	}
	return job, nil
}
