package bench

import (
	"flag"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

var (
	otherJobs = flag.Int("other-jobs", 20_000, "the jobs from sbatch among which GatewayBusy works")
	rounds    = flag.Int("rounds", 13, "the jobs whose start, end and qdel GatewayBusy times")
	ownJobs   = flag.Int("own-jobs", 248, "the waiting jobs of the gateway's while GatewayBusy measures the controller")
)

// delays are means, in milliseconds.
type delays struct{ start, end, qdel float64 }

// timeJobs measures until qstat shows each change. Its pauses spread the starts over Slurm's second.
func (s *site) timeJobs() (mean delays) {
	s.Write("gated.sh", "#!/bin/bash\ncd "+shellword.Join(s.User.Work)+"; read <gate\n")
	const measure = `await() { until qstat $id | grep -q " $1 "; do sleep 0.02; done; echo $((%[1]s - t)); }
		rm -f gate; mkfifo gate
		sleep %[2]f; t=%[1]s; id=$(qsub -j oe -o /dev/null gated.sh); await R
		sleep 3; t=%[1]s; echo >gate; await C
		id=$(qsub -j oe -o /dev/null gated.sh); await R >/dev/null
		sleep 1; t=%[1]s; qdel $id; await C`
	for round := range *rounds {
		_, pause := math.Modf(float64(round) * math.Phi)
		took := s.numbers(s.sh(measure, microseconds, pause))
		share := 1000 * float64(*rounds)
		mean = delays{mean.start + took[0]/share, mean.end + took[1]/share, mean.qdel + took[2]/share}
	}
	return mean
}

func BenchmarkGatewayBusy(b *testing.B) {
	const window = 20 * time.Second
	s := newGateway(b)
	empty := s.timeJobs()
	for left := *otherJobs; left > 0; left -= 2000 {
		const submit = "seq %d | xargs -P 4 -I{} sbatch -Q -H -o /dev/null --wrap true"
		s.Slurm.MustAs(s.Other, fmt.Sprintf(submit, min(left, 2000)))
	}
	// Somebody keeps asking for the other jobs, which is the most that the list can cost.
	asking := s.Command(b.Context(), s.User, "until [ -e stop ]; do timeout 5 pbsnodes >/dev/null 2>&1; sleep 1; done")
	s.Check(asking.Start())
	busy := s.timeJobs()
	s.sh("qsub -t 1-%d -j oe -o /dev/null gated.sh", *ownJobs+8)
	s.Until(s.prelude + fmt.Sprint("test $(squeue -h --me | wc -l) = ", *ownJobs+8))
	followed := s.coresUsed(s.controllerPIDFile(), window)
	s.Manage("pbsgate down --keep-jobs")
	alone := s.coresUsed(s.controllerPIDFile(), window)
	s.sh(": >stop")
	s.Check(asking.Wait())

	heading("A job among %d others in Slurm %s, and on an empty one: the means of %d", *otherJobs, s.Slurm.Version,
		*rounds)
	for _, figure := range []struct {
		name        string
		empty, busy float64
	}{{"start_ms", empty.start, busy.start}, {"end_ms", empty.end, busy.end}, {"qdel_ms", empty.qdel, busy.qdel}} {
		show(figure.name+" when empty", figure.empty)
		show(figure.name+" when busy", figure.busy, atMost(figure.empty+1000, "a second more"))
	}
	show("slurmctld's cores by itself", alone)
	show("with the gateway", followed)
	show("cores that the gateway adds", followed-alone, atMost(0.1, ""))
}
