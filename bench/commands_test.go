package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

var (
	submits   = flag.Int("submits", 10_000, "the jobs that Commands submits and lists")
	arraySize = flag.Int("array", 1000, "the elements of the array in Commands")
	arrayTime = flag.Duration("array-time", 10*time.Second,
		"how long Commands waits for the array before it takes the rate so far")
)

// dialect is how to say the same things to one batch system.
type dialect struct {
	submit, hold, array, list, show string
	// deleteAll removes the user's unfinished jobs, and unfinished prints something while any is left.
	deleteAll, unfinished string
}

var (
	pbsCommands = dialect{
		submit: "qsub -j oe -o /dev/null", hold: "-h", array: "-t", list: "qstat", show: "qstat -f",
		deleteAll: "qdel all", unfinished: "qselect -s QRE",
	}
	slurmCommands = dialect{
		submit: "sbatch --parsable -o /dev/null", hold: "-H", array: "--array", list: "squeue", show: "scontrol show job",
		deleteAll: "scancel --me", unfinished: "squeue -h",
	}
)

// figures are in milliseconds, jobs a second and megabytes.
type figures struct {
	start, floor, array, submit, submits, list, show, memory, ownMemory float64
}

// writeCounter makes count.sh, which adds a byte to the file "ran".
func (s *site) writeCounter() {
	s.Write("count.sh", "#!/bin/bash\necho >>"+shellword.Join(s.Path("ran"))+"\n")
}

// jobsPerSecond runs a snippet that has count.sh run that many times. It waits for them no longer than the limit.
func (s *site) jobsPerSecond(jobs int, limit time.Duration, snippet string) float64 {
	s.sh(": >ran")
	began := time.Now()
	s.sh("%s", snippet)
	for {
		ran, err := os.Stat(s.Path("ran"))
		s.Check(err)
		if took := time.Since(began); ran.Size() >= int64(jobs) || took > limit {
			return float64(ran.Size()) / took.Seconds()
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *site) awaitIdle(d dialect) {
	testbed.Eventually(s.T, "the last job's end", func() bool { return s.sh("%s", d.unfinished) == "" })
}

func (s *site) figures(d dialect, pidFile string) (f figures) {
	s.Write("ping.sh", "#!/bin/bash\necho >"+shellword.Join(s.Path("pipe"))+"\n")
	s.sh("mkfifo pipe")
	f.start = s.medianMillis(11, d.submit+" ping.sh; read -r <pipe")

	s.writeCounter()
	f.floor = s.jobsPerSecond(*arraySize, *arrayTime, fmt.Sprintf("seq %d | xargs -P 8 -n 1 bash -l count.sh", *arraySize))
	f.array = s.jobsPerSecond(*arraySize, *arrayTime, fmt.Sprintf("%s %s 1-%d count.sh", d.submit, d.array, *arraySize))
	s.sh("%s", d.deleteAll)
	s.awaitIdle(d)

	hold := d.submit + " " + d.hold
	f.submit = s.medianMillis(101, hold+" true.sh")
	var ids []string
	took := seconds(func() { ids = strings.Fields(s.sh("yes true.sh | head -%d | xargs -P 8 -n 1 %s", *submits, hold)) })
	s.Equal("the jobs submitted", *submits, len(ids))
	f.submits = float64(len(ids)) / took
	f.list = s.medianMillis(5, d.list)
	f.show = s.medianMillis(51, d.show+" "+ids[len(ids)-1])
	f.memory, f.ownMemory = s.residentMB(pidFile), s.statusMB(pidFile, "RssAnon")
	return f
}

func BenchmarkCommands(b *testing.B) {
	s := newSite(b, testbed.Options{})
	ours := s.figures(pbsCommands, s.State.PIDFile())
	s.Manage("pbsgate down")

	// Without a peer, its figures are zero, and give no target.
	var slurm figures
	if why := slurmObstacle(); why != "" {
		heading("Slurm is not measured, and the targets that depend on it are left out: %s", why)
	} else {
		peer := newSlurmSite(b)
		peer.Manage("pbsgate down")
		slurm = peer.figures(slurmCommands, peer.controllerPIDFile())
		heading("Slurm %s, with %d jobs", peer.Slurm.Version, *submits)
		slurm.print(figures{})
	}
	heading("pbsgate, with %d jobs", *submits)
	ours.print(figures{
		start: 2.5 * slurm.submit, array: 0.45 * ours.floor, submit: slurm.submit, submits: 1.15 * slurm.submits,
		list: slurm.list / 4, show: slurm.show, memory: 0.6 * slurm.memory,
	})
}

// print shows the figures, each beside its limit unless that is zero.
func (f figures) print(limits figures) {
	show("start_ms", f.start, atMost(limits.start, "2.5 x Slurm's submit_ms"))
	show("floor_jobs_per_s", f.floor)
	show("array_jobs_per_s", f.array, atLeast(limits.array, "45% of the floor"))
	show("submit_ms", f.submit, atMost(limits.submit, "Slurm's"))
	show("submits_per_s", f.submits, atLeast(limits.submits, "1.15 x Slurm's"))
	show(fmt.Sprintf("list_%gk_ms", float64(*submits)/1000), f.list, atMost(limits.list, "a quarter of Slurm's"))
	show("show_one_ms", f.show, atMost(limits.show, "Slurm's"))
	show("server_rss_mb", f.memory, atMost(limits.memory, "60% of Slurm's"))
	show("server_own_mb", f.ownMemory)
}
