package replica

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
)

// pooled is how many connections to a server are kept: one for entries, and one for heartbeats.
const pooled = 2

// transport is raft's own, over connections that reach only the server that is meant.
type transport struct {
	*raft.NetworkTransport
	g        *Group
	arrivals chan net.Conn
	requests chan raft.RPC
	// beating is held for reading while a heartbeat passes raft's loop by.
	beating sync.RWMutex
}

func newTransport(g *Group) *transport {
	t := &transport{g: g, arrivals: make(chan net.Conn), requests: make(chan raft.RPC)}
	// Commits come one at a time, so there is nothing for a pipeline.
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream{t}, MaxPool: pooled, MaxRPCsInFlight: 1, Logger: hclog.NewNullLogger(),
		MsgpackUseNewTimeFormat: true,
	})
	return t
}

// route gives [stream.Dial] both the id and the address.
func route(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(id) + " " + address
}

// stream is a [raft.StreamLayer].
type stream struct{ *transport }

func (s stream) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id, address, _ := strings.Cut(string(to), " ")
	conn, _, err := s.g.dial(s.g.life, raft.ServerAddress(address), hello{Purpose: forRaft, To: raft.ServerID(id)})
	if err != nil {
		return nil, err
	}
	return steadyConn{conn, idleTime}, nil
}

func (s stream) Accept() (net.Conn, error) {
	select {
	case conn := <-s.arrivals:
		return conn, nil
	case <-s.g.life.Done():
		return nil, net.ErrClosed
	}
}

func (stream) Close() error { return nil }

// Addr is what raft tells candidates apart by.
func (s stream) Addr() net.Addr { return &net.UnixAddr{Name: string(s.g.id)} }

// take gives raft a connection.
func (t *transport) take(conn net.Conn) (taken bool) {
	select {
	case t.arrivals <- conn:
		return true
	case <-t.g.life.Done():
		return false
	}
}

// Consumer implements [raft.Transport].
func (t *transport) Consumer() <-chan raft.RPC { return t.requests }

func (t *transport) pass() {
	for {
		select {
		case request := <-t.NetworkTransport.Consumer():
			t.enqueue(request)
		case <-t.g.life.Done():
			return
		}
	}
}

func (t *transport) enqueue(request raft.RPC) {
	select {
	case t.requests <- request:
	case <-t.g.life.Done():
	}
}

// SetHeartbeatHandler implements [raft.Transport]. Heartbeats pass raft's loop by, which may be waiting for the disk.
// One that changes the term or the role must not: the loop would go on leading for a moment, in another's term.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(request raft.RPC) {
		r := t.g.raft
		if r.State() != raft.Follower || r.CurrentTerm() != request.Command.(*raft.AppendEntriesRequest).Term {
			t.enqueue(request)
			return
		}
		t.beating.RLock()
		defer t.beating.RUnlock()
		handle(request)
	})
}

// Close implements [raft.WithClose]. No heartbeat is at work afterwards.
func (t *transport) Close() error {
	t.beating.Lock()
	defer t.beating.Unlock()
	return t.NetworkTransport.Close()
}

// AppendEntries implements [raft.Transport]. It keeps trying itself, since raft would pause for up to ten seconds, and
// leave a server that has come back without the entries for that long.
func (t *transport) AppendEntries(id raft.ServerID, address raft.ServerAddress, request *raft.AppendEntriesRequest,
	response *raft.AppendEntriesResponse,
) error {
	// Heartbeats need no disk, so they would keep a leader in place that can commit nothing.
	if t.g.disk.isHung() && t.g.peers.successor() != nil {
		t.g.depose()
		return t.g.disk.failure()
	}
	for {
		err := redial(func() error { return t.NetworkTransport.AppendEntries(id, route(id, address), request, response) })
		// Raft would take a server that cannot write for one that lacks earlier entries.
		cannotWrite := err == nil && !response.Success && !response.NoRetryBackoff && response.Term == request.Term
		if err == nil && !cannotWrite {
			return nil
		}
		if !daemon.Pause(t.g.life, t.g.opts.pace.look) || !t.isDue(id, address, request.Term) {
			return err
		}
	}
}

// isDue reports whether this server still leads in the term, and the other is still a member at the address.
func (t *transport) isDue(id raft.ServerID, address raft.ServerAddress, term uint64) bool {
	return t.g.leadsIn(term) &&
		slices.ContainsFunc(t.g.servers(), func(s raft.Server) bool { return s.ID == id && s.Address == address })
}

// redial gets past the kept connections to a server that has been restarted.
func redial(call func() error) (err error) {
	for range pooled + 1 {
		if err = call(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

// RequestPreVote implements [raft.WithPreVote]. A server that could not serve as the leader asks for no votes.
func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress, request *raft.RequestPreVoteRequest,
	response *raft.RequestPreVoteResponse,
) error {
	if err := errors.Join(t.g.lead.Err(), t.g.disk.failure()); err != nil {
		return err
	}
	return redial(func() error { return t.NetworkTransport.RequestPreVote(id, route(id, address), request, response) })
}

// RequestVote implements [raft.Transport].
func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress, request *raft.RequestVoteRequest,
	response *raft.RequestVoteResponse,
) error {
	return redial(func() error { return t.NetworkTransport.RequestVote(id, route(id, address), request, response) })
}

// TimeoutNow implements [raft.Transport].
func (t *transport) TimeoutNow(id raft.ServerID, address raft.ServerAddress, request *raft.TimeoutNowRequest,
	response *raft.TimeoutNowResponse,
) error {
	return t.NetworkTransport.TimeoutNow(id, route(id, address), request, response)
}

// InstallSnapshot implements [raft.Transport]. The backup goes first, over a connection of its own.
func (t *transport) InstallSnapshot(id raft.ServerID, address raft.ServerAddress, request *raft.InstallSnapshotRequest,
	response *raft.InstallSnapshotResponse, content io.Reader,
) error {
	if err := t.g.sendBackup(id, address); err != nil {
		return err
	}
	return t.NetworkTransport.InstallSnapshot(id, route(id, address), request, response, content)
}
