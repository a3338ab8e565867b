package httpapi

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/gateway"
)

// exposition is Prometheus's text format. The client libraries read /proc and build registries as the process starts,
// which every qsub would pay for.
type exposition struct {
	bytes.Buffer
	name string
}

func (e *exposition) family(name, kind, help string) *exposition {
	e.name = "pbsgate_" + name
	fmt.Fprintf(e, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", e.name, help, kind)
	return e
}

// sample takes labels as names and values in turn.
func (e *exposition) sample(suffix string, value float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		// The names of queues, backends and routes are printable, so Go quotes them as Prometheus does.
		pairs = append(pairs, pair[0]+"="+strconv.Quote(pair[1]))
	}
	if pairs != nil {
		suffix += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintln(e, e.name+suffix, strconv.FormatFloat(value, 'f', -1, 64))
}

func (e *exposition) count(n int, labels ...string) { e.sample("", float64(n), labels...) }

func (s *service) metrics(r *request) (any, error) {
	var e exposition
	e.jobs(s.Gateway.JobCounts())
	e.nodes(s.Gateway.NodesByBackend())
	e.counters(s.Gateway.Counters())
	e.requests(s.answered.snapshot())
	// A client that has gone cannot be told.
	_, _ = e.WriteTo(r.answerWith("text/plain; version=0.0.4; charset=utf-8"))
	return nil, nil
}

func (e *exposition) jobs(byQueue map[string]map[pbs.State]int) {
	e.family("jobs", "gauge", "Jobs and array elements, by qstat's letter for their state.")
	for _, queue := range slices.Sorted(maps.Keys(byQueue)) {
		for _, state := range [...]pbs.State{pbs.Queued, pbs.Held, pbs.Waiting, pbs.Running, pbs.Suspended, pbs.Completed} {
			e.count(byQueue[queue][state], "queue", queue, "state", string(state))
		}
	}
}

func (e *exposition) nodes(byBackend map[string][]backends.Node) {
	e.family("nodes", "gauge", "Nodes, each in the first of these states that applies: down, offline, job-exclusive, free.")
	for _, backend := range slices.Sorted(maps.Keys(byBackend)) {
		var counts [4]int
		for _, n := range byBackend[backend] {
			counts[slices.Index([]bool{n.Down, n.Offline, n.Full, true}, true)]++
		}
		for i, state := range [...]string{"down", "offline", "job-exclusive", "free"} {
			e.count(counts[i], "backend", backend, "state", state)
		}
	}
}

func (e *exposition) counters(c gateway.Counters) {
	e.family("submissions_total", "counter", "Accepted submissions. An array is one.").count(c.Submissions)
	e.family("job_ends_total", "counter", "Jobs and array elements that ended. Deleted ones failed; dropped ones had a dependency that cannot be met.")
	e.count(c.Succeeded, "outcome", "succeeded")
	e.count(c.Failed, "outcome", "failed")
	e.count(c.Dropped, "outcome", "dropped")
	e.family("commit_failures_total", "counter", "Changes that the database did not take.").count(c.FailedCommits)
	e.family("commit_duration_seconds", "histogram", "The time to write and sync a change.")
	for i, bound := range gateway.CommitBounds {
		e.sample("_bucket", float64(c.CommitsWithin[i]), "le", fmt.Sprint(bound))
	}
	e.sample("_bucket", float64(c.Commits), "le", "+Inf")
	e.sample("_sum", c.CommitTime.Seconds())
	e.sample("_count", float64(c.Commits))
}

func (e *exposition) requests(counts map[answer]int) {
	e.family("requests_total", "counter", "Finished requests, by route and HTTP status.")
	inOrder := func(a, b answer) int { return cmp.Or(cmp.Compare(a.route, b.route), cmp.Compare(a.status, b.status)) }
	for _, a := range slices.SortedFunc(maps.Keys(counts), inOrder) {
		e.count(counts[a], "route", a.route, "code", strconv.Itoa(a.status))
	}
}

type answer struct {
	route  string
	status int
}

type answerCounts struct {
	mu     sync.Mutex
	counts map[answer]int
}

func (c *answerCounts) add(a answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[a]++
}

func (c *answerCounts) snapshot() map[answer]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}
