package e2e

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// tryOut runs pbsgate run with its temporary folder in sight.
const tryOut = "TMPDIR=$PWD/tmp exec pbsgate run "

func newLaptop(t *testing.T) *testbed.Cluster {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Must("mkdir tmp")
	return c
}

func TestRunGivesTheJobsStreamsAndStatus(t *testing.T) {
	c := newLaptop(t)
	c.Write("job", "#PBS -l nodes=2:ppn=2\necho $(cat $PBS_NODEFILE); echo wrong >&2; exit 3\n")
	want := testbed.Result{Stdout: "n1 n1 n2 n2\n", Stderr: "wrong\n", Status: 3}
	for who, run := range map[string]func(string) testbed.Result{"the user": c.Run, "the manager": c.RunManager} {
		c.Equal("as "+who, want, run(tryOut+"job"))
	}
	c.Equal("what is left", "job\ntmp", c.Must("ls; ls -A tmp"))
}

func TestRunFitsOddShapes(t *testing.T) {
	c := newLaptop(t)
	c.Write("job", `echo $PBS_QUEUE $(uniq -c "$PBS_NODEFILE" | awk '{print $1}') $(wc -l <"$PBS_GPUFILE")`)
	for options, want := range map[string]string{
		"-l nodes=big:ppn=3+2:ppn=2:fast -q long":                 "long 3 2 2 0",
		"-l nodes=1:ppn=200:gpus=2,mem=2tb":                       "batch 200 2",
		"-l procs=6 -h -W depend=afterok:9":                       "batch 6 0",
		"-l select=2:ncpus=2:mpiprocs=2:mem=1gb -l place=scatter": "batch 2 2 0",
	} {
		c.Equal(options, want, c.Must(tryOut+options+" job"))
	}
	c.Expect(c.Run(tryOut+"-l nodes=1000 job"), 1, "smaller -l")
	c.Expect(c.Run(tryOut+"missing"), 1, "missing")
}

func TestRunWaitsForEveryElement(t *testing.T) {
	c := newLaptop(t)
	c.Write("job", `echo $PBS_ARRAYID; [ $PBS_ARRAYID != 5 ]`)
	c.Equal("the output", "1\n2\n3", c.Must("set -o pipefail; ("+tryOut+"-t 1-3 job) | sort"))
	c.Expect(c.Run(tryOut+"-t 4-5 job"), 1, "4\n", "5\n")
}

func TestRunSaysWhyAJobWasKilled(t *testing.T) {
	c := newLaptop(t)
	c.Write("job", "sleep 600")
	c.Expect(c.Run(tryOut+"-l walltime=1 job"), 245, "walltime")
}

func TestRunShowsOutputLiveAndStopsCleanly(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{
		"Ctrl-C": syscall.SIGINT, "SIGTERM": syscall.SIGTERM, "a closed pipe": 0,
	} {
		t.Run(name, func(t *testing.T) {
			c := newLaptop(t)
			c.Write("job", `cd "$PBS_O_WORKDIR"; setsid sleep 600 & echo $! >child.pid; echo $$ >script.pid
cp "$PBSGATE_HOME/server.pid" "$PBSGATE_HOME"/nodes/*/node.pid .
while echo alive; do sleep 0.05; done`)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := c.Command(ctx, c.User, tryOut+"job")
			stdout, err := cmd.StdoutPipe()
			c.Check(err)
			c.Check(cmd.Start())
			line, err := bufio.NewReader(stdout).ReadString('\n')
			c.Check(err)
			c.Equal("the first line", "alive\n", line)
			if signal == 0 {
				c.Check(stdout.Close())
			} else {
				c.Check(cmd.Process.Signal(signal))
			}
			c.Equal("its end", "exit status 130", fmt.Sprint(cmd.Wait()))
			for _, name := range strings.Fields("child script server node") {
				c.AwaitGone(c.PID(c.Path(name + ".pid")))
			}
			c.Equal("what is left", "", c.Must("ls -A tmp"))
		})
	}
}
