package backends

import "context"

// Lead is a server's right to act for its cluster. A backend confirms it before it changes anything outside the
// server, so one that has been cut off or frozen does no harm.
type Lead interface {
	// Term rises with each change of leader. It is zero for a single server, which needs no confirming.
	Term() uint64
	// Confirm returns nil only if a majority of the servers has taken this one for its leader since the call began.
	Confirm(context.Context) error
}

// Sole is the [Lead] of a single server.
type Sole struct{}

// Term implements [Lead].
func (Sole) Term() uint64 { return 0 }

// Confirm implements [Lead].
func (Sole) Confirm(context.Context) error { return nil }
