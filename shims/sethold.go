package shims

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const holdsAdjusted = "job holds adjusted"

// holdKinds returns the holds that -u, -b and -s name. Maui's batch hold is Torque's operator hold.
func holdKinds(given givenOptions) (holds pbs.Holds) {
	for _, letter := range given.among("ubs") {
		holds = holds.With(map[rune]pbs.Holds{'u': pbs.UserHold, 'b': pbs.OperatorHold, 's': pbs.SystemHold}[letter])
	}
	return holds
}

func sethold(c *call, given givenOptions) int {
	if len(given.operands) == 0 {
		return c.Usagef("name at least one job")
	}
	jobs, err := c.waitingJobs(given.operands)
	if err != nil {
		return c.FailWith(statusFailed, err)
	}
	holds := cmp.Or(holdKinds(given), pbs.OperatorHold)
	return c.carryOut(&jobOrder{api.Hold, api.Action{Jobs: idsOf(jobs), Holds: string(holds)}, holdsAdjusted})
}

// releasehold asks only for the holds that a job has. The release of all would need a manager, and would drop the
// job's dependencies too, as qrls -h s does.
func releasehold(c *call, given givenOptions) (status int) {
	if len(given.operands) == 0 {
		return c.Usagef("name at least one job")
	}
	jobs, err := c.waitingJobs(given.operands)
	if err != nil {
		return c.FailWith(statusFailed, err)
	}
	wanted := holdKinds(given)
	if wanted == "" || given.has("a") {
		wanted = pbs.UserHold.With(pbs.OperatorHold).With(pbs.SystemHold)
	}
	batches := map[pbs.Holds][]string{}
	for _, job := range jobs {
		has, depends := job.holds()
		holds := has.Without(has.Without(wanted))
		if depends && pbs.SystemHold.Without(holds) == "" {
			c.Errorf("job %s keeps its system hold: qrls -h s lifts that, but drops its dependencies too", job.id)
			holds, status = holds.Without(pbs.SystemHold), statusFailed
		} else if holds == "" && !job.byPattern {
			holds = leastOf(wanted, depends) // The server says whether the job is there, and the caller's to change.
		}
		if holds != "" {
			batches[holds] = append(batches[holds], job.id)
		}
	}
	for _, holds := range slices.Sorted(maps.Keys(batches)) {
		action := api.Action{Jobs: batches[holds], Holds: string(holds)}
		status = max(status, c.carryOut(&jobOrder{api.Release, action, holdsAdjusted}))
	}
	return status
}

// leastOf returns the hold whose release takes the fewest rights, or none if that would drop dependencies.
func leastOf(holds pbs.Holds, depends bool) pbs.Holds {
	least := holds[len(holds)-1:]
	if depends && least == pbs.SystemHold {
		return ""
	}
	return least
}

// holds returns all that any part of the job has, and whether any part waits for other jobs.
func (j namedJob) holds() (holds pbs.Holds, depends bool) {
	for _, entry := range j.entries {
		holds = holds.With(pbs.Holds(entry.Holds))
		depends = depends || slices.ContainsFunc(entry.Waits, func(w api.Wait) bool { return w.Cause == api.Dependency })
	}
	return holds, depends
}
