package shims

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

func setqos(c *call, given givenOptions) (status int) {
	if len(given.operands) < 2 || strings.TrimSpace(given.operands[0]) == "" {
		return c.usagef("name a QOS, then at least one job")
	}
	qos := strings.TrimSpace(given.operands[0])
	jobs, err := c.waitingJobs(given.operands[1:])
	if err == nil {
		err = c.checkQOS(qos, jobs)
	}
	if err != nil {
		return c.failWith(statusFailed, err)
	}
	for _, job := range jobs {
		action := alteration(pbs.ResourcePrefix+"qos", qos)
		action.Jobs = []string{job.id}
		if rest, asks := c.extensionsWithoutQOS(job.id); asks {
			action.Settings = append(action.Settings, api.Setting{Name: pbs.AttrExtensions, Value: api.Text(rest)})
		}
		status = max(status, c.carryOut(&jobOrder{api.Alter, action, "job QOS adjusted"}))
	}
	return status
}

// checkQOS refuses a name that the server would only ignore. A job on Slurm may have one of Slurm's.
func (c *call) checkQOS(name string, jobs []namedJob) error {
	defined, err := c.client.Objects(c.ctx, api.QOS)
	if err != nil || slices.ContainsFunc(defined.Objects, func(qos api.Object) bool { return qos.Name == name }) {
		return err
	}
	isOurs := func(entry *api.Standing) bool { return entry.Backend == backends.Native || entry.Backend == "" }
	if slices.ContainsFunc(jobs, func(job namedJob) bool { return slices.ContainsFunc(job.entries, isOurs) }) {
		return fmt.Errorf("invalid QOS specified: there is no QOS %q; diagnose -Q lists them", name)
	}
	return nil
}

// extensionsWithoutQOS returns the rest of the job's -W x= if that names a QOS, which would go before the new one.
func (c *call) extensionsWithoutQOS(id string) (rest string, asks bool) {
	array, _, _ := cutRange(id)
	list, err := c.client.Jobs(c.ctx, api.JobQuery{ID: array, Attributes: []string{pbs.AttrExtensions}})
	if err != nil || len(list.Jobs) == 0 {
		return "", false // The change is then refused for the same cause.
	}
	entries := strings.Split(list.Jobs[0].Attributes.Get(pbs.AttrExtensions), ";")
	isQOS := func(entry string) bool { return len(translate.ExtensionValues(entry, "qos")) > 0 }
	asks = slices.ContainsFunc(entries, isQOS)
	return strings.Join(slices.DeleteFunc(entries, isQOS), ";"), asks
}
