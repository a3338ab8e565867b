package snapshot

import (
	"cmp"
	"iter"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Edge is a dependency that has yet to be met: the one at a place in the child's list. Edges sort by what they wait
// for, so those that an event decides lie together.
type Edge struct {
	pbs.Dependency
	Child pbs.ID
	Place int
}

// inEdgeOrder puts those to Slurm's own jobs first, so that a walk from one of the server's never meets them.
func inEdgeOrder(a, b Edge) bool {
	if a.Backend != b.Backend {
		return a.Backend > b.Backend
	}
	if a.Job != b.Job {
		return inIDOrder(a.Job, b.Job)
	}
	return cmp.Or(
		cmp.Compare(a.Submitted, b.Submitted),
		cmp.Compare(a.Event, b.Event),
		cmp.Compare(a.Count, b.Count),
		a.Child.Compare(b.Child),
		a.Place-b.Place,
	) < 0
}

// FirstEdge lies ahead of all edges of the dependency.
func FirstEdge(d pbs.Dependency) Edge { return Edge{Dependency: d, Child: pbs.ID{Seq: -1}} }

// EdgeFrom returns the first edge that does not lie ahead of start.
func (s *State) EdgeFrom(start Edge) (next Edge, found bool) {
	s.edges.AscendGreaterOrEqual(start, func(e Edge) bool {
		next, found = e, true
		return false
	})
	return next, found
}

// Awaited yields each job or element that something waits for, from first to those with the number lastSeq.
func (s *State) Awaited(first pbs.ID, lastSeq int64) iter.Seq[pbs.ID] {
	return func(yield func(pbs.ID) bool) {
		for from := first; ; from.Index++ {
			e, found := s.EdgeFrom(FirstEdge(pbs.Dependency{Job: from}))
			if !found || e.Job.Seq > lastSeq || !yield(e.Job) {
				return
			}
			from = e.Job
		}
	}
}

// IsAwaited reports whether something waits for the job or array with the number, or for one of its elements.
func (s *State) IsAwaited(seq int64) bool {
	e, found := s.EdgeFrom(FirstEdge(pbs.Dependency{Job: pbs.ID{Seq: seq, Index: pbs.WholeArray}}))
	return found && e.Job.Seq == seq
}

// successors returns the jobs and arrays that wait for a job, as the before dependencies that mirror theirs.
func (s *State) successors(id pbs.ID) (list []pbs.Dependency) {
	s.edges.AscendGreaterOrEqual(FirstEdge(pbs.Dependency{Job: id}), func(e Edge) bool {
		if e.Job == id && !e.Child.IsElement() {
			list = append(list, pbs.Dependency{Event: e.Event, Job: e.Child})
		}
		return e.Job == id
	})
	slices.SortStableFunc(list, func(a, b pbs.Dependency) int { return a.Job.Compare(b.Job) })
	return list
}

// Dependents yields the ids of the jobs that wait for the job or array with the given number.
func (s *State) Dependents(seq int64) iter.Seq[pbs.ID] {
	var ids []pbs.ID
	for parent := range s.Awaited(pbs.ID{Seq: seq, Index: pbs.WholeArray}, seq) {
		for _, d := range s.successors(parent) {
			ids = append(ids, d.Job)
		}
	}
	slices.SortFunc(ids, pbs.ID.Compare)
	return slices.Values(slices.Compact(ids))
}

// WaitingOf returns the dependencies that count for a job, which may be nil.
func WaitingOf(job *pbs.Job) *pbs.Depends {
	if job == nil || job.Completed != 0 {
		return &pbs.Depends{}
	}
	return &job.Depends
}

// relink brings a job's edges up to date. It touches only those that differ, since a job may have thousands.
func (s *State) relink(id pbs.ID, old, next *pbs.Depends) {
	set := func(d *pbs.Depends, place int, present bool) {
		if e := (Edge{d.After[place], id, place}); present {
			s.edges.ReplaceOrInsert(e)
		} else {
			s.edges.Delete(e)
		}
	}
	common := commonStart(old.After, next.After)
	if old.Met != next.Met {
		for place := range next.MetUnlike(old) {
			if place < common {
				set(next, place, !next.IsMet(place))
			}
		}
	}
	for place := common; place < len(old.After); place++ {
		if !old.IsMet(place) {
			set(old, place, false)
		}
	}
	for place := common; place < len(next.After); place++ {
		if !next.IsMet(place) {
			set(next, place, true)
		}
	}
}

func commonStart(a, b []pbs.Dependency) (length int) {
	if pbs.SameList(a, b) {
		return len(a)
	}
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

// HasEdge reports whether a dependency has still to be decided.
func (s *State) HasEdge(e Edge) bool { return s.edges.Has(e) }

// ForeignEdges yields the dependencies on Slurm's own jobs.
func (s *State) ForeignEdges(yield func(Edge) bool) {
	s.edges.Ascend(func(e Edge) bool { return e.IsForeign() && yield(e) })
}
