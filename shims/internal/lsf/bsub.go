package lsf

import (
	"cmp"
	"context"
	"errors"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	front "github.com/pbsgate/pbsgate/internal/client/dialects/lsf"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// statusNeverRan is for a job that was waited for, and killed before it started.
const statusNeverRan = 126

func bsub(c *call) int {
	const outcome = "Job not submitted."
	in, err := c.Invocation()
	if err != nil {
		return c.complainf("%v. %s", err, outcome)
	}
	s, err := front.Prepare(in)
	if err != nil {
		return c.refused(err, nil, outcome)
	}
	all, err := c.Submit([]*submit.Job{s.Job})
	if err != nil {
		return c.refused(err, s.Parents, outcome)
	}
	j := jobOf(api.Job{ID: all[0].ID})
	c.NoteFindings(all[0].Findings)
	// The job is there, so the answer must not depend on another request's success.
	if s.Queue == "" {
		c.Sayf("Job <%d> is submitted to default queue <%s>.", j.id.Seq, c.site.Attributes().Get(config.AttrDefaultQueue))
	} else {
		c.Sayf("Job <%d> is submitted to queue <%s>.", j.id.Seq, s.Queue)
	}
	if !s.Interactive && !s.Block {
		return 0
	}
	c.complainf("<<Waiting for dispatch ...>>")
	if s.Interactive {
		return c.interact(j, s.Terminal && cli.IsTerminal(c.Stdin))
	}
	return c.await(j)
}

// refused reports why a job is not submitted or changed. Parents are the jobs that it names by their ids.
func (c *call) refused(err error, parents []pbs.ID, outcome string) int {
	if refusal, ok := errors.AsType[*front.Error](err); ok {
		if !refusal.Complete || refusal.Refusal.Position.Line > 0 {
			c.complainf("%s: %v", c.Name, refusal)
		}
		return c.complainf("%s. %s", refusal.Words, outcome)
	}
	refusal, isServers := errors.AsType[*pbs.Error](err)
	if !isServers {
		return c.complainf("%v. %s", err, outcome)
	}
	for _, parent := range parents {
		if refusal.Code == pbs.BadDependency && len(c.find(operand{number: parent.Seq}, basicAttributes).jobs) == 0 {
			return c.complainf("%s. %s", front.NoSuchJob(strconv.FormatInt(parent.Seq, 10)), outcome)
		}
	}
	return c.complainf("%s. %s", pbs.WithHint(refusal), outcome)
}

// await is -K. An interrupt kills the job.
func (c *call) await(j job) int {
	interruptible, stop := signal.NotifyContext(c.Ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	outcome, err := c.Client.Outcome(interruptible, j.ID)
	if interruptible.Err() != nil {
		return c.abandon(j)
	}
	if err != nil {
		return c.failed(err)
	}
	c.complainf("<<Job is finished>>")
	status := outcome.ExitStatus
	if (status == nil || *status < 0 || *status > backends.ExitSignalled) && outcome.Comment != "" {
		c.Notef("%s", outcome.Comment)
	}
	neverStarted := func() bool {
		found := c.find(operand{number: j.id.Seq}, basicAttributes).jobs
		return len(found) == 1 && found[0].started() == 0
	}
	if status == nil || *status > backends.ExitSignalled && neverStarted() {
		return statusNeverRan
	}
	return endOf(*status).code
}

func (c *call) abandon(j job) int {
	c.Ctx = context.WithoutCancel(c.Ctx)
	if refusal := c.act(api.Delete, api.Action{Jobs: []string{j.ID}}); refusal != nil {
		return c.failed(refusal)
	}
	c.complainf("Job <%d> is being terminated", j.id.Seq)
	return statusNeverRan
}

// interact is -I.
func (c *call) interact(j job, withTerminal bool) int {
	session, err := c.Attach(j.ID, withTerminal, func() {
		var host string
		for _, listed := range c.find(operand{number: j.id.Seq}, basicAttributes).jobs {
			host = listed.firstHost()
		}
		c.complainf("<<Starting on %s>>", cmp.Or(host, "its host"))
	})
	switch {
	case errors.Is(err, cli.ErrInterrupted):
		return c.abandon(j)
	case err != nil:
		c.complainf("<<Terminated while pending>>")
		c.complainf("%s: %v", c.Name, err)
		return statusNeverRan
	case session.CutOff != nil:
		return cmp.Or(session.Status, c.complainf("%s: %v", c.Name, session.CutOff))
	}
	return session.Status
}
