package httpapi

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/gateway"
)

func (s *handlers) metrics(r *request) (any, error) {
	families, err := s.registry.Gather()
	if err != nil {
		return nil, err
	}
	format := expfmt.NewFormat(expfmt.TypeTextPlain)
	encoder := expfmt.NewEncoder(r.answerWith(string(format)), format)
	for _, family := range families {
		// A client that has gone cannot be told.
		_ = encoder.Encode(family)
	}
	return nil, nil
}

func newRequestCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "pbsgate_requests_total",
		Help: "Finished requests, by route and HTTP status.",
	}, []string{"route", "code"})
}

// gatewayCollector reads the gateway's figures each time the metrics are asked for.
type gatewayCollector struct {
	gateway *gateway.Gateway

	jobs, nodes, submissions, ends, commitFailures, commitDuration *prometheus.Desc
}

func newGatewayCollector(g *gateway.Gateway) *gatewayCollector {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, labels, nil)
	}
	return &gatewayCollector{
		gateway: g,
		jobs: describe("pbsgate_jobs",
			"Jobs and array elements, by qstat's letter for their state.", "queue", "state"),
		nodes: describe("pbsgate_nodes",
			"Nodes, each in the first of these states that applies: down, offline, job-exclusive, free.",
			"backend", "state"),
		submissions: describe("pbsgate_submissions_total", "Accepted submissions. An array is one."),
		ends: describe("pbsgate_job_ends_total",
			"Jobs and array elements that ended. "+
				"Deleted ones failed; dropped ones had a dependency that cannot be met.",
			"outcome"),
		commitFailures: describe("pbsgate_commit_failures_total", "Changes that the database did not take."),
		commitDuration: describe("pbsgate_commit_duration_seconds", "The time to write and sync a change."),
	}
}

// Describe implements [prometheus.Collector].
func (c *gatewayCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{c.jobs, c.nodes, c.submissions, c.ends, c.commitFailures, c.commitDuration} {
		out <- d
	}
}

// Collect implements [prometheus.Collector].
func (c *gatewayCollector) Collect(out chan<- prometheus.Metric) {
	jobStates := []pbs.State{pbs.Queued, pbs.Held, pbs.Waiting, pbs.Running, pbs.Suspended, pbs.Completed}
	for queue, counts := range c.gateway.Query.JobCounts() {
		for _, state := range jobStates {
			out <- gauge(c.jobs, counts[state], queue, string(state))
		}
	}
	for name, backend := range c.gateway.Query.Backends() {
		for state, count := range countNodeStates(backend.Nodes()) {
			out <- gauge(c.nodes, count, name, state)
		}
	}

	counts := c.gateway.Counters()
	out <- counter(c.submissions, counts.Submissions)
	out <- counter(c.ends, counts.Succeeded, "succeeded")
	out <- counter(c.ends, counts.Failed, "failed")
	out <- counter(c.ends, counts.Dropped, "dropped")
	out <- counter(c.commitFailures, counts.FailedCommits)
	buckets := map[float64]uint64{}
	for i, bound := range gateway.CommitBounds {
		buckets[bound] = uint64(counts.CommitsWithin[i])
	}
	seconds := counts.CommitTime.Seconds()
	out <- prometheus.MustNewConstHistogram(c.commitDuration, uint64(counts.Commits), seconds, buckets)
}

func gauge(d *prometheus.Desc, value int, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d, prometheus.GaugeValue, float64(value), labels...)
}

func counter(d *prometheus.Desc, value int, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(d, prometheus.CounterValue, float64(value), labels...)
}

// countNodeStates includes the states that no node is in.
func countNodeStates(nodes []backends.Node) map[string]int {
	counts := map[string]int{"down": 0, "offline": 0, "job-exclusive": 0, "free": 0}
	for _, n := range nodes {
		switch {
		case n.Down:
			counts["down"]++
		case n.Offline:
			counts["offline"]++
		case n.Full:
			counts["job-exclusive"]++
		default:
			counts["free"]++
		}
	}
	return counts
}
