package gateway

import "github.com/pbsgate/pbsgate/internal/model/pbs"

// maxLikenesses bounds the memory of a walk over jobs of which few are alike.
const maxLikenesses = 1 << 16

// likeJobs remembers, during a walk over all jobs, what has been worked out for one and holds for its like.
type likeJobs[V any] map[pbs.Likeness]V

// find returns the zero value if nothing is known.
func (known likeJobs[V]) find(job pbs.Packed) V {
	likeness, _ := job.Likeness()
	return known[likeness]
}

func (known likeJobs[V]) put(job pbs.Packed, value V) {
	if len(known) == maxLikenesses {
		clear(known)
	}
	if likeness, hasAny := job.Likeness(); hasAny {
		known[likeness] = value
	}
}
