package gateway

import (
	"slices"
	"sync"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// reservations are the jobs whose scripts are on their way. Its methods are safe for concurrent use.
type reservations struct {
	mu   sync.Mutex
	jobs []*pbs.Job
}

func (r *reservations) add(job *pbs.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.jobs = append(r.jobs, job)
}

func (r *reservations) remove(job *pbs.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.jobs = slices.DeleteFunc(r.jobs, func(other *pbs.Job) bool { return other == job })
}

// of returns those that count towards a tenancy.
func (r *reservations) of(wanted tenancy) (jobs []*pbs.Job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, job := range r.jobs {
		if all := tenanciesOf(job); slices.Contains(all[:], wanted) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
