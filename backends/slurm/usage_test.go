package slurm

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// The lines in testdata must never be written anew: a job keeps its wrapper across an upgrade. The first is from a
// job's file, and the second from its comment.
func TestStoredUsageIsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/usage1.txt")
	testbed.Check(t, err)
	inFile, inComment, _ := strings.Cut(string(stored), "\n")
	for line, want := range map[string]usage{
		inFile:    {cpuTime: 95 * time.Second, memory: 20 << 20, lastRead: 3, inUse: 10 << 20},
		inComment: {cpuTime: 95 * time.Second, memory: 20 << 20, lastRead: 3},
	} {
		if got := parseUsage(line); got == nil || *got != want {
			t.Errorf("%q is read as %+v, not as %+v", line, got, want)
		}
	}
}
