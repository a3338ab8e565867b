package shims

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/view"
	"github.com/pbsgate/pbsgate/translate"
)

// statusNeverRan is PBS Pro's status for a job that was waited for and ended without running.
const statusNeverRan = 3

func qsub(c *call) int {
	return c.submitJob(false, func(id string) { c.printf("%s\n", id) })
}

func msub(c *call) int {
	var xml bool
	c.args, xml = withoutXMLOption(c.args)
	if xml {
		return c.submitJob(true, func(id string) { view.SubmittedXML(c.stdout, id) })
	}
	return c.submitJob(true, func(id string) { c.printf("\n%s\n", view.JobNumber(id)) })
}

func (c *call) submitJob(asMoab bool, printID func(id string)) int {
	in, err := c.invocation()
	if err != nil {
		return c.refusedLocally(err)
	}
	in.Moab = asMoab
	job, err := submit.Prepare(in)
	if err != nil {
		return c.refusedLocally(err)
	}
	c.client.Patience = cmp.Or(job.Patience, c.client.Patience)
	submitted, err := c.client.Submit(c.ctx, &job.Submission)
	if err != nil {
		return c.refusedSubmission(pbs.AsError(err))
	}
	c.noteFindings(submitted.Findings)
	if job.Interactive {
		return c.attach(submitted.ID)
	}
	if !job.Quiet {
		printID(submitted.ID)
	}
	if job.Block {
		return c.awaitOutcome(submitted.ID)
	}
	return 0
}

func qalter(c *call) int {
	in, err := c.invocation()
	if err != nil {
		return c.refusedLocally(err)
	}
	change, err := submit.PrepareChange(in)
	if err != nil {
		return c.refusedLocally(err)
	}
	c.noteFindings(change.Findings)
	return c.act(api.Alter, splitByRange(&change.Action)...)
}

func (c *call) invocation() (submit.Invocation, error) {
	dir, err := os.Getwd()
	if err != nil {
		return submit.Invocation{}, fmt.Errorf("the current folder cannot be found (%w); change to one that exists", err)
	}
	return submit.Invocation{
		Args: c.args, Stdin: c.stdin, Stderr: c.stderr, Environ: os.Environ(), Dir: dir,
		ConfigFile: home.ForClient().ClientConfig(),
	}, nil
}

// refusedLocally reports what was wrong before the server was asked.
func (c *call) refusedLocally(err error) int {
	status := statusFailed
	if refusal, ok := errors.AsType[*submit.Error](err); ok {
		status = refusal.Status
	}
	if status == statusUsage {
		return c.usagef("%v", err)
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		c.errorf("%s", line)
	}
	return status
}

func (c *call) refusedSubmission(refusal *pbs.Error) int {
	switch {
	case refusal.Code == pbs.NoServer:
		return c.fail(refusal)
	case refusal.Code == pbs.BadUser && refusal.Subject == "root":
		fmt.Fprintln(c.stderr, c.name, "can not be run as root")
		c.notef("%s", cmp.Or(refusal.Hint, "submit as an ordinary user, or on behalf of one with -P USER"))
		return statusFailed
	}
	return c.refused(refusal, fmt.Sprintf("submit error (%v)", refusal))
}

func (c *call) noteFindings(findings []translate.Finding) {
	for _, f := range findings {
		if f.Level != translate.Exact {
			c.notef("%v", f)
		}
	}
}

// awaitOutcome returns the job's exit status, as far as a process can have it.
func (c *call) awaitOutcome(id string) int {
	_ = c.stdout.Flush() // The id is wanted while the job runs. Run reports a failed write.
	outcome, err := c.client.Outcome(c.ctx, id)
	switch {
	case err != nil:
		return c.fail(err)
	case outcome.ExitStatus == nil:
		c.errorf("job %s ended without running: %s", id, cmp.Or(outcome.Comment, "it was deleted"))
		return statusNeverRan
	case *outcome.ExitStatus == 0:
		return 0
	}
	return cmp.Or(*outcome.ExitStatus&0xff, statusFailed)
}
