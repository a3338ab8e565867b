package snapshot

import (
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// shelfSize is the most jobs on a shelf.
const shelfSize = 32

// rows holds jobs in the order of their ids. Ids mostly rise, which would leave the leaves of a tree of jobs half empty
// for good, so the tree is one of shelves, each just as large as its content.
type rows struct {
	shelves *btree.BTreeG[shelf]
	count   int
}

// shelf has the jobs from an id up to the next shelf's. It is never empty, and is replaced rather than written to.
type shelf struct {
	from pbs.ID
	jobs []pbs.Packed
}

func newRows() rows {
	return rows{shelves: btree.NewG(treeDegree, func(a, b shelf) bool { return inIDOrder(a.from, b.from) })}
}

func (r *rows) clone() rows { return rows{r.shelves.Clone(), r.count} }

// find returns where a job is or belongs. That is on a new shelf if it lies ahead of all.
func (r *rows) find(id pbs.ID) (on shelf, place int, found bool) {
	on = shelf{from: id}
	r.shelves.DescendLessOrEqual(on, func(s shelf) bool {
		on = s
		return false
	})
	place, found = slices.BinarySearchFunc(on.jobs, id, func(p pbs.Packed, id pbs.ID) int { return p.ID.Compare(id) })
	return on, place, found
}

// get returns the zero value if there is no such job, as put and remove do.
func (r *rows) get(id pbs.ID) pbs.Packed {
	if on, place, found := r.find(id); found {
		return on.jobs[place]
	}
	return pbs.Packed{}
}

func (r *rows) put(job pbs.Packed) (old pbs.Packed) {
	on, place, found := r.find(job.ID)
	after := on.jobs[place:]
	if found {
		old, after = after[0], after[1:]
	} else {
		r.count++
	}
	switch {
	case found || len(on.jobs) < shelfSize:
		r.shelve(on.from, slices.Concat(on.jobs[:place], []pbs.Packed{job}, after))
	case len(after) == 0:
		r.shelve(job.ID, []pbs.Packed{job})
	default:
		r.shelve(on.from, slices.Concat(on.jobs[:place], []pbs.Packed{job}))
		r.shelve(after[0].ID, slices.Clone(after))
	}
	return old
}

func (r *rows) remove(id pbs.ID) (old pbs.Packed) {
	on, place, found := r.find(id)
	if !found {
		return pbs.Packed{}
	}
	r.count--
	r.shelve(on.from, slices.Concat(on.jobs[:place], on.jobs[place+1:]))
	return on.jobs[place]
}

func (r *rows) shelve(from pbs.ID, jobs []pbs.Packed) {
	if len(jobs) == 0 {
		r.shelves.Delete(shelf{from: from})
	} else {
		r.shelves.ReplaceOrInsert(shelf{from, jobs})
	}
}

// extend adds a shelf of jobs that come after all others.
func (r *rows) extend(jobs []pbs.Packed) {
	if len(jobs) > 0 {
		r.count += len(jobs)
		r.shelve(jobs[0].ID, jobs)
	}
}

func (r *rows) from(first pbs.ID) iter.Seq[pbs.Packed] {
	return func(yield func(pbs.Packed) bool) {
		start, skipped, _ := r.find(first)
		r.shelves.AscendGreaterOrEqual(start, func(s shelf) bool {
			for _, job := range s.jobs[skipped:] {
				if !yield(job) {
					return false
				}
			}
			skipped = 0
			return true
		})
	}
}
