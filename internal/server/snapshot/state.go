// Package snapshot holds a server's jobs and configuration at one moment. The gateway changes a [State.Clone], and
// publishes it in a [Latest] once it is on disk. A published state never changes, so readers take no lock.
package snapshot

import (
	"iter"
	"maps"
	"math"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const treeDegree = 16

// State is all that readers see. Its trees are copied on write.
type State struct {
	pbs.Here
	Config  *config.Config
	NextJob int64
	jobs    *btree.BTreeG[row]
	edges   *btree.BTreeG[Edge]
	// open holds the elements that a backend has.
	open *btree.BTreeG[pbs.ID]
	// idle counts the elements whose state depends on their array's, and counts all others, so that totals need no walk.
	idle   *btree.BTreeG[idleElements]
	counts map[queueState]int
	// replaced is closed when a newer state is published.
	replaced chan struct{}
}

type row struct {
	id  pbs.ID
	job *pbs.Job
}

// New returns the state of a server without jobs.
func New(here pbs.Here) *State {
	return &State{
		Here: here, jobs: btree.NewG(treeDegree, func(a, b row) bool { return a.id.Compare(b.id) < 0 }),
		edges: btree.NewG(treeDegree, inEdgeOrder), open: btree.NewG(treeDegree, inIDOrder),
		idle: btree.NewG(treeDegree, inArrayOrder), counts: map[queueState]int{}, replaced: make(chan struct{}),
	}
}

// Clone returns a state that can be changed apart from this one.
func (s *State) Clone() *State {
	return &State{
		s.Here, s.Config, s.NextJob, s.jobs.Clone(), s.edges.Clone(), s.open.Clone(), s.idle.Clone(),
		maps.Clone(s.counts), make(chan struct{}),
	}
}

// Replace stores job, or removes the row if job is nil, and returns what was there.
func (s *State) Replace(id pbs.ID, job *pbs.Job) *pbs.Job {
	var old row
	if job == nil {
		old, _ = s.jobs.Delete(row{id: id})
	} else {
		old, _ = s.jobs.ReplaceOrInsert(row{id, job})
	}
	s.relink(id, WaitingOf(old.job), WaitingOf(job))
	s.count(old.job, -1)
	s.count(job, 1)
	switch {
	case id.IsElement() && job != nil && job.IsOpen():
		s.open.ReplaceOrInsert(id)
	case id.IsElement() && old.job != nil && old.job.IsOpen():
		s.open.Delete(id)
	}
	return old.job
}

// Row returns the stored job, or nil.
func (s *State) Row(id pbs.ID) *pbs.Job {
	found, _ := s.jobs.Get(row{id: id})
	return found.job
}

// Job is Row, except that it also finds an element that has no row.
func (s *State) Job(id pbs.ID) *pbs.Job {
	if job := s.Row(id); job != nil || !id.IsElement() {
		return job
	}
	if a := s.Row(id.Array()); a != nil && (a.Array.Pending.Contains(id.Index) || a.Array.Discarded.Contains(id.Index)) {
		return a.Element(id.Index)
	}
	return nil
}

// RowsFrom yields the stored jobs from first to those with the number lastSeq.
func (s *State) RowsFrom(first pbs.ID, lastSeq int64) iter.Seq[*pbs.Job] {
	return func(yield func(*pbs.Job) bool) {
		s.jobs.AscendGreaterOrEqual(row{id: first}, func(r row) bool { return r.id.Seq <= lastSeq && yield(r.job) })
	}
}

// Rows yields every stored job in id order.
func (s *State) Rows() iter.Seq[*pbs.Job] {
	return s.RowsFrom(pbs.ID{Index: pbs.WholeArray}, math.MaxInt64)
}

// RowCount returns the number of stored jobs.
func (s *State) RowCount() int { return s.jobs.Len() }

// ElementRows yields the stored elements of an array.
func (s *State) ElementRows(seq int64) iter.Seq[*pbs.Job] { return s.RowsFrom(pbs.ID{Seq: seq}, seq) }

// OpenJobs returns the job, or those of the array's elements, that a backend has.
func (s *State) OpenJobs(id pbs.ID) (jobs []*pbs.Job) {
	if job := s.Row(id); job != nil && job.IsOpen() {
		return []*pbs.Job{job}
	}
	if id.Index == pbs.WholeArray {
		s.open.AscendRange(id, pbs.ID{Seq: id.Seq + 1, Index: pbs.WholeArray}, func(element pbs.ID) bool {
			jobs = append(jobs, s.Row(element))
			return true
		})
	}
	return jobs
}

func inIDOrder(a, b pbs.ID) bool { return a.Compare(b) < 0 }
