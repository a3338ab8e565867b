package sched

import (
	"cmp"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
)

// register finds jobs by their keys. As a tree of pointers it takes a quarter of a map's memory.
type register struct {
	tree *btree.BTreeG[*job]
	// sought carries the key of a search.
	sought *job
}

func newRegister() register {
	return register{btree.NewG(treeDegree, func(a, b *job) bool { return inKeyOrder(&a.key, &b.key) < 0 }), &job{}}
}

func inKeyOrder(a, b *backends.Key) int {
	if a.Job != b.Job {
		return cmp.Compare(a.Job, b.Job)
	}
	return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Try, b.Try))
}

func (r *register) add(j *job)    { r.tree.ReplaceOrInsert(j) }
func (r *register) remove(j *job) { r.tree.Delete(j) }

// find returns nil for an unknown key.
func (r *register) find(key backends.Key) *job {
	// A new job's key is mostly above all others.
	if last, _ := r.tree.Max(); last == nil || last.key.Job < key.Job {
		return nil
	}
	r.sought.key = key
	j, _ := r.tree.Get(r.sought)
	return j
}

func (r *register) all(yield func(*job) bool) { r.tree.Ascend(yield) }
