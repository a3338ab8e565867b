package backends

import "time"

// Waiter is an attempt in brief: no more than it takes to keep its place in a line.
type Waiter struct {
	Key Key
	// Since and Order stand for those of a [Spec].
	Since time.Time
	Order int64
	// Needs is shared by all attempts that ask for the same. It has only what bears on when and where they may run: the
	// credentials, the request, the priorities, Rerunnable, WaitsForNodes, KillDelay, and whether Direct is set.
	Needs *Spec
}

// Waiter returns the attempt in brief, except that it shares nothing.
func (a *Attempt) Waiter() Waiter { return Waiter{a.Key, a.Spec.Since, a.Spec.Order, a.Spec} }

// Describer returns the whole of a waiter. It does no I/O and takes no lock of a backend's. It fails if the attempt is
// no longer wanted.
type Describer func(Key) (Attempt, error)

// Queuer is a backend that keeps a line of its own, which may be millions long.
type Queuer interface {
	// Enqueue is [Backend.Add] for attempts that have yet to be placed. Each is described when its turn comes.
	Enqueue(Describer, ...Waiter)
}
