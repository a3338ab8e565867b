package guard

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Lane is a kind of request. A user's requests in one lane never wait for those in another.
type Lane int

// The lanes.
const (
	// Submitting and Changing wait for the gateway's commit, and Reading computes an answer beside it.
	Submitting Lane = iota
	Changing
	Reading
	// Watching follows the events or a job's output, and costs a little all the time.
	Watching
	// Waiting is idle, or passes bytes on. Only the user's share of connections bounds it.
	Waiting
)

const (
	// maxSubmitting is half of a commit's inputs, so that another user's fit in the same one.
	maxSubmitting = 256
	maxChanging   = 32
	maxReading    = 16
	maxWatching   = 64

	// BodyBudget is the bytes of large bodies that one user's requests may hold together.
	BodyBudget = 40 << 20

	// longestWait is below the time for which a command waits for its answer.
	longestWait = time.Minute
	// longestQueue keeps long computations of several users from holding up the rest, who then work beside them.
	longestQueue = 100 * time.Millisecond
)

var widths = [...]int64{Submitting: maxSubmitting, Changing: maxChanging, Reading: maxReading, Watching: maxWatching}

// Turns makes a user's requests wait for each other, in order of arrival, and not for those of other users.
type Turns struct {
	// cores is shared by those who compute. No user has more than half of it, or of the places in its queue.
	cores        *semaphore.Weighted
	coresPerUser int64

	mu     sync.Mutex
	shares map[uint32]*share
}

type share struct {
	lanes               [Waiting]*semaphore.Weighted
	body, cores, costly *semaphore.Weighted
}

// NewTurns shares out the cores that this process may use.
func NewTurns() *Turns {
	cores := int64(max(runtime.GOMAXPROCS(0), 2))
	return &Turns{cores: semaphore.NewWeighted(cores), coresPerUser: cores / 2, shares: map[uint32]*share{}}
}

func (t *Turns) shareOf(uid uint32) *share {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.shares[uid]
	if s == nil {
		s = &share{
			body:   semaphore.NewWeighted(BodyBudget),
			cores:  semaphore.NewWeighted(t.coresPerUser),
			costly: semaphore.NewWeighted(1),
		}
		for lane, width := range widths {
			s.lanes[lane] = semaphore.NewWeighted(width)
		}
		t.shares[uid] = s
	}
	return s
}

// Turn is what one request holds. It is not for concurrent use.
type Turn struct {
	turns  *Turns
	share  *share
	lane   Lane
	bytes  int64
	costly bool
	// ownCore and sharedCore are held only while the request computes.
	ownCore, sharedCore bool
}

// Take waits for a place in the user's lane. Its error is a [Busy]; without one, call [Turn.End].
func (t *Turns) Take(ctx context.Context, uid uint32, lane Lane) (*Turn, error) {
	turn := &Turn{turns: t, share: t.shareOf(uid), lane: lane}
	switch {
	case lane == Waiting:
	case lane == Watching:
		if !turn.share.lanes[lane].TryAcquire(1) {
			return nil, busyf("a user may follow at most %d event streams and outputs", maxWatching)
		}
	case !acquire(ctx, turn.share.lanes[lane], 1, longestWait):
		return nil, behindOwnRequests()
	}
	if err := turn.Resume(ctx); err != nil {
		turn.End()
		return nil, err
	}
	return turn, nil
}

func behindOwnRequests() error {
	return busyf("this request has waited for a minute behind your other ones; make fewer at a time")
}

// acquire makes a timer only if it must wait.
func acquire(ctx context.Context, s *semaphore.Weighted, n int64, patience time.Duration) bool {
	if s.TryAcquire(n) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.Acquire(ctx, n) == nil
}

// Reserve waits until the user may hold a body of that size. A turn reserves at most once.
func (t *Turn) Reserve(ctx context.Context, bytes int64) error {
	if !acquire(ctx, t.share.body, bytes, longestWait) {
		return behindOwnRequests()
	}
	t.bytes = bytes
	return nil
}

// MarkCostly waits until the user has no other request at work that may keep the gateway for long.
func (t *Turn) MarkCostly(ctx context.Context) error {
	t.costly = acquire(ctx, t.share.costly, 1, longestWait)
	if !t.costly {
		return behindOwnRequests()
	}
	return nil
}

// Pause gives up the request's core before it waits for its client.
func (t *Turn) Pause() {
	if t.sharedCore {
		t.turns.cores.Release(1)
	}
	if t.ownCore {
		t.share.cores.Release(1)
	}
	t.ownCore, t.sharedCore = false, false
}

// Resume follows [Turn.Pause], and waits behind those who have asked for a core since.
func (t *Turn) Resume(ctx context.Context) error {
	if t.lane != Reading {
		return nil
	}
	t.ownCore = acquire(ctx, t.share.cores, 1, longestWait)
	if !t.ownCore {
		return behindOwnRequests()
	}
	t.sharedCore = acquire(ctx, t.turns.cores, 1, longestQueue)
	return nil
}

// End gives back all that the request holds.
func (t *Turn) End() {
	t.Pause()
	if t.costly {
		t.share.costly.Release(1)
	}
	if t.bytes > 0 {
		t.share.body.Release(t.bytes)
	}
	if t.lane != Waiting {
		t.share.lanes[t.lane].Release(1)
	}
}
