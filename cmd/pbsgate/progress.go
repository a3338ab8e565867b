package main

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const progressInterval = 500 * time.Millisecond

// showProgress keeps one line of the terminal up to date until stop clears it. Without a terminal it does nothing.
func showProgress(progress fmt.Stringer) (stop func()) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	const clearLine = "\r\x1b[K"
	done := make(chan struct{})
	var shower sync.WaitGroup
	shower.Go(func() {
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-ticks:
				fmt.Fprint(os.Stderr, clearLine, progress)
			case <-done:
				fmt.Fprint(os.Stderr, clearLine)
				return
			}
		}
	})
	return func() { close(done); shower.Wait() }
}
