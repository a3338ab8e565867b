package output

import (
	"slices"
	"sync"
	"time"
)

const (
	// window is how much of a stream's end is held in memory. It rides out a disk that is full for a moment, mends a
	// file that the job has overwritten, and is what a stream that is cut still ends with.
	window = 4 << 20
	// A job that loses floodBytes within floodTime is taken to be a runaway.
	floodBytes = 256 << 20
	floodTime  = time.Minute
)

// backlog is a stream's latest bytes, and the account of what became of all of them. Its lock is never held while a
// file is written, so the account can be closed when a write hangs.
type backlog struct {
	mu sync.Mutex
	// recent ends at the position total. The bytes from next on have yet to be written.
	recent      []byte
	total, next int64
	// unmarked is the part of lost that the file does not tell of yet.
	lost, unmarked int64
	why            string
	file           File
	closed         bool

	floodBegan time.Time
	flood      int64
}

func (b *backlog) add(chunk []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	if len(b.recent) >= 2*window {
		b.dropAllBut(window)
		b.recent = b.recent[:copy(b.recent, b.recent[len(b.recent)-window:])]
	}
	b.recent = append(b.recent, chunk...)
	b.total += int64(len(chunk))
}

// addLast may be called by two goroutines, and reads under the lock so that no bytes are on their way.
func (b *backlog) addLast(read func() []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	rest := read()
	b.recent = append(b.recent, rest...)
	b.total += int64(len(rest))
}

// dropAllBut gives up the oldest unwritten bytes. It needs the lock.
func (b *backlog) dropAllBut(kept int64) {
	dropped := max(b.total-b.next-kept, 0)
	b.next += dropped
	b.lost += dropped
	b.unmarked += dropped
	if time.Since(b.floodBegan) > floodTime {
		b.floodBegan, b.flood = time.Now(), 0
	}
	b.flood += dropped
}

func (b *backlog) locked(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
}

func (b *backlog) isFlooded() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.flood >= floodBytes
}

// pending returns what is to be written next, and how much has been lost just before it.
func (b *backlog) pending() (bytes []byte, gap int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, 0
	}
	return b.recent[int64(len(b.recent))-(b.total-b.next):], b.unmarked
}

// rewind has the stream written again from a position on, if it is whole and those bytes are still here.
func (b *backlog) rewind(position int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lost > 0 || b.total-position > int64(len(b.recent)) {
		return false
	}
	b.next = position
	return true
}

// close ends the account. It also returns a stream that has lost bytes, if all of it is still here.
func (b *backlog) close(hung bool) (result Result, whole []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.dropAllBut(0)
	if hung {
		b.why = "its folder does not answer"
	}
	if b.lost > 0 && b.total == int64(len(b.recent)) {
		whole = slices.Clone(b.recent)
	}
	return Result{File: b.file, Lost: b.lost, Why: b.why, Hung: hung}, whole
}
