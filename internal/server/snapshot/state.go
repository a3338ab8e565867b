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

// State is all that readers see. Its trees are copied on write. It keeps most jobs packed, so two looks at one job may
// give different pointers.
type State struct {
	pbs.Here
	Config  *config.Config
	NextJob int64
	jobs    rows
	edges   *btree.BTreeG[Edge]
	// open holds the elements that a backend has.
	open *btree.BTreeG[pbs.ID]
	// idle counts the elements whose state depends on their array's, and counts all others, so that totals need no walk.
	idle   *btree.BTreeG[idleElements]
	counts map[queueState]int
	// replaced is closed when a newer state is published.
	replaced chan struct{}
}

// New returns the state of a server without jobs.
func New(here pbs.Here) *State {
	return &State{
		Here: here, jobs: newRows(),
		edges: btree.NewG(treeDegree, inEdgeOrder), open: btree.NewG(treeDegree, inIDOrder),
		idle: btree.NewG(treeDegree, inArrayOrder), counts: map[queueState]int{}, replaced: make(chan struct{}),
	}
}

// Clone returns a state that can be changed apart from this one.
func (s *State) Clone() *State {
	return &State{
		s.Here, s.Config, s.NextJob, s.jobs.clone(), s.edges.Clone(), s.open.Clone(), s.idle.Clone(),
		maps.Clone(s.counts), make(chan struct{}),
	}
}

// Replace stores job, or removes the row if job is nil, and returns what was there. See also [State.Pack].
func (s *State) Replace(id pbs.ID, job *pbs.Job) (old *pbs.Job) {
	if job == nil {
		old = s.jobs.remove(id).Unpack()
	} else {
		old = s.jobs.put(pbs.Whole(job)).Unpack()
	}
	s.follow(id, old, job)
	return old
}

// Pack makes a job that Replace has stored take less memory. Each look at it then costs more.
func (s *State) Pack(job *pbs.Job) {
	if packed := pbs.Pack(job); packed != pbs.Whole(job) {
		s.jobs.put(packed)
	}
}

// Fill gives an empty state the jobs that load passes to add, which must come in the order of their ids. It shows
// the [pbs.Packed.Outline] of each to note.
func (s *State) Fill(load func(add func(pbs.Packed)), note func(*pbs.Job)) {
	var scratch pbs.Scratch
	var shelf []pbs.Packed
	load(func(packed pbs.Packed) {
		if len(shelf) == cap(shelf) {
			s.jobs.extend(shelf)
			shelf = make([]pbs.Packed, 0, shelfSize)
		}
		job := packed.Outline(&scratch)
		if packed == pbs.Whole(job) {
			packed = pbs.Pack(job)
		}
		shelf = append(shelf, packed)
		s.follow(job.ID, nil, job)
		note(job)
	})
	s.jobs.extend(shelf)
}

// follow brings what is derived from the jobs up to date with a change to one.
func (s *State) follow(id pbs.ID, old, job *pbs.Job) {
	s.relink(id, WaitingOf(old), WaitingOf(job))
	s.count(old, -1)
	s.count(job, 1)
	switch {
	case id.IsElement() && job != nil && job.IsOpen():
		s.open.ReplaceOrInsert(id)
	case id.IsElement() && old != nil && old.IsOpen():
		s.open.Delete(id)
	}
}

// Row returns the stored job, or nil.
func (s *State) Row(id pbs.ID) *pbs.Job { return s.jobs.get(id).Unpack() }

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
		for job := range s.jobs.from(first) {
			if job.ID.Seq > lastSeq || !yield(job.Unpack()) {
				return
			}
		}
	}
}

// Packed yields every stored job in id order, as it is kept.
func (s *State) Packed() iter.Seq[pbs.Packed] { return s.jobs.from(pbs.ID{Index: pbs.WholeArray}) }

// Rows yields every stored job in id order. With many jobs, [State.RowsLike] and [State.Scan] are much quicker.
func (s *State) Rows() iter.Seq[*pbs.Job] {
	return s.RowsFrom(pbs.ID{Index: pbs.WholeArray}, math.MaxInt64)
}

// RowsLike is Rows for the jobs whose [pbs.Packed.Kind] is wanted.
func (s *State) RowsLike(isWanted func(kind *pbs.Job) bool) iter.Seq[*pbs.Job] {
	return func(yield func(*pbs.Job) bool) {
		for job := range s.Packed() {
			if isWanted(job.Kind()) && !yield(job.Unpack()) {
				return
			}
		}
	}
}

// Scan is RowsLike, except that each job and its Attempt are good only until the next is yielded.
func (s *State) Scan(isWanted func(kind *pbs.Job) bool) iter.Seq[*pbs.Job] {
	return func(yield func(*pbs.Job) bool) {
		var scratch pbs.Scratch
		for job := range s.Packed() {
			if isWanted(job.Kind()) && !yield(job.UnpackInto(&scratch)) {
				return
			}
		}
	}
}

// RowCount returns the number of stored jobs.
func (s *State) RowCount() int { return s.jobs.count }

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
