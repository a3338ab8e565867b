package native

import "time"

const (
	// gathering is how long the nodes' reports collect when they come thick and fast, so that one commit stores many.
	gathering = 20 * time.Millisecond
	// unpacedRounds may follow each other without a pause.
	unpacedRounds = 16
)

// pace spaces out the rounds in which starts and ends are stored while jobs wait. The backend's lock guards it.
type pace struct {
	// paidUntil is when the rounds so far would have ended, had each taken the time of gathering.
	paidUntil time.Time
	// ranLow tells when the number of placed attempts has come down to low.
	low    int
	ranLow chan struct{}
}

func (p *pace) noteEnd(stillPlaced int) {
	if stillPlaced <= p.low && len(p.ranLow) == 0 {
		p.ranLow <- struct{}{}
	}
}

// gather notes a round and waits for the time of the next. It waits only until a third of the jobs have ended.
func (b *Backend) gather() {
	b.mu.Lock()
	p, now := &b.pace, time.Now()
	debt := min(max(p.paidUntil.Sub(now), 0), unpacedRounds*gathering) + gathering
	p.paidUntil, p.low = now.Add(debt), len(b.attempts)*2/3
	if len(p.ranLow) > 0 {
		<-p.ranLow
	}
	pause := debt - unpacedRounds*gathering
	if len(b.attempts) == 0 {
		pause = 0
	}
	b.mu.Unlock()
	if pause > 0 {
		select {
		case <-time.After(pause):
		case <-p.ranLow:
		}
	}
}
