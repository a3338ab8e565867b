package native

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/release"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/translate"
)

// HasNode reports whether a node of that name is configured.
func (b *Backend) HasNode(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.byName[name] != nil
}

// ServeNode talks to a node's daemon until the connection ends. The caller must have made sure who is connecting.
func (b *Backend) ServeNode(name string, conn net.Conn) error {
	heard := &heardConn{Conn: conn}
	session, err := link.Multiplex(heard, true)
	if err != nil {
		return err
	}
	defer session.Close()
	control, err := session.Accept()
	if err != nil {
		return err
	}
	decoder := codec.NewDecoder(control)
	hello, err := link.ReadHello(decoder)
	if err != nil {
		return err
	}
	if err := b.checkTerm(name, hello); err != nil {
		return err
	}
	var n *node
	b.update(func() {
		n = b.byName[name]
		if n == nil {
			return
		}
		if n.session != nil {
			go n.session.Close() //nolint:errcheck // The new connection replaces it.
		}
		n.session, n.sender, n.version = session, b.greet(session, control, hello), hello.Version
		n.facts, n.reported, n.release = hello.Facts, time.Now(), release.Heard(hello.Release)
		n.leftovers = map[link.Key]bool{}
		b.inventory.updateNode(n)
		b.noteVersion(n)
		n.heard, n.overdue, n.answered = heard, false, time.Now()
		b.reconcile(n, hello.Held)
		b.noteAnswer(n, n.answered)
		b.review(n)
	})
	if n == nil {
		return errors.New("no such node is configured")
	}
	b.log.Info().Str("node", name).Msg("A node is up.")
	for err == nil {
		var m link.FromNode
		err = decoder.Decode(hello.Version.Wrap(&m))
		b.update(func() {
			switch {
			case n.session != session:
			case err != nil:
				b.markDown(n)
			case m.Report != nil:
				b.hear(n, *m.Report)
			case m.Facts != nil:
				old := n.facts
				n.facts, n.reported = *m.Facts, time.Now()
				if old.Health != n.facts.Health || old.Memory != n.facts.Memory || old.GPUs != n.facts.GPUs {
					b.inventory.updateNode(n)
					b.review(n)
				}
			}
		})
	}
	return nil
}

func (b *Backend) markDown(n *node) {
	n.session, n.sender, n.silentSince = nil, nil, time.Now()
	b.silent[n] = true
	b.review(n)
	b.log.Warn().Str("node", n.Name).Int("jobs", len(n.tenants)).Msg("A node is down and gets no new jobs. " +
		"Its jobs keep their state until it is back, or node_requeue_delay has passed.")
	b.startUnsent(n)
	for _, a := range n.tenantList() {
		if a.lead() != n.Name {
			b.reviewSister(a, n.Name)
		}
	}
}

// OpenTask returns a connection to the attempt's supervisor on one of its hosts, which takes one task.
func (b *Backend) OpenTask(k backends.Key, host string) (net.Conn, error) {
	b.awaitReturn(context.Background(), k)
	b.mu.Lock()
	a := b.attempts[k]
	if a == nil || (a.report.Phase != "" && !a.report.Phase.Open()) {
		b.mu.Unlock()
		return nil, errNotRunning
	}
	i := slices.IndexFunc(a.status.Slots, func(s backends.Slot) bool { return translate.SameHost(s.Host, host) })
	if i < 0 || !b.isUp(a.status.Slots[i].Host) {
		b.mu.Unlock()
		return nil, fmt.Errorf("%s is not one of the job's nodes, or is down", host)
	}
	n := b.byName[a.status.Slots[i].Host]
	session, version, start := n.session, n.version, a.startOn(n, backends.Payload{})
	b.mu.Unlock()
	stream, err := b.openStream(session, version, link.Opening{Start: start})
	if err != nil {
		return nil, err
	}
	return taskConn{stream, session, b}, nil
}

func (b *Backend) openStream(session *yamux.Session, version link.Version, opening link.Opening) (net.Conn, error) {
	if session == nil {
		return nil, errors.New("the node is down")
	}
	if err := b.confirmLead(); err != nil {
		return nil, err
	}
	opening.Term = b.lead.Term()
	stream, err := session.Open()
	if err != nil {
		return nil, err
	}
	if err := codec.WriteSized(stream, version.Wrap(&opening)); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return stream, nil
}

// Keepers returns the nodes that have last said that they keep undelivered output of a user's.
func (b *Backend) Keepers(uid uint32) []undelivered.Keeper {
	b.mu.Lock()
	defer b.mu.Unlock()
	var keepers []undelivered.Keeper
	for _, n := range b.nodes {
		if slices.Contains(n.facts.KeepsFor, uid) {
			session, version := n.session, n.version
			dial := func() (net.Conn, error) { return b.openStream(session, version, link.Opening{Undelivered: true}) }
			keepers = append(keepers, undelivered.Remote{Node: n.Name, Dial: dial})
		}
	}
	return keepers
}
