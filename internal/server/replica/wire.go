package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
)

const (
	// wireVersion is that of all that servers say to each other. A server refuses a newer one and names its own, so that
	// a later release can fall back to it.
	wireVersion = 1
	// idleTime is how long a connection may make no progress when some is due.
	idleTime   = 10 * time.Second
	chunkBytes = 64 << 10
)

// purpose says what a connection is for.
type purpose int

const (
	forRaft   purpose = 1
	forStatus purpose = 2
	forBackup purpose = 3
)

// hello opens each connection. To is empty in a question to whichever server is there.
type hello struct {
	Version int           `cbor:"1,keyasint"`
	Purpose purpose       `cbor:"2,keyasint"`
	From    raft.ServerID `cbor:"3,keyasint"`
	To      raft.ServerID `cbor:"4,keyasint"`
}

// welcome answers a hello, and also a backup.
type welcome struct {
	Version int           `cbor:"1,keyasint"`
	ID      raft.ServerID `cbor:"2,keyasint"`
	Refusal *refusal      `cbor:"3,keyasint,omitempty"`
}

type refusal struct {
	Reason string `cbor:"1,keyasint"`
	// Removed tells the caller that it is no longer one of the servers.
	Removed bool `cbor:"2,keyasint,omitempty"`
}

func (r *refusal) Error() string { return r.Reason }

// boundConn is closed when a context ends.
type boundConn struct {
	net.Conn
	unbind func() bool
}

func bind(ctx context.Context, conn net.Conn) net.Conn {
	return boundConn{conn, context.AfterFunc(ctx, func() {
		// The goodbye of TLS must not wait for a frozen server.
		_ = conn.SetDeadline(time.Now())
		_ = conn.Close()
	})}
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

// steadyConn lets a message of any length take its time, but fails if sending it stalls, or the answer is late.
type steadyConn struct {
	net.Conn
	patience time.Duration
}

func (c steadyConn) Write(data []byte) (written int, err error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		if err := c.SetDeadline(time.Now().Add(c.patience)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// dial returns a connection that lasts no longer than ctx, and who is at its other end.
func (g *Group) dial(ctx context.Context, address raft.ServerAddress, h hello) (net.Conn, raft.ServerID, error) {
	deadline := time.Now().Add(max(2*g.opts.pace.silence, time.Second))
	dialing, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	conn, err := g.opts.Dial(dialing, string(address))
	if err != nil {
		return nil, "", err
	}
	conn = bind(ctx, conn)
	h.Version, h.From = wireVersion, g.id
	var answer welcome
	err = errors.Join(conn.SetDeadline(deadline), codec.WriteSized(conn, h))
	if err == nil {
		answer, err = readWelcome(conn)
	}
	if err == nil {
		err = conn.SetDeadline(time.Time{})
	}
	if answer.Refusal != nil && answer.Refusal.Removed {
		g.end(ErrRemoved)
	}
	if err != nil {
		_ = conn.Close()
		return nil, "", err
	}
	return conn, answer.ID, nil
}

func readWelcome(conn net.Conn) (answer welcome, err error) {
	if err := codec.ReadSized(conn, &answer); err != nil {
		return answer, err
	}
	if answer.Refusal != nil {
		return answer, answer.Refusal
	}
	return answer, nil
}

// accept takes the connections of the other servers, until the listener is closed.
func (g *Group) accept() {
	for {
		switch conn, err := g.opts.Listener.Accept(); {
		case err == nil:
			g.running.Go(func() { g.greet(bind(g.life, conn)) })
		case errors.Is(err, net.ErrClosed) || !daemon.Pause(g.life, g.opts.pace.look):
			return
		}
	}
}

func (g *Group) greet(conn net.Conn) {
	var h hello
	err := errors.Join(conn.SetDeadline(time.Now().Add(idleTime)), codec.ReadSized(conn, &h))
	if err != nil && h.Version <= wireVersion {
		_ = conn.Close()
		return
	}
	refused := g.judge(h)
	switch {
	case g.answer(conn, refused) != nil || refused != nil:
	case h.Purpose == forStatus:
		g.answerQuestions(conn, h.From)
	case h.Purpose == forBackup:
		g.receiveBackup(conn)
	case h.Purpose == forRaft && conn.SetDeadline(time.Time{}) == nil && g.carrier.take(conn):
		return
	}
	_ = conn.Close()
}

func (g *Group) answer(conn net.Conn, refused *refusal) error {
	return codec.WriteSized(conn, welcome{Version: wireVersion, ID: g.id, Refusal: refused})
}

func (g *Group) judge(h hello) *refusal {
	switch {
	case h.Version > wireVersion:
		return &refusal{Reason: fmt.Sprintf("it speaks version %d of the servers' protocol, not %d; upgrade it",
			wireVersion, h.Version)}
	case g.isRemoved(h.From):
		return &refusal{Reason: "it knows that this server was removed", Removed: true}
	case h.To == "" || h.To == g.id:
		return nil
	case nameOf(h.To) == nameOf(g.id):
		return &refusal{Reason: "it no longer has the state that it had as a member"}
	}
	return &refusal{Reason: "its address now belongs to the server " + nameOf(g.id)}
}
