package native

import (
	"net"
	"slices"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

// Keepers returns the nodes that have last said that they keep undelivered output of a user's.
func (b *Backend) Keepers(uid uint32) []undelivered.Keeper {
	b.mu.Lock()
	defer b.mu.Unlock()
	var keepers []undelivered.Keeper
	for _, n := range b.nodes {
		if slices.Contains(n.facts.KeepsFor, uid) {
			session, version := n.session, n.version
			dial := func() (net.Conn, error) { return openStream(session, version, link.Opening{Undelivered: true}) }
			keepers = append(keepers, undelivered.Remote{Node: n.Name, Dial: dial})
		}
	}
	return keepers
}

// release gives up the cores of an attempt that only has files left to deliver. It stays its nodes' tenant, so that
// it is still missed if they go. It needs the lock.
func (b *Backend) release(a *attempt) {
	b.occupy(a, false)
	a.released = true
	b.occupy(a, true)
	b.scheduler.Remove(a.Key)
	b.changed = true
}
