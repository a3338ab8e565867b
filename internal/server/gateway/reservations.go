package gateway

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// maxNamedJobs is how many jobs a finding names.
const maxNamedJobs = 10

// jobsInTheWay reports the running jobs that a reservation does not admit, and that may outlast its start.
func (t *tx) jobsInTheWay(name string) []translate.Finding {
	r, inForce := t.Config.Scheduled(name)
	if !inForce || r.Cores > 0 {
		return nil
	}
	periods := slices.Collect(r.Periods(t.clock, t.clock))
	if len(periods) == 0 {
		return nil
	}
	var jobs []*pbs.Job
	for job := range t.RowsLike((*pbs.Job).IsRunning) {
		if t.intrudes(job, &r, periods[0].Start) {
			jobs = append(jobs, job)
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	var names []string
	for _, job := range jobs[:min(len(jobs), maxNamedJobs)] {
		names = append(names, job.FullID())
	}
	if len(jobs) > len(names) {
		names = append(names, fmt.Sprintf("and %d more", len(jobs)-len(names)))
	}
	return []translate.Finding{{
		Level: translate.Approximated, Subject: r.Name,
		Reason: "running jobs are not stopped, and these may outlast its start: " + strings.Join(names, ", "),
	}}
}

func (t *tx) intrudes(job *pbs.Job, r *backends.Reservation, start time.Time) bool {
	limit := job.Walltime()
	if limit > 0 && t.clock.Add(limit-job.Elapsed(t.clock)).Unix() <= start.Unix() {
		return false
	}
	covers := func(host string) bool { return len(r.Hosts) == 0 || slices.Contains(r.Hosts, host) }
	return !r.Admits(job.Credentials(), limit) && t.isPlannedOn(job, covers)
}
