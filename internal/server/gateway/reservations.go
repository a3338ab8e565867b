package gateway

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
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
	for job := range t.rows() {
		if job.IsRunning() && job.Attempt.Backend == backends.Native && intrudes(job, r) {
			jobs = append(jobs, job)
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	slices.SortFunc(jobs, func(a, b *pbs.Job) int { return a.ID.Compare(b.ID) })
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

func intrudes(job *pbs.Job, r *config.Reservation) bool {
	if limit := walltime(job); limit > 0 && time.Now().Add(limit-elapsed(job)).Unix() <= r.Start {
		return false
	}
	return !r.Admits(credentialsOf(job)) &&
		slices.ContainsFunc(job.Attempt.Slots, func(s backends.Slot) bool { return r.Covers(s.Host) })
}
