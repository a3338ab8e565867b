package limits

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestLargestSlotLimitOutlastsARestartAlsoOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(s *testbed.Cluster) {
		s.Refused(s.Run("echo true | qsub -t 1-2%3000000000"), "from 1 to 2147483647")
		array := s.Submit("true", "-h", "-t", "1-2%2147483647")
		s.Restart()
		s.Must("qrls '" + array + "'")
		s.AwaitExit(strings.Replace(array, "[]", "[2]", 1), "0")
	})
}

func TestHeldElementsShareTheirArgumentsAlsoOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		s := &site{c}
		s.Qmgr("set server scheduling = False")
		before := s.peakMiB()
		array := s.Submit("#!/bin/sh\necho ${#1}", "-t", "1-3000", "-o", "out", "-F", strings.Repeat("x", 60_000))
		s.Must("qhold -t 1-3000 '" + array + "'")
		s.expectGrowth(before, 64)
		s.Restart()
		s.expectGrowth(before, 64)
		s.Qmgr("set server scheduling = True")
		s.Must("qrls -t 7 '" + array + "'")
		s.AwaitExit(strings.Replace(array, "[]", "[7]", 1), "0")
		s.Equal("the length of the argument", "60000\n", s.Read("out-7"))
	})
}
