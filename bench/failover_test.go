package bench

import (
	"flag"
	"slices"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

var lossCount = flag.Int("losses", 10, "how often Failover loses the leader in each way")

// BenchmarkFailover times a qsub that begins as the leader is lost, and the start of its job on a node.
func BenchmarkFailover(b *testing.B) {
	s := newSite(b, testbed.Options{Servers: 3})
	s.Write("stamp.sh", "#!/bin/bash\necho "+microseconds+" >\"$PBS_O_WORKDIR/pipe\"\n")
	s.sh("mkfifo pipe")
	heading("From the loss of the leader of three servers, %d times in each way", *lossCount)
	for _, loss := range []struct {
		name            string
		lose, bringBack func(*testbed.Server)
	}{
		{"kill", (*testbed.Server).Kill, (*testbed.Server).Start},
		{"freeze", (*testbed.Server).Freeze, (*testbed.Server).Thaw},
		{"stop", (*testbed.Server).Stop, (*testbed.Server).Start},
	} {
		var answered, started []float64
		for range *lossCount {
			s.AwaitServers()
			leader, began := s.Leader(), s.numbers(s.sh("echo %s", microseconds))[0]
			loss.lose(leader)
			times := s.numbers(s.sh("qsub -j oe -o /dev/null stamp.sh >/dev/null; echo %s; timeout 60 cat pipe", microseconds))
			answered, started = append(answered, (times[0]-began)/1e6), append(started, (times[1]-began)/1e6)
			loss.bringBack(leader)
		}
		slices.Sort(answered)
		slices.Sort(started)
		show(loss.name+", qsub_s, median", answered[len(answered)/2])
		show(loss.name+", job_starts_s, median", started[len(started)/2])
		show(loss.name+", job_starts_s, worst", slices.Max(started), atMost(10, ""))
	}
}
