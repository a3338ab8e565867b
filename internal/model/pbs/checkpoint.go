package pbs

import (
	"math"
	"strconv"
	"strings"
)

// CheckpointRank orders the values of Checkpoint as POSIX does: u, c, c=MINUTES, s, n.
func CheckpointRank(text string) (int64, bool) {
	if minutes, found := strings.CutPrefix(text, "c="); found {
		n, err := strconv.ParseInt(minutes, 10, 64)
		return n, err == nil
	}
	rank, known := map[string]int64{"u": -2, "c": -1, "s": math.MaxInt64 - 1, "n": math.MaxInt64}[text]
	return rank, known
}
