package submit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Step is a dependency on an earlier job of the same script.
type Step struct {
	// Index is the place of that job among the script's.
	Index int
	// Type is one of the attribute "depend", such as "afterok".
	Type     string
	Position translate.Position
}

// Send submits all the jobs of a script, or none: several are held until the server has accepted the last.
// Its errors are of the type [*pbs.Error].
func Send(ctx context.Context, server *client.Client, jobs []*Job) ([]*api.Submitted, error) {
	var all []*api.Submitted
	var ids, held []string
	// The jobs are taken back even if the user has interrupted.
	lasting := context.WithoutCancel(ctx)
	for _, job := range jobs {
		submission := job.Following(ids)
		d := &draft{settings: submission.Settings}
		hold := len(jobs) > 1 && !d.has(pbs.AttrHoldTypes)
		if hold {
			d.set(pbs.AttrHoldTypes, "u", translate.Position{})
			submission.Settings = d.settings
		}
		if ctx.Err() != nil {
			return nil, takeBack(lasting, server, ids, ctx.Err())
		}
		submitted, err := server.Submit(lasting, submission)
		if err != nil {
			return nil, takeBack(lasting, server, ids, d.placed(pbs.AsError(err)))
		}
		all, ids = append(all, submitted), append(ids, submitted.ID)
		if hold {
			held = append(held, submitted.ID)
		}
	}
	if err := act(lasting, server, api.Release, &api.Action{Jobs: held}); err != nil {
		return nil, takeBack(lasting, server, ids, err)
	}
	return all, nil
}

// placed adds the line of another system's directive to the hint of a refusal that the server gives no place.
func (d *draft) placed(refusal *pbs.Error) *pbs.Error {
	attribute := map[pbs.Code]string{pbs.UnknownQueue: pbs.AttrQueue, pbs.BadDependency: pbs.AttrDepend}[refusal.Code]
	if at := d.get(attribute).Position; at.Line > 0 && refusal.Hint != "" && d.has(pbs.AttrLaunch) {
		return refusal.WithHint("%v: %s", at, refusal.Hint)
	}
	return refusal
}

// FindingsOf returns the findings about a script's jobs, each once.
func FindingsOf(all []*api.Submitted) (findings []translate.Finding) {
	for _, submitted := range all {
		for _, f := range submitted.Findings {
			if len(findings) < 2*maxFindings && !slices.Contains(findings, f) {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// Following returns the submission of a job, given the ids of the script's earlier ones.
func (j *Job) Following(ids []string) *api.Submission {
	submission := j.Submission
	d := &draft{settings: slices.Clone(submission.Settings)}
	for _, step := range j.After {
		d.extend(pbs.AttrDepend, ",", step.Type+":"+ids[step.Index], step.Position)
	}
	if j.SharesNumber && len(ids) > 0 {
		number := ids[0][:len(ids[0])-len(strings.TrimLeft(ids[0], "0123456789"))]
		for _, name := range []string{
			pbs.AttrOutputPath, pbs.AttrErrorPath, pbs.AttrInputPath, pbs.AttrStartDir, pbs.AttrStartVariables,
		} {
			s := d.get(name)
			d.setOrClear(name, pbs.Facts{pbs.MarkNumber: number}.Fill(string(s.Value)), s.Position)
		}
	}
	submission.Settings = d.settings
	return &submission
}

// takeBack deletes the jobs that were accepted before the cause, and returns the refusal to report.
func takeBack(ctx context.Context, server *client.Client, ids []string, cause error) error {
	refusal := *pbs.AsError(cause)
	slices.Reverse(ids)
	if err := act(ctx, server, api.Delete, &api.Action{Jobs: ids, Forget: true}); err != nil {
		left := fmt.Sprintf("(the script's earlier jobs are left, so delete them: %s)", strings.Join(ids, " "))
		refusal.Detail = strings.TrimSpace(refusal.Detail + " " + left)
	}
	return &refusal
}

func act(ctx context.Context, server *client.Client, verb api.Verb, action *api.Action) error {
	if len(action.Jobs) == 0 {
		return nil
	}
	results, err := server.Act(ctx, verb, action)
	for _, result := range results {
		if result.Error != nil {
			err = errors.Join(err, result.Error.Refusal())
		}
	}
	return err
}

// Ask returns the [Server] that a client reaches.
func Ask(ctx context.Context, server *client.Client) Server { return liveServer{ctx, server} }

type liveServer struct {
	ctx    context.Context
	client *client.Client
}

func (s liveServer) Attributes() (api.Attributes, error) { return s.client.ServerAttributes(s.ctx) }

func (s liveServer) Jobs(q api.JobQuery) (*api.JobList, error) { return s.client.Jobs(s.ctx, q) }

func (s liveServer) History(q api.HistoryQuery) (*api.History, error) {
	if q.Limit > 0 {
		return s.client.History(s.ctx, q)
	}
	return s.client.WholeHistory(s.ctx, q)
}

func (s liveServer) Objects(kind api.Kind) (*api.Objects, error) {
	return s.client.Objects(s.ctx, kind)
}
