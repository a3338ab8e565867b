package simulate

import (
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/translate"
)

// The sample's cluster, and what all its jobs have in common. Times are in seconds.
const (
	sampleNodes, sampleCores = 125, 20
	sampleMemory             = 32 << 30
	sampleBegins             = 1_700_006_400
	sampleArrivals           = 30 * 60
	// A walltime is from one to this many times the run time.
	sampleOverestimate = 3
)

// sampleKinds are the sample's jobs. Each draws its user, arrival, run time and overestimate evenly.
var sampleKinds = [...]struct {
	name              string
	count, users      int
	nodes, cores      int
	memory            string
	shortest, longest int64
}{
	{"short", 10_000, 10, 1, 1, "1gb", 60, 30 * 60},
	{"node", 20, 2, 1, sampleCores, "10gb", 20 * 60, 40 * 60},
	{"cluster", 1, 1, sampleNodes, sampleCores, "1250gb", 30 * 60, 30 * 60},
}

// Sample makes up a burst of work that is hard to keep both full and fair: 10,000 short single-core jobs, twenty
// whole-node jobs and one whole-cluster job, on 2,500 cores.
func Sample(seed uint64) *Trace {
	t, random := newTrace(fmt.Sprintf("the sample with seed %d", seed)), rand.New(rand.NewPCG(seed, 0))
	t.nodes, t.nodesFrom = uniformNodes(sampleNodes, sampleCores), "the sample's own"
	for i := range t.nodes {
		t.nodes[i].Memory = sampleMemory
	}
	for _, kind := range sampleKinds {
		asked := t.ask(kind.nodes*kind.cores,
			translate.Resource{Name: "nodes", Value: fmt.Sprintf("%d:ppn=%d", kind.nodes, kind.cores)},
			translate.Resource{Name: "mem", Value: kind.memory})
		for range kind.count {
			user := kind.name + strconv.Itoa(1+random.IntN(kind.users))
			ran := kind.shortest + random.Int64N(kind.longest-kind.shortest+1)
			t.jobs = append(t.jobs, job{
				id: strconv.Itoa(len(t.jobs) + 1), file: "sample",
				who: t.person(backends.Credentials{User: user, Group: user, Queue: "batch"}), demand: asked,
				submit: sampleBegins + random.Int64N(sampleArrivals), ran: ran,
				walltime: ran + random.Int64N((sampleOverestimate-1)*ran+1), waited: unknown,
			})
		}
	}
	t.sort()
	return t
}
