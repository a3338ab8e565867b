package native

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
)

// unknownGPUs stands for the GPUs of a node that has not yet said how many it has, since it may have any number.
const unknownGPUs = 1 << 16

// inventory is what the site has, whether or not it is in use. Admission reads it.
type inventory struct {
	policy atomic.Pointer[backends.Policy]

	// mu guards all below. It may be taken while the backend's lock is held, but not the other way round.
	mu    sync.Mutex
	nodes []backends.Node
	// cluster is built from the nodes when it is next needed.
	cluster *placement.Cluster
}

// describe returns the node's offer to the scheduler, and what the inventory keeps of it.
func (n *node) describe() (offer, equipment backends.Node) {
	offer = n.offer()
	equipment = offer
	if n.GPUs < 0 && n.reported.IsZero() {
		equipment.GPUs = unknownGPUs
	}
	return offer, equipment
}

func (v *inventory) setNodes(nodes []backends.Node) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.nodes, v.cluster = nodes, nil
}

func (v *inventory) updateNode(n *node) {
	v.mu.Lock()
	defer v.mu.Unlock()
	_, v.nodes[n.index] = n.describe()
	v.cluster = nil
}

// feasibility returns the nodes as they are now. Later changes do not show in it.
func (v *inventory) feasibility() *placement.Cluster {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.cluster == nil {
		v.cluster = placement.NewCluster(slices.Clone(v.nodes))
	}
	return v.cluster
}

// mostOf returns the most of a generic resource that the pool or any one node has.
func (v *inventory) mostOf(name string) (most int64, known bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	most, known = v.policy.Load().Floating[name]
	if known {
		return most, true
	}
	for i := range v.nodes {
		count, has := v.nodes[i].Generic[name]
		most, known = max(most, count), known || has
	}
	return most, known
}
