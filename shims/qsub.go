package shims

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// statusNeverRan is PBS Pro's status for a job that was waited for and ended without running.
const statusNeverRan = 3

func qsub(c *call) int {
	return c.submitJob(false, func(id string) { c.Printf("%s\n", id) })
}

func msub(c *call) int {
	var xml bool
	c.Args, xml = withoutXMLOption(c.Args)
	if xml {
		return c.submitJob(true, func(id string) { view.SubmittedXML(c.Stdout, id) })
	}
	return c.submitJob(true, func(id string) { c.Printf("\n%s\n", view.JobNumber(id)) })
}

func (c *call) submitJob(asMoab bool, printID func(id string)) int {
	in, err := c.Invocation()
	if err != nil {
		return c.refusedLocally(err)
	}
	in.Moab = asMoab
	jobs, err := dialects.ForQsub(c.Dialect()).Prepare(in)
	if err != nil {
		return c.refusedLocally(err)
	}
	all, err := c.Submit(jobs)
	if err != nil {
		return c.refusedSubmission(pbs.AsError(err), jobs[0])
	}
	c.NoteFindings(submit.FindingsOf(all))
	if jobs[0].Interactive {
		return c.attach(all[0].ID)
	}
	for _, submitted := range all {
		if !jobs[0].Quiet {
			printID(submitted.ID)
		}
	}
	status := 0
	for _, submitted := range all {
		if jobs[0].Block {
			status = cmp.Or(c.awaitOutcome(submitted.ID), status)
		}
	}
	return status
}

func qalter(c *call) int {
	in, err := c.Invocation()
	if err != nil {
		return c.refusedLocally(err)
	}
	if err := dialects.ForQsub("").CheckOptions(in.Args); err != nil {
		return c.refusedLocally(err)
	}
	change, err := submit.PrepareChange(in)
	if err != nil {
		return c.refusedLocally(err)
	}
	c.NoteFindings(change.Findings)
	return c.act(api.Alter, splitByRange(&change.Action)...)
}

// refusedLocally reports what was wrong before the server was asked.
func (c *call) refusedLocally(err error) int {
	status := statusFailed
	if refusal, ok := errors.AsType[*submit.Error](err); ok {
		status = refusal.Status
	}
	if status == statusUsage {
		return c.Usagef("%v", err)
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		c.Errorf("%s", line)
	}
	return status
}

func (c *call) refusedSubmission(refusal *pbs.Error, job *submit.Job) int {
	switch {
	case refusal.Code == pbs.NoServer:
		return c.Fail(refusal)
	case refusal.Code == pbs.BadUser && refusal.Subject == "root":
		fmt.Fprintln(c.Stderr, c.Name, "can not be run as root")
		c.Notef("%s", cmp.Or(refusal.Hint, "submit as an ordinary user, or on behalf of one with -P USER"))
		return statusFailed
	}
	status := c.Refused(refusal, fmt.Sprintf("submit error (%v)", refusal))
	// No tool that expects Torque's one line submits another system's script, so the line and cause are always given.
	if _, isForeign := dialects.Find(job.Dialect); isForeign && refusal.Hint != "" && !cli.IsTerminal(c.Stderr) {
		c.Errorf("%s", refusal.Hint)
	}
	return status
}

// awaitOutcome returns the job's exit status, as far as a process can have it.
func (c *call) awaitOutcome(id string) int {
	_ = c.Stdout.Flush() // The id is wanted while the job runs. Run reports a failed write.
	outcome, err := c.Client.Outcome(c.Ctx, id)
	switch {
	case err != nil:
		return c.Fail(err)
	case outcome.ExitStatus == nil:
		c.Errorf("job %s ended without running: %s", id, cmp.Or(outcome.Comment, "it was deleted"))
		return statusNeverRan
	case *outcome.ExitStatus == 0:
		return 0
	}
	return cmp.Or(*outcome.ExitStatus&0xff, statusFailed)
}

// attach runs an interactive job's session. Like Torque's qsub, it exits 0 whatever the shell returned.
func (c *call) attach(id string) int {
	c.Printf("qsub: waiting for job %s to start\n", id)
	session, err := c.Attach(id, true, func() { c.Printf("qsub: job %s ready\n\n", id) })
	switch {
	case errors.Is(err, cli.ErrInterrupted):
		c.Printf("\nqsub: deleting job %s\n", id)
		_ = c.Stdout.Flush() // Run reports a failed write.
		return cmp.Or(c.act(api.Delete, &api.Action{Jobs: []string{id}}), statusFailed)
	case err != nil:
		c.Errorf("%v", err)
		return statusFailed
	case session.CutOff != nil:
		fmt.Fprintln(c.Stderr)
		c.Errorf("%v", session.CutOff)
	}
	c.Printf("\nqsub: job %s completed\n", id)
	return 0
}
