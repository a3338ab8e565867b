package chaos

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// proxy passes connections on, except while it is cut.
type proxy struct {
	listener net.Listener
	// While one of these is set, what is sent that way vanishes.
	loseRequests, loseReplies atomic.Bool
	// open has the connections as its keys.
	open sync.Map
}

func newProxy(t testing.TB, network, address, target string) *proxy {
	listener, err := net.Listen(network, address)
	testbed.Check(t, err)
	p := &proxy{listener: listener}
	t.Cleanup(func() {
		_ = listener.Close()
		p.hangUp()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client, network, target)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn, network, target string) {
	p.open.Store(client, nil)
	defer p.open.Delete(client)
	defer client.Close()
	if server, err := net.Dial(network, target); err == nil {
		go forward(client, server, &p.loseReplies)
		forward(server, client, &p.loseRequests)
	}
}

// forward never resumes after a loss, since a real connection has no gaps.
func forward(to, from net.Conn, lose *atomic.Bool) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for lost := false; ; {
		n, err := from.Read(buffer)
		lost = lost || lose.Load()
		if !lost {
			_, _ = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// cut loses the traffic in one direction or both for a while, and then breaks every connection.
func (p *proxy) cut(requests, replies bool, d time.Duration) {
	p.loseRequests.Store(requests)
	p.loseReplies.Store(replies)
	time.Sleep(d)
	p.loseRequests.Store(false)
	p.loseReplies.Store(false)
	p.hangUp()
}

func (p *proxy) hangUp() {
	for conn := range p.open.Range {
		_ = conn.(net.Conn).Close()
	}
}
