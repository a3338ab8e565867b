package bench

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

var (
	nodeCount = flag.Int("nodes", 2500, "the simulated nodes of Nodes")
	stay      = flag.Duration("stay", 21*time.Second,
		"how long Nodes watches its nodes; a silent link is dropped within 20s")
)

// simulate returns when that many nodes have joined and connected. They stay until the benchmark ends.
func (s *site) simulate(nodes int) {
	s.Qmgr("set server listen = 127.0.0.1:0")
	cmd := s.Command(s.T.Context(), s.Manager, fmt.Sprintf("exec simnodes -nodes %d -dir keys", nodes))
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	s.Check(err)
	s.Check(cmd.Start())
	s.T.Cleanup(func() { _ = cmd.Wait() })
	if !bufio.NewScanner(stdout).Scan() {
		s.T.Fatal("the simulated nodes could not connect")
	}
}

func BenchmarkNodes(b *testing.B) {
	// The script runs on n1, which is real. It starts once all the others have joined the job.
	s := newSite(b, testbed.Options{Nodes: "n1 np=1\n"})
	s.install("backends/native/internal/simnodes")
	joining := seconds(func() { s.simulate(*nodeCount) })

	busy := s.coresUsed(s.State.PIDFile(), *stay)

	s.Write("wide.sh", "#!/bin/bash\necho \"$PBS_NUM_NODES\" >\"$PBS_O_WORKDIR/pipe\"\n")
	s.sh("mkfifo pipe")
	// A node that joins gets as many cores as its host has.
	submit := fmt.Sprintf("qsub -j oe -o /dev/null -l nodes=n1+%d:ppn=%d wide.sh", *nodeCount, runtime.NumCPU())
	var slowest float64
	for range 3 {
		slowest = max(slowest,
			s.medianMillis(1, fmt.Sprintf(`%s; [ "$(timeout 60 cat pipe)" = %d ] || exit`, submit, *nodeCount+1)))
		testbed.Eventually(b, "the wide job's end", func() bool { return s.sh("qselect -s QRE") == "" })
	}

	heading("%d simulated nodes with two TLS links each, watched for %v", *nodeCount, *stay)
	show("join_all_s", joining)
	show("nodes_up", float64(len(strings.Fields(s.sh("pbsnodes -l free | cut -d ' ' -f 1")))-1),
		atLeast(float64(*nodeCount), ""))
	show("server_rss_mb", s.residentMB(s.State.PIDFile()))
	show("server_idle_cpu_percent", 100*busy)
	show(fmt.Sprintf("start_ms, %d cores, worst of 3", *nodeCount*runtime.NumCPU()+1), slowest, atMost(1000, ""))
}
