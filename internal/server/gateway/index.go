package gateway

import (
	"cmp"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

const treeDegree = 16

// index is what only the gateway's goroutine looks up. All of it can be derived from a state.
type index struct {
	timers *btree.BTreeG[timer]
	parked *btree.BTreeG[pbs.ID]
	// unfinished counts jobs and elements. An empty queue or user stands for all.
	unfinished map[tenancy]int
	submitted  submitKeys
	// unrouted holds the jobs that wait in routing queues. It may hold ones that no longer do.
	unrouted map[routeProfile]*btree.BTreeG[pbs.ID]
}

type timer struct {
	at int64
	id pbs.ID
}

type tenancy struct{ queue, user string }

// newIndex has room for that many jobs.
func newIndex(jobs int) *index {
	return &index{
		timers: btree.NewG(treeDegree,
			func(a, b timer) bool { return cmp.Or(cmp.Compare(a.at, b.at), a.id.Compare(b.id)) < 0 }),
		parked:     btree.NewG(treeDegree, inIDOrder),
		unfinished: map[tenancy]int{},
		submitted:  newSubmitKeys(jobs),
		unrouted:   map[routeProfile]*btree.BTreeG[pbs.ID]{},
	}
}

func indexOf(s *snapshot.State) *index {
	x := newIndex(s.RowCount())
	var scratch pbs.Scratch
	for job := range s.Packed() {
		x.add(job.Outline(&scratch))
	}
	return x
}

// add needs only the job's [pbs.Packed.Outline].
func (x *index) add(job *pbs.Job) {
	if at := due(job); at != 0 {
		x.timers.ReplaceOrInsert(timer{at, job.ID})
	}
	if job.Parked {
		x.parked.ReplaceOrInsert(job.ID)
	}
	x.submitted.add(job)
	x.count(job, job.Unfinished())
}

func (x *index) remove(job *pbs.Job) {
	if at := due(job); at != 0 {
		x.timers.Delete(timer{at, job.ID})
	}
	if job.Parked {
		x.parked.Delete(job.ID)
	}
	x.submitted.remove(job)
	x.count(job, -job.Unfinished())
}

func tenanciesOf(job *pbs.Job) [3]tenancy {
	return [...]tenancy{{job.Queue, job.Owner}, {job.Queue, ""}, {"", job.Owner}}
}

func (x *index) count(job *pbs.Job, n int) {
	for _, t := range tenanciesOf(job) {
		x.unfinished[t] += n
	}
}

// due returns when time alone changes the job, or zero.
func due(job *pbs.Job) int64 {
	switch {
	case job.Completed != 0:
		return job.Expires
	case job.Deferred:
		return job.StartTime
	}
	return 0
}

func inIDOrder(a, b pbs.ID) bool { return a.Compare(b) < 0 }
