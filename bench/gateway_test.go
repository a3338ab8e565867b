package bench

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

var (
	starts    = flag.Int("starts", 34, "the starts that GatewayStart times each way")
	slurmJobs = flag.Int("slurm-jobs", 120, "the jobs that GatewayJobs runs each way; Slurm runs about 8 a second")
)

func newGateway(b *testing.B) *site {
	if why := slurmObstacle(); why != "" {
		heading("%s is left out, for want of a Slurm: %s", b.Name(), why)
		b.SkipNow()
	}
	return newSlurmSite(b)
}

// meanStartMillis submits by the clock. Slurm starts jobs once a second, so a job that is submitted when the last one
// starts always waits for a second, whatever else it waits for. Steps of the golden ratio cover that second evenly.
func (s *site) meanStartMillis(d dialect) float64 {
	s.Write("clock.sh", "#!/bin/bash\necho "+microseconds+" >>"+shellword.Join(s.Path("started"))+"\n")
	s.sh(": >started")
	tick := time.NewTicker(time.Second * time.Duration(math.Round(1e6/math.Phi)) / 1e6)
	defer tick.Stop()
	var submitted []float64
	for range *starts {
		<-tick.C
		submitted = append(submitted, s.numbers(s.sh("echo %s; %s clock.sh >/dev/null", microseconds, d.submit))...)
	}
	s.awaitIdle(d)
	started, total := s.numbers(s.Read("started")), 0.0
	s.Equal("the jobs started", len(submitted), len(started))
	for i := range started {
		total += started[i] - submitted[i]
	}
	return total / float64(*starts) / 1000
}

func BenchmarkGatewayStart(b *testing.B) {
	s := newGateway(b)
	direct, through := s.meanStartMillis(slurmCommands), s.meanStartMillis(pbsCommands)
	heading("The mean of %d starts on Slurm %s", *starts, s.Slurm.Version)
	show("start_ms by sbatch", direct)
	show("start_ms by qsub", through, atMost(1.1*direct, "1.1 x sbatch"))
}

func BenchmarkGatewayJobs(b *testing.B) {
	s := newGateway(b)
	s.writeCounter()
	run := func(d dialect) float64 {
		defer s.awaitIdle(d)
		// Both ways begin at the same point of Slurm's second.
		s.sh("sbatch -Q -o /dev/null --wrap ': >begin'; until [ -e begin ]; do sleep 0.01; done; rm begin")
		submit := fmt.Sprintf("yes count.sh | head -%d | xargs -n 1 %s", *slurmJobs, d.submit)
		return float64(*slurmJobs) / s.jobsPerSecond(*slurmJobs, time.Duration(*slurmJobs)*time.Second, submit)
	}
	direct, through := run(slurmCommands), run(pbsCommands)
	heading("%d jobs through the 8 cores of Slurm %s", *slurmJobs, s.Slurm.Version)
	show("seconds by sbatch", direct)
	show("seconds by qsub", through, atMost(1.1*direct, "1.1 x sbatch"))
}

// installMeter returns what counts the gateway's requests to slurmrestd, in a window that begins at once.
func (s *site) installMeter() (count func(window time.Duration) float64) {
	rest, err := url.Parse(s.Slurm.URL)
	s.Check(err)
	var requests atomic.Int64
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		requests.Add(1)
		r.SetURL(rest)
	}})
	s.T.Cleanup(front.Close)
	s.Qmgr(fmt.Sprintf("set backend hpc url = %q", front.URL))
	return func(window time.Duration) float64 {
		requests.Store(0)
		time.Sleep(window)
		return float64(requests.Load())
	}
}

func BenchmarkGatewayPolling(b *testing.B) {
	// The gateway's own pace has settled 8 s after the last change.
	const pollers, settling, window = 50, 10 * time.Second, 5 * time.Second
	s := newGateway(b)
	running, waiting := s.Submit("sleep 600", "-l", "nodes=2:ppn=4"), s.Submit("true", "-l", "nodes=2:ppn=4")
	s.Await("R", running)
	count := s.installMeter()
	time.Sleep(settling)
	quiet := count(window)

	const routine = 4
	var polls strings.Builder
	const script = `poll() { [ -e stop ] || { qstat "$@" >/dev/null && echo ok || echo failed; }; }
		for _ in {1..%d}; do until [ -e stop ]; do poll; poll -f %s; poll -f %s; done & done; wait`
	polling := s.Command(b.Context(), s.User, fmt.Sprintf(script, pollers, running, waiting))
	polling.Stdout = &polls
	s.Check(polling.Start())
	polled := count(window)
	s.Check(errors.Join(os.WriteFile(s.Path("stop"), nil, 0o644), polling.Wait()))
	s.Equal("the polls that failed", 0, strings.Count(polls.String(), "failed"))

	heading("%d clients polling qstat, and the requests in %v", pollers, window)
	show("qstat runs", float64(strings.Count(polls.String(), "ok")))
	show("requests to Slurm without them", quiet)
	show("requests to Slurm with them", polled, atMost(quiet+routine, "no more, but for the round of checks every 15 s"))
}
