package native

import (
	"errors"
	"net"
	"slices"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

// Keepers returns the nodes that have last said that they keep undelivered output of a user's.
func (b *Backend) Keepers(uid uint32) []undelivered.Keeper {
	b.mu.Lock()
	defer b.mu.Unlock()
	var keepers []undelivered.Keeper
	for _, n := range b.nodes {
		if session := n.session; slices.Contains(n.facts.KeepsFor, uid) {
			keepers = append(keepers,
				undelivered.Remote{Node: n.Name, Dial: func() (net.Conn, error) { return dialKept(session) }})
		}
	}
	return keepers
}

func dialKept(session *yamux.Session) (net.Conn, error) {
	if session == nil {
		return nil, errors.New("the node is down")
	}
	stream, err := session.Open()
	if err != nil {
		return nil, err
	}
	if err := codec.WriteSized(stream, link.Opening{Undelivered: true}); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return stream, nil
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
