package bench

import (
	"flag"
	"fmt"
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
}

func newBacklog(b *testing.B) *backlog {
	s := newSite(b, testbed.Options{})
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
	return float64(more) / q.numbers(q.sh("flood -clients %d -jobs %d -held=%t", apiClients, more, *held))[0]
}

// restart kills the server and returns the seconds until it shows a job again. No job may be missing then.
func (q *backlog) restart() float64 {
	q.KillServer()
	// This takes the database out of the page cache, as a reboot would.
	q.Manage(fmt.Sprintf("sync %s && dd if=%[1]s iflag=nocache count=0", q.State.Database()))
	took := seconds(func() {
		q.output(q.Command(q.T.Context(), q.Manager, "pbsgate up"))
		q.sh("qstat 0")
	})
	if status := q.sh("qstat -B -f"); !strings.Contains(status, fmt.Sprintf("total_jobs = %d\n", q.jobs)) {
		q.T.Fatalf("%d jobs were acknowledged, but after a restart:\n%s", q.jobs, status)
	}
	return took
}

func BenchmarkAPI(b *testing.B) {
	q := newBacklog(b)
	rate := q.fill(*apiJobs)
	q.restart()
	heading("%d submissions through the API from %d clients, all still there after a SIGKILL", *apiJobs, apiClients)
	show("api_submits_per_s", rate, atLeast(5000, ""))
}

// costs are those of a server with some number of jobs.
type costs struct {
	jobs, qsub, qstat, memory, restart float64
}

func (q *backlog) costs() costs {
	const runs = 51
	c := costs{jobs: float64(q.jobs), qsub: q.medianMillis(runs, "qsub true.sh")}
	q.jobs += runs
	c.qstat = q.medianMillis(runs, fmt.Sprint("qstat ", q.jobs/2))
	c.memory = q.residentMB(q.State.PIDFile())
	c.restart = q.restart()
	return c
}

func BenchmarkScale(b *testing.B) {
	q := newBacklog(b)
	empty := q.costs()
	heading("An empty server")
	show("qsub_ms", empty.qsub)
	show("qstat_id_ms", empty.qstat)
	show("server_rss_mb", empty.memory)
	show("restart_s", empty.restart)
	var last costs
	for _, jobs := range q.numbers(strings.ReplaceAll(*jobCounts, ",", " ")) {
		rate := q.fill(int(jobs))
		now := q.costs()
		var memory, restart []target
		if last.jobs > 0 {
			growth, basis := now.jobs/last.jobs, fmt.Sprintf("in step with the count from %.0f", last.jobs)
			memory, restart = []target{atMost(growth*last.memory, basis)}, []target{atMost(growth*last.restart, basis)}
		}
		if jobs <= 100_000 {
			restart = append(restart, atMost(2, ""))
		}
		heading("A server with %.0f jobs", jobs)
		show("api_submits_per_s, on the way", rate)
		show("qsub_ms", now.qsub, atMost(2*empty.qsub, "2 x empty"))
		show("qstat_id_ms", now.qstat, atMost(2*empty.qstat, "2 x empty"))
		show("server_rss_mb", now.memory, memory...)
		show("restart_s", now.restart, restart...)
		last = now
	}
}
