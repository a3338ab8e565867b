// Package guard keeps one user from using up a server. [Connections] shares out its descriptors, and [Turns] its time
// and memory. Who a user is comes from the kernel or from the caller, and never from what a client sends.
package guard

import (
	"container/list"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	maxConnections = 16384
	// spareDescriptors are kept for files, backends and child processes.
	spareDescriptors = 128
)

// Busy refuses a request of which nothing has been done, so that it may be sent again.
type Busy struct{ refusal *pbs.Error }

func busyf(format string, args ...any) Busy {
	return Busy{pbs.Refusef(pbs.Unavailable, format, args...)}
}

func (b Busy) Error() string { return b.refusal.Error() }
func (b Busy) Unwrap() error { return b.refusal }

// Holder is whom a connection counts against.
type Holder struct {
	uid  uint32
	host string
	// address is set until the other end has shown who it is.
	address string
}

// User holds a user's connections, from whichever host or job they come.
func User(uid uint32) Holder { return Holder{uid: uid} }

// Host holds the connections that a joined host's daemon makes for itself.
func Host(name string) Holder { return Holder{host: name} }

// Connections gives a holder another connection only while it has fewer than are still free. So the first to flood
// gets half, the second a quarter, and some are left for everyone else. The process's own user is not bounded.
type Connections struct {
	own Holder

	mu   sync.Mutex
	free int
	held map[Holder]*list.List
}

// NewConnections shares out the descriptors that this process may open.
func NewConnections() *Connections {
	files := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // If it fails, the usual limit stands.
	return &Connections{
		own:  User(uint32(os.Geteuid())),
		free: int(min(files.Cur, 1<<30)) - spareDescriptors,
		held: map[Holder]*list.List{},
	}
}

// Conn is a connection that counts against a holder until it is closed.
type Conn struct {
	net.Conn
	pool *Connections
	peer uint32
	// local is set if peer came from the kernel.
	local bool

	// The pool's lock guards these. place is nil while the connection is not counted.
	holder Holder
	place  *list.Element
}

// PeerUID returns the user at the other end, and false unless the kernel has named one.
func (c *Conn) PeerUID() (uid uint32, local bool) { return c.peer, c.local }

// CloseWrite lets net/http deliver a refusal before it closes a connection with unread input.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// Close implements [net.Conn].
func (c *Conn) Close() error {
	c.pool.mu.Lock()
	c.pool.remove(c)
	c.pool.mu.Unlock()
	return c.Conn.Close()
}

// CountAgainst moves the connection to the holder that a request on it has proved to be. Its error is a [Busy].
func (c *Conn) CountAgainst(h Holder) error {
	p := c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.place == nil || c.holder == h {
		return nil
	}
	if err := p.checkRoom(h); err != nil {
		return err
	}
	p.remove(c)
	p.add(c, h)
	return nil
}

func (p *Connections) checkRoom(h Holder) error {
	if held := p.held[h]; held != nil && h != p.own && held.Len() >= min(p.free, maxConnections) {
		return busyf("you have %d connections open, which is your share of the server; end some commands, or try later",
			held.Len())
	}
	return nil
}

func (p *Connections) add(c *Conn, h Holder) {
	if p.held[h] == nil {
		p.held[h] = list.New()
	}
	c.holder, c.place = h, p.held[h].PushBack(c)
	p.free--
}

func (p *Connections) remove(c *Conn) {
	if c.place == nil {
		return
	}
	held := p.held[c.holder]
	held.Remove(c.place)
	if held.Len() == 0 {
		delete(p.held, c.holder)
	}
	c.place = nil
	p.free++
}

// Listener counts the connections of a unix socket against their users, and those of a port against their addresses.
func (p *Connections) Listener(l net.Listener) net.Listener { return listener{l, p} }

type listener struct {
	net.Listener
	pool *Connections
}

func (l listener) Accept() (net.Conn, error) {
	for {
		accepted, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		conn := &Conn{Conn: accepted, pool: l.pool}
		socket, local := accepted.(*net.UnixConn)
		if !local {
			l.pool.admitStranger(conn)
			return conn, nil
		}
		conn.local = true
		conn.peer, err = unixsock.PeerUID(socket)
		if err == nil {
			err = l.pool.admitUser(conn)
		}
		if err == nil {
			return conn, nil
		}
		turnAway(accepted, err)
	}
}

// Admit counts a connection against the user whom the kernel has named as its other end. Its error is a [Busy].
func (p *Connections) Admit(accepted net.Conn, uid uint32) (*Conn, error) {
	conn := &Conn{Conn: accepted, pool: p, peer: uid, local: true}
	return conn, p.admitUser(conn)
}

func (p *Connections) admitUser(c *Conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.checkRoom(User(c.peer))
	if err == nil {
		p.add(c, User(c.peer))
	}
	return err
}

// admitStranger makes room by closing the address's oldest connection that has not shown who it is. Refusing the
// newest would let one user of a host shut out that host's daemon.
func (p *Connections) admitStranger(c *Conn) {
	address, _, _ := net.SplitHostPort(c.RemoteAddr().String())
	h := Holder{address: address}
	p.mu.Lock()
	var oldest *Conn
	if p.checkRoom(h) != nil {
		oldest = p.held[h].Front().Value.(*Conn)
		p.remove(oldest)
	}
	p.add(c, h)
	p.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
}

// turnAway answers without reading. A new socket has room for the answer, so the listener does not wait.
func turnAway(conn net.Conn, why error) {
	defer conn.Close()
	body, _ := json.Marshal(api.NewError(why)) // Nothing in a refusal can fail to encode.
	_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
	fmt.Fprintf(conn,
		"HTTP/1.1 %d %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		http.StatusTooManyRequests, http.StatusText(http.StatusTooManyRequests), len(body), body)
}
