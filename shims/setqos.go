package shims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func setqos(c *call, given givenOptions) (status int) {
	if len(given.operands) < 2 || strings.TrimSpace(given.operands[0]) == "" {
		return c.Usagef("name a QOS, then at least one job")
	}
	qos := strings.TrimSpace(given.operands[0])
	jobs, err := c.waitingJobs(given.operands[1:])
	if err == nil {
		err = c.checkQOS(qos, jobs)
	}
	if err != nil {
		return c.FailWith(statusFailed, err)
	}
	for _, job := range jobs {
		action := alteration(pbs.ResourcePrefix+"qos", qos)
		action.Jobs = []string{job.id}
		status = max(status, c.carryOut(&jobOrder{api.Alter, action, "job QOS adjusted"}))
	}
	return status
}

// checkQOS refuses a name that the server would only ignore. A job on Slurm may have one of Slurm's.
func (c *call) checkQOS(name string, jobs []namedJob) error {
	defined, err := c.Client.Objects(c.Ctx, api.QOS)
	if err != nil || slices.ContainsFunc(defined.Objects, func(qos api.Object) bool { return qos.Name == name }) {
		return err
	}
	isOurs := func(entry *api.Standing) bool { return entry.Backend == backends.Native || entry.Backend == "" }
	if slices.ContainsFunc(jobs, func(job namedJob) bool { return slices.ContainsFunc(job.entries, isOurs) }) {
		return fmt.Errorf("invalid QOS specified: there is no QOS %q; diagnose -Q lists them", name)
	}
	return nil
}
