package service

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/job/filecopy"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/peek"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// run is one stream of one run of a job.
type run struct {
	// job is the last that was seen of the job in this run.
	job    *pbs.Job
	stream jobenv.Stream
	cursor peek.Cursor
	// over is set once the run has ended, and finished if the job has too. seen is set once a file has been found.
	over, finished, seen bool
}

// Compute does a piece of a long request's work within the caller's share of the cores.
func (s *Service) Compute(ctx context.Context, c *Caller, work func() error) error {
	turn, err := s.turns.Take(ctx, c.User.UID, guard.Reading)
	if err != nil {
		return err
	}
	defer turn.End()
	return work()
}

// openRun works out from the job's plan which hosts to ask for a stream.
func (s *Service) openRun(ctx context.Context, c *Caller, job *pbs.Job, stderr bool) (*run, error) {
	backend, readable := s.Query.Backends()[job.Attempt.Backend].(peek.Backend)
	if !readable || len(job.Attempt.Slots) == 0 {
		return nil, pbs.Refusef(pbs.BadState, "it is not known where the job has written its output")
	}
	// A file that was kept is named after the job's cookie, and one at the destination may be an older job's.
	if notes := text.OneLine(job.Attempt.Notes); job.FromHistory && notes != "" {
		return nil, pbs.Refusef(pbs.BadState, "the job has ended, and its output may not have arrived: %s", notes)
	}
	owner, err := s.Accounts.Owner(job.Owner, job.UID, job.Group)
	if err != nil {
		return nil, pbs.Refusef(pbs.BadUser, "%v", err)
	}
	r, node := &run{job: job}, job.Attempt.Slots[0].Host
	var site peek.Site
	err = s.Compute(ctx, c, func() error {
		attempt, err := s.Gateway.AttemptOf(job)
		if err != nil {
			return err
		}
		payload, err := attempt.Payload()
		if err != nil || job.FromHistory {
			// The variables leave qstat with the job, which may be just now. These are the ones that paths commonly name.
			payload = backends.Payload{Environment: []string{
				"PBS_O_WORKDIR=" + job.WorkDir, "PBS_O_HOME=" + owner.Home, "PBS_O_LOGNAME=" + owner.Name,
			}}
		}
		payload.Ticket = ""
		site = backend.OutputSite(&attempt, owner, node)
		// A file may be named after the node.
		site.Host = node
		plan := jobenv.New(attempt.Spec, &payload, owner, site.Site)
		r.stream = plan.Stdout
		if stderr {
			r.stream = plan.Stderr
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if r.stream.To.Path == "" {
		return nil, pbs.Refusef(pbs.BadState, "the job sends that output to %s", jobenv.Discard)
	}
	target := peek.Target{
		Owner: owner.Name, UID: owner.UID, Group: job.Group, To: r.stream.To, InPlace: r.stream.InPlace, Spool: site.Spool,
	}
	if r.stream.RemoveOnSuccess {
		// Until the exit status is known, a file at the destination may be an older job's.
		target.Spool.Result = ""
	}
	r.cursor = s.cursorFor(target, site, node, job.SubmitHost)
	return r, nil
}

func (s *Service) cursorFor(target peek.Target, site peek.Site, node, submitHost string) peek.Cursor {
	server := func() (peek.Source, error) { return s.peeks.Open(s.Accounts, target), nil }
	submitter := peek.Opener(server)
	joined := !s.IsOwnMachine(submitHost)
	if joined {
		submitter = peek.Remote(submitHost, func() (net.Conn, error) { return s.dialToPeek(submitHost, target) })
	}
	cursor := peek.Cursor{Local: target.To.IsLocal(), Writers: []peek.Opener{server}}
	switch {
	case site.Dial != nil:
		cursor.Writers[0] = peek.Remote(node, func() (net.Conn, error) { return site.Dial(target) })
	case joined:
		// A submit host may share the files of Slurm's nodes where the server does not.
		cursor.Writers = append(cursor.Writers, submitter)
	}
	switch {
	case target.To.Relayed:
		cursor.Receivers = []peek.Opener{submitter}
	case !target.To.IsLocal():
	case site.Dial != nil:
		// The node may have gone since.
		cursor.Receivers = []peek.Opener{cursor.Writers[0], submitter}
	default:
		cursor.Receivers = slices.Clone(cursor.Writers)
		slices.Reverse(cursor.Receivers)
	}
	return cursor
}

func (s *Service) dialToPeek(submitHost string, target peek.Target) (net.Conn, error) {
	return s.Hosts.Send(submitHost, hosts.Order{Order: filecopy.Order{Peek: &target}})
}

// refresh reports whether the run is over.
func (r *run) refresh(s *snapshot.State) bool {
	job := s.Job(r.job.ID)
	same := job != nil && job.Attempt != nil && job.Attempt.Key == r.job.Attempt.Key
	if same {
		r.job = job
	}
	r.over = !same || !job.IsOpen()
	r.finished = job == nil || (same && job.Completed != 0)
	return r.over
}

// isRemoved reports whether -R has dropped the stream, or may have.
func (r *run) isRemoved() bool {
	return r.stream.RemoveOnSuccess && (r.job.ExitStatus == nil || *r.job.ExitStatus == 0)
}

func (r *run) read(offset int64, lines *int) (peek.Answer, error) {
	a := r.job.Attempt
	delivered := a.Phase == backends.Ended && a.Notes == ""
	answer, err := r.cursor.Read(peek.Question{
		Offset: offset, Lines: lines, Underway: !delivered, Delivered: (r.over || !a.Ended.IsZero()) && !r.isRemoved(),
	})
	r.seen = r.seen || answer.Found
	return answer, err
}

// explainAbsence returns nil if there is no file only because the job has written nothing so far.
func (r *run) explainAbsence(answer peek.Answer) error {
	switch {
	case !r.over && answer.Blind && time.Since(r.job.Attempt.Started) > wrapperPatience:
		return pbs.Refusef(pbs.Unavailable,
			"neither the server nor the job's submit host shares the folders that it writes on %s",
			r.job.Attempt.Slots[0].Host)
	case !r.finished:
		return nil
	case r.isRemoved():
		return pbs.Refusef(pbs.BadState, "the job has ended, and its %s was removed as it asked", r.stream.Label)
	case r.stream.To.Host != "":
		return pbs.Refusef(pbs.BadState, "the job has ended, and its %s was sent to %s", r.stream.Label, r.stream.To)
	}
	return pbs.Refusef(pbs.BadState, "the job has ended, and its %s is not at %s", r.stream.Label, r.stream.To)
}
