package sched

import (
	"math/bits"

	"github.com/pbsgate/pbsgate/backends"
)

// nodeSet has a bit for each node.
type nodeSet []uint64

func newNodeSet(nodes int) nodeSet { return make(nodeSet, (nodes+63)/64) }

func (s nodeSet) add(i int)    { s[i/64] |= 1 << (i % 64) }
func (s nodeSet) remove(i int) { s[i/64] &^= 1 << (i % 64) }

func (s nodeSet) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

// visit calls yield for the members that none of the others has, until it returns false. The others may be nil.
func (s nodeSet) visit(yield func(int) bool, others ...nodeSet) bool {
	for at, word := range s {
		if word == 0 {
			continue
		}
		for _, other := range others {
			if other != nil {
				word &^= other[at]
			}
		}
		for ; word != 0; word &= word - 1 {
			if !yield(at*64 + bits.TrailingZeros64(word)) {
				return false
			}
		}
	}
	return true
}

// maxLevel bounds the index. Packing and spreading see no difference between nodes with more free cores than this.
const maxLevel = 512

// vacancies finds the nodes in service by their free cores, so that full nodes cost a pass nothing.
type vacancies struct {
	// atLeast[k] has the nodes with k or more, and count[k] is their number. The last of each stays empty.
	atLeast []nodeSet
	count   []int
	cores   int
}

func newVacancies(nodes, widest int) vacancies {
	v := vacancies{count: make([]int, min(widest, maxLevel)+2)}
	for range v.count {
		v.atLeast = append(v.atLeast, newNodeSet(nodes))
	}
	return v
}

func (v *vacancies) level(cores int) int { return min(cores, len(v.count)-2) }

// move notes a change to a node's free cores, which are -1 while it is out of service.
func (v *vacancies) move(node, before, after int) {
	v.cores += max(after, 0) - max(before, 0)
	before, after = v.level(before), v.level(after)
	for k := before + 1; k <= after; k++ {
		v.atLeast[k].add(node)
		v.count[k]++
	}
	for k := after + 1; k <= before; k++ {
		v.atLeast[k].remove(node)
		v.count[k]--
	}
}

// visit calls yield for the nodes with enough free cores that neither set has, best first, until it returns false.
func (v *vacancies) visit(cores int, order backends.Allocation, skip, skipToo nodeSet, yield func(int) bool) {
	if len(v.count) == 0 {
		return
	}
	lowest, highest := v.level(cores), v.level(maxLevel)
	if order != backends.Pack && order != backends.Spread {
		v.atLeast[lowest].visit(yield, skip, skipToo)
		return
	}
	for step := range highest - lowest + 1 {
		k := lowest + step
		if order == backends.Spread {
			k = highest - step
		}
		if v.count[k] > v.count[k+1] && !v.atLeast[k].visit(yield, v.atLeast[k+1], skip, skipToo) {
			return
		}
	}
}
