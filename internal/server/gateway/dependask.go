package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
)

// dependReader reads ids as this server's, and names as those of one user's jobs in qstat. A name stands for all such
// jobs that have yet to end, and for the newest in any case.
// Slurm's own jobs are looked up with the rights of the one who asks.
func (g *Gateway) dependReader(user, asker access.Caller) pbs.DependReader {
	byName := sync.OnceValue(func() map[string][]*pbs.Job {
		jobs := map[string][]*pbs.Job{}
		for job := range g.Query.State().Rows() {
			if !job.ID.IsElement() && user.Owns(job) {
				jobs[job.Name] = append(jobs[job.Name], job)
			}
		}
		return jobs
	})
	return pbs.DependReader{
		IsOwn:   g.Query.State().Owns,
		Foreign: g.foreignParents(asker),
		Named: func(name string) (ids []pbs.ID, err error) {
			jobs := byName()[name]
			if jobs == nil {
				return nil, fmt.Errorf("%s is neither a job id nor the name of a job of %s in qstat", name, user.User.Name)
			}
			newest := slices.MaxFunc(jobs, func(a, b *pbs.Job) int {
				return cmp.Or(cmp.Compare(a.Created, b.Created), a.ID.Compare(b.ID))
			})
			for _, job := range jobs {
				if job.Completed == 0 || job == newest {
					ids = append(ids, job.ID)
				}
			}
			return ids, nil
		},
	}
}
