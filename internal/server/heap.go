package server

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// roomyHeap is the GOGC for a small heap, and for loading, when most of what is allocated stays.
const roomyHeap = 400

// gcPercentFor spares a small heap constant collection, and keeps a large one from doubling.
func gcPercentFor(liveBytes uint64) int {
	switch megabytes := liveBytes >> 20; {
	case megabytes < 5:
		return roomyHeap
	case megabytes < 10:
		return 200
	case megabytes < 256:
		return 100
	}
	return 50
}

// tuneCollector keeps GOGC in step with the heap from when loaded is called until ctx ends, unless the site has set it.
func tuneCollector(ctx context.Context) (loaded func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	percent := roomyHeap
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
	return func() { adjust(struct{}{}) }
}
