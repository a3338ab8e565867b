package bench

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

var (
	apiJobs   = flag.Int("api-jobs", 20_000, "the submissions that API times")
	jobCounts = flag.String("jobs", "100000,1000000", "the job `counts` at which Scale measures, in rising order")
	held      = flag.Bool("held", false, "API and Scale hold their jobs, so that the scheduler never sees them")
)

const apiClients = 64

// backlog is a site on which jobs wait, because its nodes are offline.
type backlog struct {
	*site
	jobs int
	// varied makes each job differ from all others.
	varied bool
}

func newBacklog(b *testing.B, options testbed.Options) *backlog {
	s := newSite(b, options)
	s.Manage("pbsnodes -o n1 n2")
	s.install("bench/internal/flood")
	return &backlog{site: s}
}

// fill submits jobs through the API until there are that many, and returns how many a second it took in.
func (q *backlog) fill(jobs int) float64 {
	more := jobs - q.jobs
	if more <= 0 {
		q.T.Fatalf("cannot go from %d jobs to %d", q.jobs, jobs)
	}
	q.jobs = jobs
	took := q.sh("flood -clients %d -jobs %d -held=%t -varied=%t", apiClients, more, *held, q.varied)
	return float64(more) / q.numbers(took)[0]
}

// restart kills the server and returns the seconds until it shows a job again.
func (q *backlog) restart() float64 {
	q.KillServer()
	// This takes the database out of the page cache, as a reboot would.
	q.Manage(fmt.Sprintf("sync %s && dd if=%[1]s iflag=nocache count=0", q.State.Database()))
	return seconds(func() {
		q.output(q.Command(q.T.Context(), q.Manager, "pbsgate up"))
		q.sh("qstat 0")
	})
}

func (q *backlog) checkAllAreThere() {
	if status := q.sh("qstat -B -f"); !strings.Contains(status, fmt.Sprintf("total_jobs = %d\n", q.jobs)) {
		q.T.Fatalf("%d jobs were acknowledged, but after a SIGKILL:\n%s", q.jobs, status)
	}
}

func BenchmarkAPI(b *testing.B) {
	b.Run("one", func(b *testing.B) {
		q := newBacklog(b, testbed.Options{})
		rate := q.fill(*apiJobs)
		q.restart()
		q.checkAllAreThere()
		heading("%d submissions through the API from %d clients, all still there after a SIGKILL", *apiJobs, apiClients)
		show("api_submits_per_s", rate, atLeast(5000, ""))
	})
	b.Run("three", func(b *testing.B) {
		q := newBacklog(b, testbed.Options{Servers: 3})
		q.AwaitServers()
		rate := q.fill(*apiJobs)
		q.KillServer()
		takeover := seconds(func() { q.sh("qstat 0") })
		q.checkAllAreThere()
		heading("%d submissions to three servers, all still there after a SIGKILL of the leader", *apiJobs)
		show("api_submits_per_s", rate, atLeast(2000, ""))
		show("takeover_s", takeover, atMost(10, ""))
	})
}

// costs are those of a server with some number of jobs.
type costs struct {
	qsub, qstat, memory, restart float64
	// These are from after the restart. firstJob is the time from its beginning until qsub has had an answer.
	firstJob, memoryAfter, database float64
}

func (q *backlog) costs() (c costs) {
	const runs = 51
	c.qsub = q.medianMillis(runs, "qsub true.sh")
	c.qstat = q.medianMillis(runs, fmt.Sprint("qstat ", (q.jobs+runs)/2))
	c.memory = q.residentMB(q.State.PIDFile())
	c.restart = q.restart()
	c.firstJob = c.restart + seconds(func() { q.sh("qsub true.sh") })
	c.memoryAfter = q.residentMB(q.State.PIDFile())
	q.jobs += runs + 1
	q.checkAllAreThere()
	info, err := os.Stat(q.State.Database())
	q.Check(err)
	c.database = float64(info.Size()) / (1 << 20)
	return c
}

// print shows the figures, each beside its limit unless that is zero.
func (c costs) print(limits costs) {
	show("qsub_ms", c.qsub, atMost(limits.qsub, "2 x empty"))
	show("qstat_id_ms", c.qstat, atMost(limits.qstat, "2 x empty"))
	show("server_rss_mb", c.memory, atMost(limits.memory, ""))
	show("restart_s", c.restart, atMost(limits.restart, ""))
	show("restart_until_qsub_s", c.firstJob)
	show("server_rss_mb, after the restart", c.memoryAfter, atMost(limits.memory, ""))
	show("database_mb", c.database)
}

func BenchmarkScale(b *testing.B) {
	b.Run("same", func(b *testing.B) { measureScale(b, false) })
	b.Run("varied", func(b *testing.B) { measureScale(b, true) })
}

func measureScale(b *testing.B, varied bool) {
	q := newBacklog(b, testbed.Options{})
	q.varied = varied
	empty := q.costs()
	heading("An empty server")
	empty.print(costs{})
	for _, jobs := range q.numbers(strings.ReplaceAll(*jobCounts, ",", " ")) {
		limits := costs{qsub: 2 * empty.qsub, qstat: 2 * empty.qstat}
		switch {
		case jobs <= 100_000:
			limits.restart = 2
		case jobs <= 1_000_000:
			limits.restart, limits.memory = 5, 1200
		}
		rate := q.fill(int(jobs))
		now := q.costs()
		heading("A server with %.0f jobs (%s)", jobs, b.Name())
		show("api_submits_per_s, on the way", rate)
		now.print(limits)
	}
}
