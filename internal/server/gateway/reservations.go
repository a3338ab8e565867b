package gateway

import (
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// maxNamedJobs is how many jobs a finding names.
const maxNamedJobs = 10

// jobsInTheWay reports the running jobs that a reservation does not admit, and that may outlast its start.
func (t *tx) jobsInTheWay(r *config.Reservation) []translate.Finding {
	if r == nil || r.Start == 0 || r.EndedBy(t.now) {
		return nil
	}
	var jobs []*pbs.Job
	for job := range t.Rows() {
		if job.IsRunning() && t.intrudes(job, r) {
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

func (t *tx) intrudes(job *pbs.Job, r *config.Reservation) bool {
	if limit := job.Walltime(); limit > 0 && t.clock.Add(limit-job.Elapsed(t.clock)).Unix() <= r.Start {
		return false
	}
	return !r.Admits(job.Credentials()) && t.isPlannedOn(job, r.Covers)
}
