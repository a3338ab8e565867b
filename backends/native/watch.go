package native

import (
	"cmp"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
)

// Works implements [backends.Watched]. It is false if there are nodes and all are down.
func (b *Backend) Works() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.nodes) == 0 || slices.ContainsFunc(b.nodes, func(n *node) bool { return !n.isDown() })
}

// WatchNodes implements [backends.Watched].
func (b *Backend) WatchNodes(tell func(backends.NodeChange)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watcher = tell
}

// announce tells the watcher how a node's state has changed, if it has. A new node's first state is no change.
func (b *Backend) announce(n *node) {
	now := n.Node
	now.Down, now.Message = n.isDown(), "its daemon is not connected"
	if n.session != nil {
		now.Message = cmp.Or(n.facts.Health.Message, n.complaint())
	}
	if n.announced != nil && b.byName[n.Name] == n {
		backends.TellChanges(b.watcher, *n.announced, &now)
	}
	n.announced = &backends.NodeState{Down: now.Down, Offline: now.Offline}
}
