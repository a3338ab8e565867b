package gridengine

import (
	"errors"
	"os"
	"strconv"
	"time"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// nowWait is how long a job with -now y may take to start.
const nowWait = 10 * time.Second

func hostname() string {
	name, _ := os.Hostname() // Answers do without it.
	return name
}

func qsub(c *call) int {
	in, err := c.Invocation()
	if err != nil {
		return c.unable(err.Error())
	}
	s, err := front.Prepare(in)
	if err != nil {
		return c.refusedJob(err)
	}
	for _, warning := range s.Warnings {
		c.Sayf("%s", warning)
	}
	if s.Verify {
		c.printUnsubmitted(s)
		return 0
	}
	if s.Validation == "v" || s.Validation == "p" {
		return c.verify(s)
	}
	submitted, err := c.Client.Submit(c.Ctx, &s.Submission)
	if s.Validation == "w" && neverFits(err) {
		c.Sayf("warning: no suitable queues")
		s.Submission.Settings = append(s.Submission.Settings, api.Setting{Name: pbs.AttrWaitForNodes, Value: "True"})
		submitted, err = c.Client.Submit(c.Ctx, &s.Submission)
	}
	if s.Validation == "e" && neverFits(err) {
		defer c.Notef("%s", pbs.WithHint(err))
		return c.unable("error: no suitable queues")
	}
	if err != nil {
		return c.refusedJob(err)
	}
	c.NoteFindings(submitted.Findings)
	j := jobOf(api.Job{ID: submitted.ID})
	if s.Now && !c.startsNow(j) {
		return c.complainf(`Your qsub request could not be scheduled; try again later.`)
	}
	c.answer(s, j.id.Seq)
	if s.Sync {
		return c.await(j, s.Tasks)
	}
	return 0
}

func (c *call) answer(s *front.Submission, number int64) {
	kind, id := "job", strconv.FormatInt(number, 10)
	if s.Tasks != nil {
		kind, id = "job-array", id+"."+s.Tasks.String()
	}
	if s.Terse {
		c.Sayf("%s", id)
	} else {
		c.Sayf(`Your %s %s ("%s") has been submitted`, kind, id, s.Name)
	}
}

// neverFits reports whether a job is refused because no queue or set of hosts could ever take it.
func neverFits(err error) bool {
	return err != nil && pbs.AsError(err).Code == pbs.OverLimit
}

// verify has the server judge the job. It is submitted with a hold, so that it cannot start, and taken back.
func (c *call) verify(s *front.Submission) int {
	s.Submission.Settings = append(s.Submission.Settings, api.Setting{Name: pbs.AttrHoldTypes, Value: "u"})
	submitted, err := c.Client.Submit(c.Ctx, &s.Submission)
	if neverFits(err) {
		return c.unable(pbs.WithHint(err), "verification: no suitable queues")
	}
	if err != nil {
		return c.refusedJob(err)
	}
	if refusal := c.act(api.Delete, api.Action{Forget: true}, jobOf(api.Job{ID: submitted.ID}), nil); refusal != nil {
		return c.complainf("the held job %s is left, so delete it: %v", submitted.ID, refusal)
	}
	c.Sayf("verification: found suitable queue(s)")
	return 0
}

// startsNow deletes a job that does not start soon.
func (c *call) startsNow(j job) bool {
	const pause = 200 * time.Millisecond
	for deadline := time.Now().Add(nowWait); time.Now().Before(deadline); time.Sleep(pause) {
		if listed := c.jobs(api.JobQuery{ID: j.ID}); len(listed) == 0 || listed[0].isRunning() {
			return true
		}
	}
	return c.act(api.Delete, api.Action{Forget: true}, j, nil) != nil
}

func (c *call) unable(why string, more ...string) int {
	c.complainf("Unable to run job: %s", why)
	for _, line := range more {
		c.complainf("%s", line)
	}
	return c.complainf("Exiting.")
}

// refusedJob prints Grid Engine's words where tools match them, and on a terminal also the place and the way out.
func (c *call) refusedJob(err error) int {
	if refusal, ok := errors.AsType[*front.Error](err); ok {
		return c.refusedOption(refusal)
	}
	if refusal, ok := errors.AsType[*submit.Error](err); ok {
		c.complainf("%s: %v", c.Name, refusal)
		return front.StatusDirective
	}
	if pbs.AsError(err).Code == pbs.NoServer {
		return c.unable("unable to contact qmaster: " + pbs.WithHint(err))
	}
	return c.unable(pbs.WithHint(err))
}

func (c *call) refusedOption(refusal *front.Error) int {
	switch {
	case refusal.Status == front.StatusRejected:
		c.unable(refusal.Text)
	case refusal.Status == front.StatusNoScript:
		c.complainf("%s", refusal.Text)
	case refusal.Option.Position.File != "":
		c.complainf("%s: %v", c.Name, refusal)
		return front.StatusDirective
	default:
		c.complainf("%s: %s", c.Name, refusal.Text)
	}
	if refusal.Hint != "" || refusal.Option.Position.File != "" {
		c.Notef("%v", refusal)
	}
	return refusal.Status
}
