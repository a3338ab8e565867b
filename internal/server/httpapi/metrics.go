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

// gatewayCollector reads the gateway's figures each time the metrics are asked for.
type gatewayCollector struct{ gateway *gateway.Gateway }

// Describe implements [prometheus.Collector], which need not announce its metrics.
func (gatewayCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector].
func (c gatewayCollector) Collect(out chan<- prometheus.Metric) {
	send := func(kind prometheus.ValueType, name, help string, value int, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, float64(value))
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	for queue, counts := range c.gateway.Query.JobCounts() {
		for _, state := range []pbs.State{pbs.Queued, pbs.Held, pbs.Waiting, pbs.Running, pbs.Suspended, pbs.Completed} {
			const help = "Jobs and array elements, by qstat's letter for their state."
			send(gauge, "pbsgate_jobs", help, counts[state], prometheus.Labels{"queue": queue, "state": string(state)})
		}
	}
	for name, backend := range c.gateway.Query.Backends() {
		for state, count := range countNodeStates(backend.Nodes()) {
			const help = "Nodes, each in the first of these states that applies: down, offline, job-exclusive, free."
			send(gauge, "pbsgate_nodes", help, count, prometheus.Labels{"backend": name, "state": state})
		}
	}

	counts := c.gateway.Counters()
	send(counter, "pbsgate_submissions_total", "Accepted submissions. An array is one.", counts.Submissions, nil)
	ends := map[string]int{"succeeded": counts.Succeeded, "failed": counts.Failed, "dropped": counts.Dropped}
	for outcome, count := range ends {
		const help = "Jobs and array elements that ended. " +
			"Deleted ones failed; dropped ones had a dependency that cannot be met."
		send(counter, "pbsgate_job_ends_total", help, count, prometheus.Labels{"outcome": outcome})
	}
	send(counter, "pbsgate_commit_failures_total", "Changes that the database did not take.", counts.FailedCommits, nil)
	buckets := map[float64]uint64{}
	for i, bound := range gateway.CommitBounds {
		buckets[bound] = uint64(counts.CommitsWithin[i])
	}
	duration := prometheus.NewDesc("pbsgate_commit_duration_seconds", "The time to write and sync a change.", nil, nil)
	out <- prometheus.MustNewConstHistogram(duration, uint64(counts.Commits), counts.CommitTime.Seconds(), buckets)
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
