package server

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestCollectorFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	tuneCollector(t.Context())()
	for _, size := range []int{300 << 20, 50 << 20} {
		held, want := make([]byte, size), uint64(gcPercentFor(uint64(size)))
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		deadline := time.Now().Add(time.Minute)
		metrics.Read(percent)
		for percent[0].Value.Uint64() != want {
			runtime.GC()
			if time.Now().After(deadline) {
				t.Fatalf("with %d bytes live, GOGC is %d, want %d", size, percent[0].Value.Uint64(), want)
			}
			metrics.Read(percent)
		}
		runtime.KeepAlive(held)
	}
}
