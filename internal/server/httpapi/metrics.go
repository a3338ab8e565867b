package httpapi

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/gateway"
	"github.com/pbsgate/pbsgate/internal/server/query"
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

// Collect implements [prometheus.Collector]. It asks no backend's scheduler and walks no jobs. Only the site's queues,
// backends and nodes become labels.
func (c gatewayCollector) Collect(out chan<- prometheus.Metric) {
	c.collectQueues(out)
	for name, backend := range c.gateway.Query.Backends() {
		collectBackend(out, name, backend)
	}
	c.collectServer(out)
}

// sink takes metrics. Their labels are given as names and values in turn.
type sink chan<- prometheus.Metric

func describeMetric(name, help string, labels []string) *prometheus.Desc {
	byName := prometheus.Labels{}
	for pair := range slices.Chunk(labels, 2) {
		byName[pair[0]] = pair[1]
	}
	return prometheus.NewDesc(name, help, nil, byName)
}

func (s sink) gauge(name, help string, value int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(describeMetric(name, help, labels), prometheus.GaugeValue, float64(value))
}

func (s sink) flag(name, help string, isSet bool, labels ...string) {
	var value int64
	if isSet {
		value = 1
	}
	s.gauge(name, help, value, labels...)
}

func (s sink) counter(name, help string, value int, labels ...string) {
	s <- prometheus.MustNewConstMetric(describeMetric(name, help, labels), prometheus.CounterValue, float64(value))
}

func (s sink) histogram(desc *prometheus.Desc, count int, sum float64, bounds []float64, within []int) {
	buckets := map[float64]uint64{}
	for i, bound := range bounds {
		buckets[bound] = uint64(within[i])
	}
	s <- prometheus.MustNewConstHistogram(desc, uint64(count), sum, buckets)
}

func (c gatewayCollector) collectQueues(out sink) {
	for queue, counts := range c.gateway.Query.JobCounts() {
		for _, state := range []pbs.State{pbs.Queued, pbs.Held, pbs.Waiting, pbs.Running, pbs.Suspended, pbs.Completed} {
			const help = "Jobs and array elements, by qstat's letter for their state."
			out.gauge("pbsgate_jobs", help, int64(counts[state]), "queue", queue, "state", string(state))
		}
	}
	for queue, waits := range c.gateway.Waits() {
		const help = "How long the jobs and array elements that started had been free to start."
		out.histogram(describeMetric("pbsgate_job_wait_seconds", help, []string{"queue", queue}),
			waits.Starts, float64(waits.Sum), gateway.WaitBounds[:], waits.Within[:])
		out.gauge("pbsgate_longest_wait_seconds", "The longest that a job which still waits has been free to start.",
			waits.Longest, "queue", queue)
	}
}

func collectBackend(out sink, name string, backend backends.Backend) {
	if watched, tells := backend.(backends.Watched); tells {
		out.flag("pbsgate_backend_up", "0 while Slurm does not answer, or while all native nodes are down.",
			watched.Works(), "backend", name)
	}
	nodes := backend.Nodes()
	counts := map[string]int64{"down": 0, "offline": 0, "job-exclusive": 0, "free": 0}
	for _, n := range nodes {
		counts[stateOf(&n)]++
		if n.Down {
			out.gauge("pbsgate_node_down", "1 for each node that is down.", 1, "backend", name, "node", n.Name)
		}
		if n.Offline {
			out.gauge("pbsgate_node_offline", "1 for each node that is offline.", 1, "backend", name, "node", n.Name)
		}
	}
	for state, count := range counts {
		const help = "Nodes, each in the first of these states that applies: down, offline, job-exclusive, free."
		out.gauge("pbsgate_nodes", help, count, "backend", name, "state", state)
	}
	share := func(metric, what string, s query.Share) {
		help := what + ": used (given to jobs), free, or unavailable (not used, on a node that is down or offline)."
		out.gauge(metric, help, s.Used, "backend", name, "state", "used")
		out.gauge(metric, help, s.Free, "backend", name, "state", "free")
		out.gauge(metric, help, s.Unavailable, "backend", name, "state", "unavailable")
	}
	load := query.LoadOf(nodes)
	share("pbsgate_cores", "Cores", load.Cores)
	share("pbsgate_gpus", "GPUs", load.GPUs)
	share("pbsgate_memory_bytes", "Memory", load.Memory)
	out.gauge("pbsgate_memory_occupied_bytes", "Memory that the nodes do not report as free.", load.Occupied,
		"backend", name)
}

func stateOf(n *backends.Node) string {
	switch {
	case n.Down:
		return "down"
	case n.Offline:
		return "offline"
	case n.Full:
		return "job-exclusive"
	}
	return "free"
}

func (c gatewayCollector) collectServer(out sink) {
	counts := c.gateway.Counters()
	out.counter("pbsgate_submissions_total", "Accepted submissions. An array is one.", counts.Submissions)
	ends := map[string]int{"succeeded": counts.Succeeded, "failed": counts.Failed, "dropped": counts.Dropped}
	for outcome, count := range ends {
		const help = "Jobs and array elements that ended. " +
			"Deleted ones failed; dropped ones had a dependency that cannot be met."
		out.counter("pbsgate_job_ends_total", help, count, "outcome", outcome)
	}
	out.counter("pbsgate_commit_failures_total", "Changes that the database did not take.", counts.FailedCommits)
	out.histogram(describeMetric("pbsgate_commit_duration_seconds", "The time to write and sync a change.", nil),
		counts.Commits, counts.CommitTime.Seconds(), gateway.CommitBounds[:], counts.CommitsWithin[:])
	// It fails only once the server is stopping.
	if space, err := c.gateway.Query.Store.Space(); err == nil {
		out.gauge("pbsgate_database_bytes", "The size of the database.", space.Total)
		out.gauge("pbsgate_database_free_bytes", "The part of the database that is free for new records.", space.Free)
	}
}
