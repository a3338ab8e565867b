// Package startup prepares the process for the work of package initialisation. It imports nothing, so it runs before
// almost all of that.
package startup

// stackBytes is about what the deepest initialisers and qsub need.
const stackBytes = 20 << 10

// The main goroutine's stack would otherwise double several times, deep in calls. Each time the runtime looks up every
// frame in tables that it must first page in, which comes to a twelfth of what qsub costs.
func init() { growStack(0) }

//go:noinline
func growStack(i int) byte {
	var frame [stackBytes]byte
	return frame[i]
}
