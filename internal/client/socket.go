package client

import (
	"context"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/unixsock"
)

// socketLookPause lies between two looks at whether a connection's socket is still the leader's.
const socketLookPause = time.Second

// socketConn is a connection through the socket. It is closed when that leads elsewhere, as when one of a machine's
// servers takes over from another that is frozen.
type socketConn struct {
	*net.UnixConn
	closed atomic.Bool
}

func (c *Client) dialSocket() (net.Conn, error) {
	path := c.home.Socket()
	// If the socket is replaced between these two, a sound connection is closed, which is the harmless mistake.
	dialled, _ := os.Stat(path)
	plain, err := unixsock.Dial(path)
	if err != nil {
		return nil, err
	}
	conn := &socketConn{UnixConn: plain}
	conn.closeWhen(func() bool {
		present, err := os.Stat(path)
		return (err == nil && !os.SameFile(dialled, present)) || c.learnOfLaterLeader()
	})
	return conn, nil
}

// learnOfLaterLeader has a job on a frozen server's own machine go by the port, and reports whether it does from now.
func (c *Client) learnOfLaterLeader() bool {
	if c.port == nil {
		return false
	}
	noted := KnownServers(c.home)
	if !noted.Several() {
		return false
	}
	c.port.Finder.search(context.Background(), others(noted))
	// The note of a machine that is sound follows within a moment.
	if c.port.Finder.Known().Term > noted.Term {
		time.Sleep(socketLookPause)
		c.socketIsStale.Store(KnownServers(c.home).Term == noted.Term)
	}
	return c.socketIsStale.Load()
}

func (c *socketConn) closeWhen(isStale func() bool) {
	time.AfterFunc(socketLookPause, func() {
		switch {
		case c.closed.Load():
		case isStale():
			_ = c.Close()
		default:
			c.closeWhen(isStale)
		}
	})
}

func (c *socketConn) Close() error {
	c.closed.Store(true)
	return c.UnixConn.Close()
}
