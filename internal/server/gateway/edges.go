package gateway

import (
	"cmp"
	"iter"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// edge is a dependency that has yet to be met: the one at a place in the child's list. Edges sort by what they wait
// for, so those that an event decides lie together.
type edge struct {
	pbs.Dependency
	child pbs.ID
	place int
}

// inEdgeOrder puts those to Slurm's own jobs first, so that a walk from one of the server's never meets them.
func inEdgeOrder(a, b edge) bool {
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
		a.child.Compare(b.child),
		a.place-b.place,
	) < 0
}

// firstEdge lies ahead of all edges of the dependency.
func firstEdge(d pbs.Dependency) edge { return edge{Dependency: d, child: pbs.ID{Seq: -1}} }

// edgeFrom returns the first edge that does not lie ahead of start.
func (s *state) edgeFrom(start edge) (next edge, found bool) {
	s.edges.AscendGreaterOrEqual(start, func(e edge) bool {
		next, found = e, true
		return false
	})
	return next, found
}

// awaited yields each job or element that something waits for, from first to those with the number lastSeq.
func (s *state) awaited(first pbs.ID, lastSeq int64) iter.Seq[pbs.ID] {
	return func(yield func(pbs.ID) bool) {
		for from := first; ; from.Index++ {
			e, found := s.edgeFrom(firstEdge(pbs.Dependency{Job: from}))
			if !found || e.Job.Seq > lastSeq || !yield(e.Job) {
				return
			}
			from = e.Job
		}
	}
}

// isAwaited reports whether something waits for the job or array with the number, or for one of its elements.
func (s *state) isAwaited(seq int64) bool {
	e, found := s.edgeFrom(firstEdge(pbs.Dependency{Job: pbs.ID{Seq: seq, Index: pbs.WholeArray}}))
	return found && e.Job.Seq == seq
}

// successors returns the jobs and arrays that wait for a job, as the before dependencies that mirror theirs.
func (s *state) successors(id pbs.ID) (list []pbs.Dependency) {
	s.edges.AscendGreaterOrEqual(firstEdge(pbs.Dependency{Job: id}), func(e edge) bool {
		if e.Job == id && !e.child.IsElement() {
			list = append(list, pbs.Dependency{Event: e.Event, Job: e.child})
		}
		return e.Job == id
	})
	slices.SortStableFunc(list, func(a, b pbs.Dependency) int { return a.Job.Compare(b.Job) })
	return list
}

// dependents yields the ids of the jobs that wait for the job or array with the given number.
func (s *state) dependents(seq int64) iter.Seq[pbs.ID] {
	var ids []pbs.ID
	for parent := range s.awaited(pbs.ID{Seq: seq, Index: pbs.WholeArray}, seq) {
		for _, d := range s.successors(parent) {
			ids = append(ids, d.Job)
		}
	}
	slices.SortFunc(ids, pbs.ID.Compare)
	return slices.Values(slices.Compact(ids))
}

func waitingOf(job *pbs.Job) *pbs.Depends {
	if job == nil || job.Completed != 0 {
		return &pbs.Depends{}
	}
	return &job.Depends
}

// relink brings a job's edges up to date. It touches only those that differ, since a job may have thousands.
func (s *state) relink(id pbs.ID, old, next *pbs.Depends) {
	set := func(d *pbs.Depends, place int, present bool) {
		if e := (edge{d.After[place], id, place}); present {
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
