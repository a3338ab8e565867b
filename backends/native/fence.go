package native

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
)

// A server may lose the lead between confirming it and writing to a node. That does no harm: a node has one link at a
// time, so it either obeys the order before it tells the next leader what it holds, or never reads it.

// confirmLimit bounds the wait for the other servers.
const confirmLimit = 15 * time.Second

// SetLead says what to confirm before a node is told anything. It is called before any node is served.
func (b *Backend) SetLead(lead backends.Lead) { b.lead = lead }

func (b *Backend) confirmLead() error {
	if b.lead.Term() == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), confirmLimit)
	defer cancel()
	return b.lead.Confirm(ctx)
}

// checkTerm refuses a node that has obeyed a later leader. What it holds would be misread.
func (b *Backend) checkTerm(name string, hello link.Hello) error {
	if term := b.lead.Term(); link.IsStale(term, hello.Term) {
		return fmt.Errorf("node %s has obeyed a leader of term %d, and this one's is %d; if that was of a cluster "+
			"which is no more, stop the node's daemon and remove the file term from its spool", name, hello.Term, term)
	}
	return nil
}

// greet returns the sender for a node's new link, on which the node is told the term before anything else.
func (b *Backend) greet(session *yamux.Session, control io.WriteCloser, hello link.Hello) *link.Sender[link.ToNode] {
	sender := link.NewSender[link.ToNode](control, hello.Version)
	sender.Clear = func() error {
		err := b.confirmLead()
		if err != nil {
			// The orders are given again when the node is back.
			_ = session.Close()
		}
		return err
	}
	if term := b.lead.Term(); term != hello.Term {
		sender.Send(link.ToNode{Term: term})
	}
	return sender
}

// taskConn is a task's stream to its node, whose end tells the node that the caller has gone.
type taskConn struct {
	net.Conn
	session *yamux.Session
	backend *Backend
}

// Close ends the whole link instead if the caller may only have left for the next leader.
func (c taskConn) Close() error {
	if c.backend.confirmLead() != nil {
		return c.session.Close()
	}
	return c.Conn.Close()
}

// awaitReturn gives an attempt's nodes time to find a server that has just begun. A command may well be there first.
func (b *Backend) awaitReturn(ctx context.Context, k backends.Key) {
	const pause = 20 * time.Millisecond
	isOnItsWay := func(slot backends.Slot) bool {
		n := b.byName[slot.Host]
		return n != nil && n.reported.IsZero() && time.Since(n.silentSince) < reconnectTime
	}
	for expected := true; expected; {
		b.mu.Lock()
		a := b.attempts[k]
		expected = a != nil && slices.ContainsFunc(a.status.Slots, isOnItsWay)
		b.mu.Unlock()
		expected = expected && daemon.Pause(ctx, pause)
	}
}
