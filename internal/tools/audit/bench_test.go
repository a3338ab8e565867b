package audit

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// madeUpScript has about eight directives and forty other lines. No two are alike, and about one in ten is refused.
func madeUpScript(random *rand.Rand, number int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var s strings.Builder
	line := func(oneIn int, format string, args ...any) {
		if random.IntN(oneIn) == 0 {
			fmt.Fprintf(&s, format+"\n", args...)
		}
	}
	line(1, "#!/bin/%s\n# Run %d of the parameter study\n#PBS -N study_%d", pick("bash", "bash -l", "sh", "csh"), number,
		number)
	if nodes, cores := 1+random.IntN(1<<random.IntN(7)), 1+random.IntN(32); random.IntN(5) == 0 {
		line(1, "#PBS -l select=%d:ncpus=%d:mpiprocs=%[2]d:mem=%dgb", nodes, cores, 4<<random.IntN(5))
	} else {
		line(1, "#PBS -l nodes=%d:ppn=%d%s", nodes, cores, pick(append(make([]string, 40), ":fast", ":gpus=1", ":ib")...))
		line(2, "#PBS -l %s=%dmb", pick("mem", "pmem", "vmem"), 100+random.IntN(8000))
	}
	line(1, "#PBS -l walltime=%d:%02d:00", random.IntN(25), 1+random.IntN(59))
	line(2, "#PBS -q %s", pick(append(strings.Fields(strings.Repeat("batch route ", 15)), "old", "debug")...))
	line(2, "#PBS -j oe\n#PBS -o out/study_%d.log", number)
	line(3, "#PBS -m abe\n#PBS -M user%d@example.org", random.IntN(300))
	line(2, "#PBS -A project%d", random.IntN(50))
	line(5, "#PBS %s", pick("-V", "-r n", "-t 1-50", "-S /bin/bash", "-l qos=high", "-c enabled", "-W x=GRES:matlab"))
	line(1, "\nmodule load gcc/%d openmpi\ncd $PBS_O_WORKDIR\nNP=$(wc -l < $PBS_NODEFILE)", 7+random.IntN(7))
	for step := range 2 + random.IntN(14) {
		line(1, "# Step %d\nif [ ! -e \"results/${PBS_JOBID%%%%.*}/part%[1]d.h5\" ]; then", step)
		line(1, "  mpirun -np $NP ./solver --seed %d --input data/case%d.in > step.log 2>&1\nfi", random.Int32(), number)
	}
	line(10, "%s",
		pick("aprun -n 64 ./a.out", "for h in $(uniq $PBS_NODEFILE); do ssh $h rm -rf /tmp/s; done", "echo $PBS_MICFILE",
			"printjob 3"))
	line(5, "%s", pick("qstat -f $PBS_JOBID >job.txt", "qsub -W depend=afterok:$PBS_JOBID -N next next.pbs"))
	return s.String()
}

// BenchmarkAudit reads 10,000 scripts from disk, rates them against 500 nodes, and writes the report.
func BenchmarkAudit(b *testing.B) {
	const scripts = 10_000
	random, files := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for i := range scripts {
		files[fmt.Sprintf("user%d/run%d.pbs", i%200, i)] = madeUpScript(random, i)
	}
	dir := write(b, b.TempDir(), files)
	clear(files)
	// About one script in ten is over the default limit.
	limits := []string{"create user DEFAULT limit.cores = 400"}
	for i := range 500 {
		limits = append(limits, fmt.Sprintf("create user u%d limit.cores = %d, limit.jobs = %d", i, 100+i, 600-i))
	}
	for _, tt := range []struct {
		name, backend string
		policy        []string
	}{{"native", "native", nil}, {"slurm", "slurm", nil}, {"limits", "native", limits}} {
		b.Run(tt.name, func(b *testing.B) {
			before := cpuTime(b)
			for b.Loop() {
				r := reportOf(b, siteOf(b, tt.backend, 500, tt.policy...), dir)
				if err := r.WriteText(io.Discard, false); err != nil || len(r.Files) != scripts {
					b.Fatalf("rated %d scripts: %v", len(r.Files), err)
				}
			}
			b.ReportMetric(float64(scripts*b.N)/b.Elapsed().Seconds(), "scripts/s")
			b.ReportMetric(float64(scripts*b.N)/(cpuTime(b)-before).Seconds(), "scripts/cpu-s")
		})
	}
}

// cpuTime depends less than the clock on what else the machine does.
func cpuTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	testbed.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
