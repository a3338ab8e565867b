package native

import (
	"context"
	"errors"
	"net"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/peek"
)

var _ peek.Backend = (*Backend)(nil)

// OutputSite implements [peek.Backend]. The node's daemon knows its own spool.
func (b *Backend) OutputSite(a *backends.Attempt, _ account.User, host string) peek.Site {
	b.mu.Lock()
	defer b.mu.Unlock()
	n, key := b.byName[host], link.Key(a.Key)
	return peek.Site{
		Site: jobenv.Site{Attempt: jobenv.AttemptName(a.Spec, a.Key), Host: host, Joined: n != nil && n.facts.Joined},
		Dial: func(target peek.Target) (net.Conn, error) { return b.dialToPeek(host, key, target) },
	}
}

func (b *Backend) dialToPeek(host string, k link.Key, target peek.Target) (net.Conn, error) {
	b.awaitReturn(context.Background(), backends.Key(k))
	b.mu.Lock()
	n := b.byName[host]
	if n == nil || n.session == nil {
		b.mu.Unlock()
		return nil, errors.New("its daemon is not connected to the server")
	}
	session, version := n.session, n.version
	b.mu.Unlock()
	if version < link.Current {
		return nil, errors.New("its daemon is of an older release; upgrade it")
	}
	return b.openStream(session, version, link.Opening{Start: link.Start{Key: k}, Peek: &target})
}
