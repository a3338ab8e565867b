package pbs

import (
	"math"
	"slices"
)

// Split returns the indexes that are also in other, and those that are not.
func (set IndexSet) Split(other IndexSet) (shared, rest IndexSet) {
	overlay(set, other, func(s Span, mine, theirs bool) {
		switch {
		case mine && theirs:
			shared = shared.grow(s)
		case mine:
			rest = rest.grow(s)
		}
	})
	return shared, rest
}

// Union returns the indexes that are in either set.
func (set IndexSet) Union(other IndexSet) (both IndexSet) {
	overlay(set, other, func(s Span, _, _ bool) { both = both.grow(s) })
	return both
}

// unite returns the set of the indexes of spans that may overlap and come in any order.
func unite(spans []Span) IndexSet {
	if len(spans) == 1 {
		return slices.Clone(spans)
	}
	half := len(spans) / 2
	return unite(spans[:half]).Union(unite(spans[half:]))
}

// overlay passes on the indexes of two sets in rising order, in stretches that are in one of them or in both. It goes
// index by index only where spans of unlike steps interleave.
func overlay(first, second IndexSet, take func(s Span, inFirst, inSecond bool)) {
	a, b := newSpanReader(first), newSpanReader(second)
	for a.head != noSpan || b.head != noSpan {
		switch {
		case a.head.First < b.head.First:
			take(a.upTo(b.head.First-1), true, false)
		case b.head.First < a.head.First:
			take(b.upTo(a.head.First-1), false, true)
		default:
			last := a.head.First
			if a.head.Step == b.head.Step {
				last = min(a.head.Last, b.head.Last)
			}
			b.upTo(last)
			take(a.upTo(last), true, true)
		}
	}
}

// noSpan lies behind every index.
var noSpan = Span{math.MaxInt64, math.MaxInt64, 1}

// spanReader hands out a set from its low end.
type spanReader struct {
	head Span
	rest IndexSet
}

func newSpanReader(set IndexSet) spanReader {
	if len(set) == 0 {
		return spanReader{head: noSpan}
	}
	return spanReader{set[0], set[1:]}
}

// upTo takes from the head the indexes that are not above last.
func (r *spanReader) upTo(last int64) Span {
	taken := r.head
	if last >= taken.Last {
		*r = newSpanReader(r.rest)
		return taken
	}
	taken.Last = last - (last-taken.First)%taken.Step
	r.head.First = taken.Last + taken.Step
	return taken
}

// grow adds a span that lies behind all of a set that is being built, and writes to that set.
func (set IndexSet) grow(s Span) IndexSet {
	// After three indexes, the set's last span has the step of this one.
	last := min(s.Last, s.First+2*s.Step)
	for index := s.First; index <= last; index += s.Step {
		set = set.growBy(index)
	}
	set[len(set)-1].Last = s.Last
	return set
}

func (set IndexSet) growBy(index int64) IndexSet {
	if len(set) > 0 {
		open := &set[len(set)-1]
		if open.First == open.Last {
			open.Step = index - open.First
		}
		if open.Last+open.Step == index {
			open.Last = index
			return set
		}
	}
	return append(set, Span{index, index, 1})
}
