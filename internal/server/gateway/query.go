package gateway

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// isAddressedHere reports whether both servers of an id such as "7.head@head:15001" are this one.
func (g *Gateway) isAddressedHere(text, server string) bool {
	_, at := cutServer(strings.TrimSpace(text))
	host, _, _ := strings.Cut(at, ":")
	return g.isOwnID(text, server) && g.IsLocal(host)
}

// parseID reads an id that must be of this server.
func (g *Gateway) parseID(s *state, text string) (id pbs.ID, full string, err error) {
	id, server, ok := pbs.ParseID(text)
	switch {
	case !ok:
		return id, text, pbs.Refusef(pbs.InvalidRequest, "illegally formed job identifier")
	case !g.isAddressedHere(text, server):
		return id, id.On(server), &pbs.Error{Code: pbs.UnknownJob, Subject: id.On(server)}
	case s.config.Server.ShowSuffix.Or(true):
		return id, id.On(g.opts.Identity.Name), nil
	}
	return id, id.String(), nil
}

// find returns the job that text names, and the id in full also if there is no such job.
func (g *Gateway) find(s *state, text string) (job *pbs.Job, full string, err error) {
	id, full, err := g.parseID(s, text)
	if err != nil {
		return nil, full, err
	}
	job = s.job(id)
	if job == nil {
		return nil, full, &pbs.Error{Code: pbs.UnknownJob, Subject: full}
	}
	return job, job.FullID(), nil
}

// startWait covers the time that a busy backend takes to report a start.
const startWait = 250 * time.Millisecond

// awaitStart gives word of a job that has just been placed the time to arrive, so that a script which asks about
// itself finds itself running.
func (g *Gateway) awaitStart(ctx context.Context, text string) {
	isSettled := func(s *state) bool {
		job, _, err := g.find(s, text)
		return err != nil || !job.IsOpen() || job.Attempt.Phase != backends.Placed || job.Modified < time.Now().Unix()-1
	}
	if !isSettled(g.published.Load()) {
		ctx, cancel := context.WithTimeout(ctx, startWait)
		defer cancel()
		g.await(ctx, isSettled)
	}
}

// Jobs answers from the published state, and holds up nothing else.
func (g *Gateway) Jobs(ctx context.Context, c Caller, q api.JobQuery) (*api.JobFeed, error) {
	if q.ID != "" {
		g.awaitStart(ctx, q.ID)
	}
	s := g.published.Load()
	seesAll := s.seesAll(c)
	jobs := s.rows()
	if q.ID != "" {
		job, _, err := g.find(s, q.ID)
		if err != nil {
			return nil, err
		}
		if !seesAll && !c.owns(job) {
			return nil, notPermitted()
		}
		jobs = slices.Values([]*pbs.Job{job})
	}
	if q.Queue != "" && s.config.Queue(q.Queue) == nil {
		return nil, pbs.Refuse(pbs.UnknownQueue)
	}
	v := newView(g, s, c, q.Attributes)
	described := func(yield func(*api.Job, error) bool) {
		var out api.Job
		for job := range s.matching(&q, jobs, func(job *pbs.Job) bool { return seesAll || c.owns(job) }) {
			v.describe(job, &out)
			if !yield(&out, v.err) || v.err != nil {
				return
			}
		}
	}
	return &api.JobFeed{
		Server:  g.opts.Identity.Name,
		Dialect: cmp.Or(s.config.Server.Dialect, pbs.TorqueDialect),
		Jobs:    described,
	}, nil
}

// matching yields the visible jobs and elements that a query asks for.
func (s *state) matching(q *api.JobQuery, rows iter.Seq[*pbs.Job], visible func(*pbs.Job) bool) iter.Seq[*pbs.Job] {
	return func(yield func(*pbs.Job) bool) {
		offer := func(job *pbs.Job) (more bool) {
			return (q.Queue != "" && job.Queue != q.Queue) || (q.Running && !job.IsRunning()) || yield(job)
		}
		for job := range rows {
			if (job.ID.IsElement() && q.ID == "") || !visible(job) || (len(q.Users) > 0 && !ownedByOneOf(job, q.Users)) {
				continue
			}
			expanded := job.Array != nil && q.Elements
			if (!expanded || q.Arrays) && !offer(job) {
				return
			}
			if !expanded {
				continue
			}
			for element := range s.elementsFor(q, job) {
				if !offer(element) {
					return
				}
			}
		}
	}
}

// elementsFor yields at least the elements that a query asks for.
func (s *state) elementsFor(q *api.JobQuery, record *pbs.Job) iter.Seq[*pbs.Job] {
	if q.Running || (q.Queue != "" && record.Queue != q.Queue) {
		// Of perhaps a million, only those with rows can run, or be in another queue than their array.
		return s.elementRows(record.ID.Seq)
	}
	return s.elements(record)
}

func ownedByOneOf(job *pbs.Job, users []string) bool {
	return slices.ContainsFunc(users, func(user string) bool {
		return strings.HasPrefix(user, job.Owner) && config.Admits([]string{user}, job.Owner, job.SubmitHost)
	})
}

// elements yields all of an array's elements that qstat shows, by index.
func (s *state) elements(record *pbs.Job) iter.Seq[*pbs.Job] {
	return func(yield func(*pbs.Job) bool) {
		rows := slices.Collect(s.elementRows(record.ID.Seq))
		for index := range record.Array.Pending.Union(record.Array.Discarded).All() {
			for ; len(rows) > 0 && rows[0].ID.Index < index; rows = rows[1:] {
				if !yield(rows[0]) {
					return
				}
			}
			if !yield(record.Element(index)) {
				return
			}
		}
		slices.Values(rows)(yield)
	}
}

// slotHeld reports whether only its array's slot limit keeps an element from running.
func (s *state) slotHeld(job *pbs.Job) bool {
	return job.ID.IsElement() && !job.IsOpen() && job.State() == pbs.Queued && atSlotLimit(s.row(job.ID.Array()))
}

func (s *state) stateOf(job *pbs.Job) pbs.State {
	if s.slotHeld(job) {
		return pbs.Held
	}
	return job.State()
}

// History returns a job's id in full and what is known of it, also after it has left qstat.
func (g *Gateway) History(c Caller, text string) (id pbs.ID, full string, outcome store.Outcome, err error) {
	s := g.published.Load()
	id, full, err = g.parseID(s, text)
	if err != nil {
		return id, full, outcome, err
	}
	known := true
	if job := s.job(id); job != nil {
		outcome = store.OutcomeOf(job)
	} else {
		outcome, known, err = g.opts.Store.Outcome(id)
	}
	switch {
	case err != nil:
	case !known:
		err = &pbs.Error{Code: pbs.UnknownJob, Subject: full}
	case !c.is(outcome.Owner, outcome.UID) && s.role(c) < config.Operator:
		err = notPermitted()
	}
	return id, full, outcome, err
}

// Outcome waits until the job, or the whole array, has ended.
func (g *Gateway) Outcome(ctx context.Context, c Caller, text string) (*api.Outcome, error) {
	id, _, _, err := g.History(c, text)
	if err != nil {
		return nil, err
	}
	if !g.awaitEnd(ctx, id) {
		return nil, ErrStopping
	}
	_, _, outcome, err := g.History(c, text)
	if tally := outcome.Tally(); id.Index == pbs.WholeArray {
		outcome.ExitStatus = new(countIf(tally.Succeeded < tally.Total))
	}
	return &api.Outcome{ExitStatus: outcome.ExitStatus, Comment: outcome.Comment}, err
}

// awaitEnd looks less often the more callers wait, so that thousands of them do not all wake at each commit.
func (g *Gateway) awaitEnd(ctx context.Context, id pbs.ID) bool {
	const pausePerCaller = 50 * time.Microsecond
	g.awaitingEnds.Add(1)
	defer g.awaitingEnds.Add(-1)
	return g.await(ctx, func(s *state) bool {
		if job := s.job(id); job == nil || job.Completed != 0 {
			return true
		}
		time.Sleep(time.Duration(g.awaitingEnds.Load()-1) * pausePerCaller)
		return false
	})
}

// OwnJob returns one of the caller's own unfinished jobs. No role gives access to another user's processes.
func (g *Gateway) OwnJob(c Caller, text string) (*pbs.Job, error) {
	job, _, err := g.find(g.published.Load(), text)
	switch {
	case err != nil:
		return nil, err
	case !c.owns(job):
		return nil, notPermitted()
	case job.Completed != 0:
		return nil, wrongState(job)
	}
	return job, nil
}
