package sched

import "slices"

// roster keeps entries in their turn. It is one slice, which a pass reads five times as fast as a tree. Changes are
// gathered and made together, so that each costs little however long the line is.
type roster struct {
	// sorted has gaps, which are entries without a shape.
	sorted []entry
	gaps   int
	// added are not in order yet. Those whose job has left the line since are dropped later.
	added []*job
	count int
}

func (r *roster) add(j *job) {
	r.added = append(r.added, j)
	r.count++
}

// remove also clears the job's entry.
func (r *roster) remove(j *job) {
	r.count--
	i, found := slices.BinarySearchFunc(r.sorted, j.entry, inTurn)
	// An earlier job with the same key may have left a gap with the same place.
	for ; found && r.sorted[i].job != j; found = i < len(r.sorted) && inTurn(r.sorted[i], j.entry) == 0 {
		i++
	}
	if found {
		r.sorted[i].shape = nil
		r.gaps++
	}
	j.entry = entry{order: j.order}
	if len(r.added)+r.gaps > 2*r.count+64 {
		r.tidy()
	}
}

func (r *roster) closeGaps() {
	r.sorted, r.gaps = slices.DeleteFunc(r.sorted, func(e entry) bool { return e.shape == nil }), 0
}

// rebase gives each job a new base.
func (r *roster) rebase(baseOf func(*job) float64) {
	r.closeGaps()
	for i := range r.sorted {
		e := &r.sorted[i]
		e.base = baseOf(e.job)
		e.job.base = e.base
	}
	for _, j := range r.added {
		if j.shape != nil {
			j.base = baseOf(j)
		}
	}
}

// sort must follow a change to any base, or to the points of any class.
func (r *roster) sort() {
	r.closeGaps()
	slices.SortFunc(r.sorted, inTurn)
}

// tidy sorts in what has been added, and closes the gaps if there are many.
func (r *roster) tidy() {
	if r.gaps > len(r.sorted)/8 {
		r.closeGaps()
	}
	added := make([]entry, 0, len(r.added))
	for _, j := range r.added {
		if j.shape != nil {
			added = append(added, j.entry)
		}
	}
	slices.SortFunc(added, inTurn)
	old := len(r.sorted)
	if old == 0 {
		r.sorted, r.added = added, nil
		return
	}
	r.sorted, r.added = append(r.sorted, added...), nil
	for k, e := range slices.Backward(added) {
		at, _ := slices.BinarySearchFunc(r.sorted[:old], e, inTurn)
		copy(r.sorted[at+k+1:], r.sorted[at:old])
		r.sorted[at+k], old = e, at
	}
}

// all yields the entries in their turn. Nothing may be removed meanwhile.
func (r *roster) all(yield func(*entry) bool) {
	r.tidy()
	for i := range r.sorted {
		if e := &r.sorted[i]; e.shape != nil && !yield(e) {
			return
		}
	}
}

// drain empties the roster, and returns its jobs in their turn.
func (r *roster) drain() []*job {
	jobs := make([]*job, 0, r.count)
	for e := range r.all {
		jobs = append(jobs, e.job)
	}
	clear(r.sorted)
	*r = roster{sorted: r.sorted[:0]}
	return jobs
}
