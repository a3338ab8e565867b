package frame

import (
	"io"
	"os"
	"time"
)

// idleAfterExit is how long a pipe may stay silent after its process has ended before it counts as drained.
// A child in the background may hold it open for good.
const idleAfterExit = 100 * time.Millisecond

// Drain copies a process's output until it ends, or falls silent after exited is closed. Once a write has failed
// it drops the rest, so that the process does not block on a full pipe.
func Drain(to io.Writer, from *os.File, exited <-chan struct{}) {
	done := make(chan struct{})
	defer close(done)
	extend := func() { _ = from.SetReadDeadline(time.Now().Add(idleAfterExit)) }
	go func() {
		select {
		case <-exited:
			extend()
		case <-done:
		}
	}()
	buffer := make([]byte, 32<<10)
	for {
		select {
		case <-exited:
			extend()
		default:
		}
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				to = io.Discard
			}
		}
		if err != nil {
			return
		}
	}
}
