package slurm

import "github.com/pbsgate/pbsgate/backends"

// Works implements [backends.Watched]. It is false until Slurm has first answered.
func (b *Backend) Works() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.trouble == nil && !b.cluster.read.IsZero()
}

// WatchNodes implements [backends.Watched]. A change shows when the nodes are next read.
func (b *Backend) WatchNodes(tell func(backends.NodeChange)) { b.locked(func() { b.watcher = tell }) }

// setCluster tells the watcher what has become of the nodes that were known. It needs the lock.
func (b *Backend) setCluster(next *cluster) {
	known := make(map[string]backends.NodeState, len(b.cluster.nodes))
	for _, n := range b.cluster.nodes {
		known[n.Name] = backends.NodeState{Down: n.Down, Offline: n.Drained}
	}
	for _, n := range next.nodes {
		if before, found := known[n.Name]; found {
			backends.TellChanges(b.watcher, before,
				&backends.Node{Name: n.Name, Down: n.Down, Offline: n.Drained, Message: n.Reason, Note: n.Reason})
		}
	}
	b.cluster = next
}
