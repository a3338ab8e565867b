package snapshot

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/pbsgate/pbsgate/backends"
)

// ErrStopping answers requests that come after the gateway has stopped.
var ErrStopping = errors.New("the server is stopping")

// Latest is where the gateway publishes. It is safe for concurrent use.
type Latest struct {
	state    atomic.Pointer[State]
	backends atomic.Pointer[backends.Set]
	// Stopped is closed when no more states will follow.
	Stopped chan struct{}
}

// NewLatest publishes a first state, with no backends.
func NewLatest(first *State) *Latest {
	l := &Latest{Stopped: make(chan struct{})}
	l.state.Store(first)
	l.SetBackends(nil)
	return l
}

// State returns the last state that was published.
func (l *Latest) State() *State { return l.state.Load() }

// Publish replaces the state, and wakes those who await one.
func (l *Latest) Publish(next *State) { close(l.state.Swap(next).replaced) }

// Backends returns those that are at work.
func (l *Latest) Backends() backends.Set { return *l.backends.Load() }

// SetBackends replaces the set, which must not change afterwards.
func (l *Latest) SetBackends(set backends.Set) { l.backends.Store(&set) }

// Await reports whether the published state came to meet the condition before ctx ended.
func (l *Latest) Await(ctx context.Context, met func(*State) bool) bool {
	for {
		s := l.State()
		if met(s) {
			return true
		}
		select {
		case <-s.replaced:
		case <-ctx.Done():
			return false
		case <-l.Stopped:
			return false
		}
	}
}
