package slurm

import (
	"context"
	"time"
)

// bell tells one goroutine that it has work. Rings that it has not heard yet count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// sleep reports whether ctx is still going after the time has passed or the bell has rung.
func sleep(ctx context.Context, d time.Duration, early bell) bool {
	await(ctx, time.After(d), early)
	return ctx.Err() == nil
}

// await reports whether the time came before the bell rang or ctx ended.
func await(ctx context.Context, due <-chan time.Time, early bell) bool {
	select {
	case <-due:
		return true
	case <-early:
	case <-ctx.Done():
	}
	return false
}

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 15 * time.Second
)

// backoff is the pause after so many failures in a row.
func backoff(failures int) time.Duration {
	const enough = 10
	return min(firstBackoff<<min(max(failures-1, 0), enough), longestBackoff)
}

// pacers bound how often Slurm is asked about single jobs without a cause, however many there are. Each tick lets the
// goroutine that has waited longest ask.
type pacers struct {
	// stirred is for the jobs to which something has just happened, so that they do not queue behind the others.
	stirred, running, pending *time.Ticker
}

func newPacers() pacers {
	perSecond := func(n time.Duration) *time.Ticker { return time.NewTicker(time.Second / n) }
	return pacers{stirred: perSecond(50), running: perSecond(30), pending: perSecond(10)}
}
