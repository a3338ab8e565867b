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
	type namesake struct {
		id       pbs.ID
		created  int64
		hasEnded bool
	}
	byName := sync.OnceValue(func() map[string][]namesake {
		jobs := map[string][]namesake{}
		for job := range g.Query.State().Scan(user.Owns) {
			if !job.ID.IsElement() {
				jobs[job.Name] = append(jobs[job.Name], namesake{job.ID, job.Created, job.Completed != 0})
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
			newest := slices.MaxFunc(jobs, func(a, b namesake) int {
				return cmp.Or(cmp.Compare(a.created, b.created), a.id.Compare(b.id))
			})
			for _, job := range jobs {
				if !job.hasEnded || job == newest {
					ids = append(ids, job.id)
				}
			}
			return ids, nil
		},
	}
}
