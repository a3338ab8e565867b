package quota

import (
	"cmp"

	"github.com/pbsgate/pbsgate/backends"
)

// Ahead reports whether a has its turn before b. Of two different attempts, one always has.
func Ahead(a, b *backends.Attempt) bool {
	x, y := a.Spec, b.Spec
	if x.Now != y.Now {
		return x.Now
	}
	return cmp.Or(y.Precedence-x.Precedence, y.Boost-x.Boost, y.QueuePriority-x.QueuePriority, y.Priority-x.Priority,
		cmp.Compare(x.Order, y.Order), cmp.Compare(a.Key.Job, b.Key.Job),
		cmp.Compare(a.Key.Index, b.Key.Index), cmp.Compare(a.Key.Try, b.Key.Try)) < 0
}
