package gateway

import (
	"cmp"
	"iter"
	"maps"
	"math"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const treeDegree = 16

// state is all that readers see. Its trees are copied on write, so a published state never changes.
type state struct {
	config  *config.Config
	nextJob int64
	jobs    *btree.BTreeG[row]
	edges   *btree.BTreeG[edge]
	// open holds the elements that a backend has.
	open *btree.BTreeG[pbs.ID]
	// arrays holds the arrays' numbers, and plain counts the other jobs, so that totals need no walk over all.
	arrays *btree.BTreeG[int64]
	plain  map[queueState]int
	// replaced is closed when a newer state is published.
	replaced chan struct{}
}

type queueState struct {
	queue string
	state pbs.State
}

type row struct {
	id  pbs.ID
	job *pbs.Job
}

func newState() *state {
	return &state{
		jobs:     btree.NewG(treeDegree, func(a, b row) bool { return a.id.Compare(b.id) < 0 }),
		edges:    btree.NewG(treeDegree, inEdgeOrder),
		open:     btree.NewG(treeDegree, inIDOrder),
		arrays:   btree.NewOrderedG[int64](treeDegree),
		plain:    map[queueState]int{},
		replaced: make(chan struct{}),
	}
}

func (s *state) clone() *state {
	return &state{
		s.config, s.nextJob, s.jobs.Clone(), s.edges.Clone(), s.open.Clone(), s.arrays.Clone(), maps.Clone(s.plain),
		make(chan struct{}),
	}
}

// replace stores job, or removes the row if job is nil, and returns what was there.
func (s *state) replace(id pbs.ID, job *pbs.Job) *pbs.Job {
	var old row
	if job == nil {
		old, _ = s.jobs.Delete(row{id: id})
	} else {
		old, _ = s.jobs.ReplaceOrInsert(row{id, job})
	}
	s.relink(id, waitingOf(old.job), waitingOf(job))
	switch {
	case id.IsElement() && job != nil && job.IsOpen():
		s.open.ReplaceOrInsert(id)
	case id.IsElement() && old.job != nil && old.job.IsOpen():
		s.open.Delete(id)
	case id.Index == pbs.Plain:
		s.countPlain(old.job, -1)
		s.countPlain(job, 1)
	case id.Index == pbs.WholeArray && job == nil:
		s.arrays.Delete(id.Seq)
	case id.Index == pbs.WholeArray && old.job == nil:
		s.arrays.ReplaceOrInsert(id.Seq)
	}
	return old.job
}

func (s *state) countPlain(job *pbs.Job, n int) {
	if job == nil {
		return
	}
	key := queueState{job.Queue, job.State()}
	s.plain[key] += n
	if s.plain[key] == 0 {
		delete(s.plain, key)
	}
}

// row returns the stored job, or nil.
func (s *state) row(id pbs.ID) *pbs.Job {
	found, _ := s.jobs.Get(row{id: id})
	return found.job
}

// job is row, except that it also finds an element that has no row.
func (s *state) job(id pbs.ID) *pbs.Job {
	if job := s.row(id); job != nil || !id.IsElement() {
		return job
	}
	if a := s.row(id.Array()); a != nil && (a.Array.Pending.Contains(id.Index) || a.Array.Discarded.Contains(id.Index)) {
		return a.Element(id.Index)
	}
	return nil
}

func (s *state) rowsFrom(first pbs.ID, lastSeq int64) iter.Seq[*pbs.Job] {
	return func(yield func(*pbs.Job) bool) {
		s.jobs.AscendGreaterOrEqual(row{id: first}, func(r row) bool { return r.id.Seq <= lastSeq && yield(r.job) })
	}
}

// rows yields every stored job in id order.
func (s *state) rows() iter.Seq[*pbs.Job] {
	return s.rowsFrom(pbs.ID{Index: pbs.WholeArray}, math.MaxInt64)
}

// elementRows yields the stored elements of an array.
func (s *state) elementRows(seq int64) iter.Seq[*pbs.Job] { return s.rowsFrom(pbs.ID{Seq: seq}, seq) }

// openJobs returns the job, or those of the array's elements, that a backend has.
func (s *state) openJobs(id pbs.ID) (jobs []*pbs.Job) {
	if job := s.row(id); job != nil && job.IsOpen() {
		return []*pbs.Job{job}
	}
	if id.Index == pbs.WholeArray {
		s.open.AscendRange(id, pbs.ID{Seq: id.Seq + 1, Index: pbs.WholeArray}, func(element pbs.ID) bool {
			jobs = append(jobs, s.row(element))
			return true
		})
	}
	return jobs
}

// index is what only the gateway's goroutine looks up. All of it can be derived from a state.
type index struct {
	timers *btree.BTreeG[timer]
	parked *btree.BTreeG[pbs.ID]
	// unfinished counts jobs and elements. An empty queue or user stands for all.
	unfinished map[tenancy]int
	submitted  map[submitKey]pbs.ID
	// unrouted holds the jobs that wait in routing queues. It may hold ones that no longer do.
	unrouted map[routeProfile]*btree.BTreeG[pbs.ID]
}

type timer struct {
	at int64
	id pbs.ID
}

type tenancy struct{ queue, user string }

type submitKey struct{ user, key string }

func inIDOrder(a, b pbs.ID) bool { return a.Compare(b) < 0 }

func newIndex(s *state) *index {
	x := &index{
		timers: btree.NewG(treeDegree,
			func(a, b timer) bool { return cmp.Or(cmp.Compare(a.at, b.at), a.id.Compare(b.id)) < 0 }),
		parked:     btree.NewG(treeDegree, inIDOrder),
		unfinished: map[tenancy]int{},
		submitted:  make(map[submitKey]pbs.ID, s.jobs.Len()),
		unrouted:   map[routeProfile]*btree.BTreeG[pbs.ID]{},
	}
	for job := range s.rows() {
		x.add(job)
	}
	return x
}

func (x *index) add(job *pbs.Job) {
	if at := due(job); at != 0 {
		x.timers.ReplaceOrInsert(timer{at, job.ID})
	}
	if job.Parked {
		x.parked.ReplaceOrInsert(job.ID)
	}
	if job.SubmitKey != "" {
		x.submitted[keyOf(job)] = job.ID
	}
	x.count(job, unfinished(job))
}

func (x *index) remove(job *pbs.Job) {
	if at := due(job); at != 0 {
		x.timers.Delete(timer{at, job.ID})
	}
	if job.Parked {
		x.parked.Delete(job.ID)
	}
	delete(x.submitted, keyOf(job))
	x.count(job, -unfinished(job))
}

func (x *index) count(job *pbs.Job, n int) {
	for _, t := range [...]tenancy{{job.Queue, job.Owner}, {job.Queue, ""}, {"", job.Owner}} {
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

// unfinished returns how many jobs that have not ended a row stands for.
func unfinished(job *pbs.Job) int {
	switch {
	case job.Array != nil:
		return job.Array.Pending.Len()
	case job.Completed != 0:
		return 0
	}
	return 1
}
