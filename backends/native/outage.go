package native

import (
	"net"
	"sync/atomic"
	"time"
)

const (
	// An outage is the silence of one node in outageShare, and of two at least, or else of all.
	outageShare = 4
	// outageSpread is how far apart the nodes of one outage may be found silent.
	outageSpread = time.Minute
	// quietLimit is longer than a sound link ever carries nothing, since both of its ends send pings.
	quietLimit = 8 * time.Second
)

// heardConn notes when a node last sent anything. That shows its silence well before its session times out.
type heardConn struct {
	net.Conn
	// last is set by the time that the node's hello has been read.
	last atomic.Pointer[time.Time]
}

func (c *heardConn) Read(data []byte) (int, error) {
	count, err := c.Conn.Read(data)
	if count > 0 {
		c.last.Store(new(time.Now()))
	}
	return count, err
}

// countSilent counts the nodes that answer, and those that have fallen silent along with one that did so at first.
// Nodes that were off before that do not count, nor do those that an administrator has taken offline.
func (b *Backend) countSilent(first, now time.Time) (silent, answering int) {
	for _, n := range b.nodes {
		switch {
		case n.session != nil && now.Sub(*n.heard.last.Load()) < quietLimit:
			answering++
		case n.Offline:
		case n.session != nil, len(n.tenants) > 0:
			silent++
		case !n.reported.IsZero() && first.Sub(n.silentSince) < outageSpread:
			silent++
		}
	}
	return silent, answering
}

// isOutage reports whether so many nodes are silent that the fault is more likely the network's or the server's.
func isOutage(silent, answering int) bool {
	if answering == 0 {
		return silent > 0
	}
	return silent >= 2 && silent*outageShare >= silent+answering
}

// watchOutage starts every silent node's delay anew for as long as an outage lasts, and when it ends.
func (b *Backend) watchOutage(first, now time.Time) {
	silent, answering := b.countSilent(first, now)
	was := b.outage
	b.outage = isOutage(silent, answering)
	if was || b.outage {
		b.delayedFrom = now
	}
	switch {
	case b.outage && !was:
		b.log.Error().Int("silent", silent).Int("answering", answering).
			Msg("Many nodes are silent at once, so no job is given up. If they will not be back, take them offline.")
	case was && !b.outage:
		b.log.Info().Int("silent", silent).Msg("The outage is over. Nodes that are still silent get a fresh delay.")
	}
}
