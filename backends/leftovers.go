package backends

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// LeftoverGrace is how long any process may outlive the job's script.
	LeftoverGrace = 300 * time.Millisecond
	// FilterWait is how long a process that reads a pipe may, such as the gzip of "tee >(gzip >log.gz)". The shell does
	// not wait for it, and it has yet to write its last block.
	FilterWait = time.Minute

	maxLeftoverNames = 8
)

// LeftoversReason tells a job which programs were killed after its script had ended. It is empty if none were.
func LeftoversReason(programs []string) string {
	names := slices.Compact(slices.Sorted(slices.Values(programs)))
	if len(names) == 0 {
		return ""
	}
	if more := len(names) - maxLeftoverNames; more > 0 {
		names = append(names[:maxLeftoverNames], fmt.Sprintf("and %d more", more))
	}
	return "Killed what the script left running: " + strings.Join(names, ", ")
}
