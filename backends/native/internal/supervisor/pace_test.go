package supervisor

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestUsageIsReportedEarlyAndThenSeldom(t *testing.T) {
	pace, reported := reportPace{due: firstReportPause}, map[int]int64{}
	for second := 1; second <= 100; second++ {
		// Memory falls, so the most of each pause is its first sample.
		if most, due := pace.note(int64(1000 - second)); due {
			reported[second] = most
		}
	}
	want := map[int]int64{2: 999, 4: 997, 8: 995, 16: 991, 32: 983, 62: 967, 92: 937}
	if diff := cmp.Diff(want, reported); diff != "" {
		t.Errorf("memory by the second of its report (-want +got):\n%s", diff)
	}
}
