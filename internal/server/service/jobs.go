package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Submit admits a job.
func (s *Service) Submit(ctx context.Context, c *Caller, submission *api.Submission) (*api.Submitted, error) {
	if err := s.beforeSubmitting(ctx, c, submission); err != nil {
		return nil, err
	}
	return s.Gateway.Submit(c.Caller, submission)
}

// beforeSubmitting lets a user have one costly request at work at a time, and learns what admission needs of Slurm.
func (s *Service) beforeSubmitting(ctx context.Context, c *Caller, submission *api.Submission) error {
	if slices.ContainsFunc(submission.Settings, joinsRanges) {
		if err := c.Turn.MarkCostly(ctx); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(submission.Settings, leavesSlotsOpen) {
		return s.survey(ctx, c, backends.NodesOnly)
	}
	return nil
}

// leavesSlotsOpen reports whether admission will go by what is free.
func leavesSlotsOpen(s api.Setting) bool {
	return (s.Name == pbs.AttrSlots && pbs.Slots{Range: string(s.Value)}.NeedRoom()) ||
		(s.Name == pbs.AttrSlotRule && pbs.Slots{Rule: string(s.Value)}.NeedRoom())
}

// joinsRanges reports whether the gateway will go through an array's indexes one by one.
func joinsRanges(s api.Setting) bool {
	isRange := strings.EqualFold(s.Name, pbs.AttrArrayRequest) || strings.EqualFold(s.Name, pbs.AttrProIndexes)
	return isRange && strings.Contains(string(s.Value), ",")
}

// Act applies a verb to jobs. A range of an array's elements makes the request costly.
func (s *Service) Act(ctx context.Context, c *Caller, verb api.Verb, action *api.Action) ([]api.Result, error) {
	if err := s.awaitArrivals(ctx, c, action.Jobs...); err != nil {
		return nil, err
	}
	if action.Range != "" {
		if err := c.Turn.MarkCostly(ctx); err != nil {
			return nil, err
		}
	}
	results, err := s.Gateway.Act(ctx, c.Caller, verb, action)
	isRefused := func(result api.Result) bool { return result.Error != nil }
	if slices.ContainsFunc(results, isRefused) && s.ConfirmLead(ctx) != nil {
		// The loss of the lead may be the cause, and the next leader may have the change.
		return nil, store.ErrInDoubt
	}
	return results, err
}

// Jobs lists the server's jobs, or Slurm's own if the query is for those.
func (s *Service) Jobs(ctx context.Context, c *Caller, q api.JobQuery) (*api.JobFeed, error) {
	if s.Query.IsForeign(q) {
		return whileWaiting(ctx, c, func() (*api.JobFeed, error) { return s.Query.ForeignJobs(ctx, c.Caller, q) })
	}
	if err := s.awaitArrivals(ctx, c, q.ID); err != nil {
		return nil, err
	}
	return s.Query.Jobs(ctx, c.Caller, q)
}

// Line lists the jobs in the scheduler's order.
func (s *Service) Line(ctx context.Context, c *Caller, q api.LineQuery) (*api.Line, error) {
	if q.Foreign {
		if err := s.survey(ctx, c, backends.NodesAndJobs); err != nil {
			return nil, err
		}
	}
	return s.Query.Line(c.Caller, q)
}

// Outlook says why a job waits and when it may start.
func (s *Service) Outlook(ctx context.Context, c *Caller, id string) (*api.Outlook, error) {
	if s.Query.IsForeign(api.JobQuery{ID: id}) {
		return whileWaiting(ctx, c, func() (*api.Outlook, error) { return s.Query.ForeignOutlook(ctx, c.Caller, id) })
	}
	if err := s.survey(ctx, c, backends.NodesOnly); err != nil {
		return nil, err
	}
	outlook, err := s.Query.Outlook(c.Caller, id)
	if err != nil && pbs.AsError(err).Code == pbs.UnknownJob {
		return s.Query.PastOutlook(ctx, c.Caller, id)
	}
	return outlook, err
}

// Openings says what could start now.
func (s *Service) Openings(
	ctx context.Context, c *Caller, who api.Credentials, features []string,
) (*api.Openings, error) {
	if err := s.survey(ctx, c, backends.NodesOnly); err != nil {
		return nil, err
	}
	return s.Query.Openings(c.Caller, who, features)
}

// Statistics sums up the jobs, by a kind of party unless that is empty.
func (s *Service) Statistics(ctx context.Context, c *Caller, by backends.PartyKind) (*api.Statistics, error) {
	if err := s.survey(ctx, c, backends.NodesOnly); err != nil {
		return nil, err
	}
	return s.Query.Statistics(ctx, c.Caller, s.Accounting, by)
}

// Objects lists the configured objects of a kind.
func (s *Service) Objects(ctx context.Context, c *Caller, kind api.Kind) (*api.Objects, error) {
	if kind == api.Node {
		if err := s.survey(ctx, c, backends.NodesAndJobs); err != nil {
			return nil, err
		}
	}
	return s.Query.Objects(c.Caller, kind)
}

// whileWaiting lets others compute while a request waits for Slurm.
func whileWaiting[Reply any](ctx context.Context, c *Caller, ask func() (Reply, error)) (Reply, error) {
	c.Turn.Pause()
	reply, err := ask()
	return reply, cmp.Or(err, c.Turn.Resume(ctx))
}

// survey brings what the server knows of Slurm's nodes and jobs up to date.
func (s *Service) survey(ctx context.Context, c *Caller, depth backends.Depth) error {
	c.Turn.Pause()
	s.Query.Survey(ctx, c.Caller, depth)
	return c.Turn.Resume(ctx)
}
