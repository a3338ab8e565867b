package group

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
)

// The protocols that only servers speak, by their names in the TLS handshake.
const (
	replication = "pbsgate-replication/1"
	inspection  = "pbsgate-inspection/1"
)

const (
	handshakeTime = 30 * time.Second
	// acceptPause follows a failure to accept, which is for want of descriptors or memory.
	acceptPause = 100 * time.Millisecond
)

// Port sorts the connections to a server's TLS port. It outlasts each of those who take them, so that the other servers
// stay connected while this one takes up the lead or gives it up.
type Port struct {
	// Connections counts those of the port, and of the server's other doors.
	Connections *guard.Connections
	authority   *hosts.Authority
	// A request goes to leader while that is open, and else to standby.
	leader, standby, peers atomic.Pointer[queue]
}

// Serve takes a listener's connections until it is closed.
func (p *Port) Serve(listener net.Listener) {
	counted, settings := p.Connections.Listener(listener), p.authority.TLSConfig(replication, inspection)
	for {
		switch conn, err := counted.Accept(); {
		case err == nil:
			go p.sort(tls.Server(conn, settings))
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptPause)
		}
	}
}

func (p *Port) sort(conn *tls.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTime)
	defer cancel()
	var taken bool
	switch {
	case conn.HandshakeContext(ctx) != nil:
	case conn.ConnectionState().NegotiatedProtocol == replication:
		// As a stranger's it could be closed to make room. No host has this name.
		_ = conn.NetConn().(*guard.Conn).CountAgainst(guard.Host(replication))
		taken = p.peers.Load().offer(conn)
	case conn.ConnectionState().NegotiatedProtocol == inspection:
		answerInspection(conn)
	default:
		taken = p.leader.Load().offer(conn) || p.standby.Load().offer(conn)
	}
	if !taken {
		_ = conn.Close()
	}
}

// Requests returns the connections of hosts and jobs, from now until it is closed.
func (p *Port) Requests() net.Listener { return open(&p.leader) }

// TurnedAway returns those that come at any other time.
func (p *Port) TurnedAway() net.Listener { return open(&p.standby) }

// dial connects to another server.
func (p *Port) dial(ctx context.Context, own, other, protocol string) (net.Conn, error) {
	var dialer net.Dialer
	// Servers on one machine are told apart by their loopback addresses, also in a packet filter.
	if from, to := ipOf(own), ipOf(other); from.To4().IsLoopback() && to.To4().IsLoopback() {
		dialer.LocalAddr = &net.TCPAddr{IP: from}
	}
	return (&tls.Dialer{NetDialer: &dialer, Config: p.authority.PeerConfig(protocol)}).DialContext(ctx, "tcp", other)
}

func ipOf(address string) net.IP {
	host, _, _ := net.SplitHostPort(address)
	return net.ParseIP(host)
}

// queue is a listener for connections that have been accepted already.
type queue struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func open(place *atomic.Pointer[queue]) *queue {
	q := &queue{conns: make(chan net.Conn), closed: make(chan struct{})}
	q.close = sync.OnceFunc(func() { close(q.closed) })
	place.Store(q)
	return q
}

func (q *queue) offer(conn net.Conn) (taken bool) {
	if q == nil {
		return false
	}
	select {
	case q.conns <- conn:
		return true
	case <-q.closed:
		return false
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() error {
	q.close()
	return nil
}

func (q *queue) Addr() net.Addr { return &net.TCPAddr{} }
