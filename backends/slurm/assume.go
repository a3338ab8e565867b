package slurm

import (
	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// Assume has [Backend.Check] go by these nodes, in every partition, until Slurm has been asked for its own.
func (b *Backend) Assume(nodes []backends.Node) {
	assumed := make([]rest.Node, len(nodes))
	for i, n := range nodes {
		assumed[i] = rest.Node{Name: n.Name, CPUs: n.Cores, GPUs: n.GPUs, Memory: n.Memory, Features: n.Features}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cluster = newCluster(assumed, nil)
}
