package gridengine

import (
	"cmp"
	"context"
	"fmt"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/signals"
	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// await is -sync y. It reports how the job or each task ended, and returns the first status that is not 0.
// An interrupt deletes the job.
func (c *call) await(j job, tasks *front.Range) (status int) {
	interruptible, stop := signal.NotifyContext(c.Ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	_ = c.Stdout.Flush() // The answer is wanted while the job runs. A failed write is reported when the command ends.
	outcome, err := c.Client.Outcome(interruptible, j.ID)
	if interruptible.Err() != nil {
		c.Ctx = context.WithoutCancel(c.Ctx)
		if refusal := c.act(api.Delete, api.Action{}, j, nil); refusal != nil {
			return c.failed(refusal)
		}
		return c.complainf("Interrupted! Job %d is deleted.", j.id.Seq)
	}
	if err != nil {
		return c.failed(err)
	}
	if tasks == nil {
		return c.reportEnd(strconv.FormatInt(j.id.Seq, 10), outcome.ExitStatus)
	}
	history, err := c.Client.WholeHistory(c.Ctx, api.HistoryQuery{IDs: []string{j.ID}})
	if err != nil || history.Incomplete != "" {
		c.complainf("Job %d has ended, but the history cannot say how each task did.", j.id.Seq)
		return *outcome.ExitStatus
	}
	statuses := map[int64]*int{}
	for _, finished := range history.Jobs {
		statuses[siteinfo.IDOf(api.Job{ID: finished.ID}).Index] = finished.ExitStatus
	}
	for task := tasks.First; task <= tasks.Last; task += tasks.Step {
		own := c.reportEnd(fmt.Sprintf("%d.%d", j.id.Seq, task), statuses[task])
		status = cmp.Or(status, own)
	}
	return status
}

// reportEnd takes nil for a job that was deleted before it ran, for which Grid Engine's qsub exits with 0.
func (c *call) reportEnd(name string, exitStatus *int) int {
	if exitStatus == nil {
		c.complainf("Unable to run job %s", name)
		return 0
	}
	switch e := endOf(*exitStatus); {
	case e.signal != 0:
		return c.complainf("Job %s exited because of signal SIG%s", name, signals.Name(e.signal))
	case *exitStatus < 0:
		return c.complainf("Unable to run job %s", name)
	case e.status != 0:
		c.complainf("Job %s exited with exit code %d.", name, e.status)
		return e.status
	}
	c.Sayf("Job %s exited with exit code 0.", name)
	return 0
}
