package rest

import (
	"context"
	"sync"
)

// These bound the requests in flight, and leave most of slurmrestd's connections to others. Under Slurm's rate limit,
// slurmrestd keeps a user's requests waiting, so no user may have many.
const (
	ownTurns      = 6
	usersTurns    = 12
	eachUserTurns = 2
)

// gate is a semaphore whose wait ends with a context.
type gate chan struct{}

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return errorf(ErrUnavailable, "%w", ctx.Err())
	}
}

func (g gate) leave() { <-g }

// turns shares out the connections. The client's own user has some that no other can take.
type turns struct {
	self       string
	own, users gate
	// byUser holds a gate for each name.
	byUser sync.Map
}

func (t *turns) take(ctx context.Context, user string) (leave func(), err error) {
	if user == t.self {
		return t.own.leave, t.own.enter(ctx)
	}
	stored, _ := t.byUser.LoadOrStore(user, make(gate, eachUserTurns))
	theirs := stored.(gate)
	if err := theirs.enter(ctx); err != nil {
		return nil, err
	}
	if err := t.users.enter(ctx); err != nil {
		theirs.leave()
		return nil, err
	}
	return func() {
		t.users.leave()
		theirs.leave()
	}, nil
}
