package server

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// gcPercentFor spares a small heap constant collection, and keeps a large one from doubling.
func gcPercentFor(liveBytes uint64) int {
	switch megabytes := liveBytes >> 20; {
	case megabytes < 5:
		return 400
	case megabytes < 10:
		return 200
	case megabytes < 256:
		return 100
	case megabytes < 1024:
		return 50
	}
	return 35
}

// tuneCollector keeps GOGC in step with the heap from when loaded is called until ctx ends, unless the site has set it.
func tuneCollector(ctx context.Context) (loaded func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	// Most of what loading allocates stays, so collecting meanwhile would gain little.
	percent := -1
	debug.SetGCPercent(percent)
	var adjust func(struct{})
	adjust = func(struct{}) {
		if ctx.Err() != nil {
			return
		}
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		if wanted := gcPercentFor(live[0].Value.Uint64()); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		// The next collection frees this object, and so calls again.
		runtime.AddCleanup(new(*byte), adjust, struct{}{})
	}
	return func() {
		// While GOGC is still off, this first collection makes no request help with it.
		go func() {
			runtime.GC()
			adjust(struct{}{})
		}()
	}
}
