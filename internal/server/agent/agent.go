package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/release"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/job/filecopy"
	"github.com/pbsgate/pbsgate/internal/job/peek"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/torque/entrance"
)

const (
	redialPause = time.Second
	// A certificate is renewed after a third of the time that it has left, so a host may be off for the rest.
	// The pause is bounded, in case the clock is stepped.
	longestRenewalPause = 24 * time.Hour
	renewalRetry        = time.Minute
)

// Agent is a joined host's link to its server.
type Agent struct {
	dir home.Dir
	// membership is nil on a standby server. Once the agent runs, saving guards it.
	membership *Membership
	saving     sync.Mutex
	remote     client.Port
	// news says that the servers or their leader have changed.
	news       chan struct{}
	credential atomic.Pointer[tls.Certificate]
	accounts   account.Directory
	peeks      peek.Host
	log        zerolog.Logger
	listening  chan struct{}
	// connections are those of the host's users, on its socket and at its entrance.
	connections *guard.Connections
	entrance    *entrance.Entrance
	linked      atomic.Bool
}

// New returns the agent of a host that has joined.
func New(dir home.Dir, m *Membership, log zerolog.Logger) (*Agent, error) {
	credential, err := m.credential()
	a := newAgent(dir, api.Remote{Address: m.Server, Fingerprint: m.Fingerprint}, credential, log)
	a.membership = new(*m)
	return a, err
}

// ForStandby returns the agent of a server that does not lead. It reaches nobody until [Agent.Follow] is called.
func ForStandby(dir home.Dir, fingerprint string, credential *tls.Certificate, log zerolog.Logger) *Agent {
	return newAgent(dir, api.Remote{Fingerprint: fingerprint}, credential, log)
}

func newAgent(dir home.Dir, remote api.Remote, credential *tls.Certificate, log zerolog.Logger) *Agent {
	a := &Agent{dir: dir, log: log, listening: make(chan struct{}), news: make(chan struct{}, 1)}
	a.connections = guard.NewConnections()
	a.entrance = entrance.New(entrance.Options{
		Connections: a.connections, Serve: a.relay, Reachable: a.linked.Load, Log: log,
	})
	a.remote = client.Port{Remote: remote, Certificate: a.credential.Load, Finder: client.NewFinder(remote)}
	a.remote.Finder.Changed = a.noteNews
	a.credential.Store(credential)
	return a
}

// Dial opens a stream to the server in the host's own name.
func (a *Agent) Dial(ctx context.Context, path string) (net.Conn, error) {
	server := a.remote.Client()
	defer server.Close()
	return server.OpenStream(ctx, path, nil)
}

// Listening is closed once the host's commands can reach [Agent.Run].
func (a *Agent) Listening() <-chan struct{} { return a.listening }

// Run serves until ctx ends.
func (a *Agent) Run(ctx context.Context) error {
	listener, err := unixsock.Listen(a.dir.Socket(), home.SocketMode())
	if err != nil {
		return err
	}
	defer listener.Close()
	a.noteServers()
	close(a.listening)
	ctx, stop := context.WithCancel(ctx)
	defer a.entrance.Set(api.TorqueDoor{})
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	if a.membership != nil {
		working.Go(func() { a.keepRenewing(ctx) })
	}
	working.Go(func() { a.keepNoting(ctx) })
	working.Go(func() { a.keepLinked(ctx) })
	working.Go(func() { a.entrance.Keep(ctx) })
	proxy := a.proxy()
	context.AfterFunc(ctx, func() { _ = proxy.Close() })
	if err := proxy.Serve(a.connections.Listener(listener)); ctx.Err() == nil {
		return err
	}
	return nil
}

// keepRenewing also renews at the start, since the host may have been off for long.
func (a *Agent) keepRenewing(ctx context.Context) {
	for wait := time.Duration(0); daemon.Pause(ctx, wait); {
		err := a.renew(ctx)
		expires := a.credential.Load().Leaf.NotAfter
		wait = max(min(time.Until(expires)/3, longestRenewalPause), redialPause)
		if err != nil && ctx.Err() == nil {
			a.log.Warn().Err(err).Time("expires", expires).
				Msg("The host's certificate could not be renewed. If it expires or was revoked, join the host again.")
			wait = min(wait, renewalRetry)
			if time.Now().After(expires) {
				wait = renewalRetry
			}
		}
	}
}

func (a *Agent) renew(ctx context.Context) error {
	server := a.remote.Client()
	defer server.Close()
	renewed, err := server.Renew(ctx)
	if err != nil {
		return err
	}
	return a.amendMembership(func(m *Membership) { m.Certificate = renewed.Certificate })
}

// amendMembership puts a change in force, and stores it.
func (a *Agent) amendMembership(change func(*Membership)) error {
	a.saving.Lock()
	defer a.saving.Unlock()
	// A join made while this daemon runs has a new key, which must not be written over.
	stored, err := Load(a.dir)
	if err != nil || stored == nil || string(stored.Seed) != string(a.membership.Seed) {
		return errors.Join(err, errors.New("the host's membership has changed; restart this daemon"))
	}
	change(a.membership)
	credential, err := a.membership.credential()
	if err != nil {
		return err
	}
	a.credential.Store(credential)
	if stored.Server == a.membership.Server && string(stored.Certificate) == string(a.membership.Certificate) {
		return nil
	}
	return a.membership.save(a.dir)
}

func (a *Agent) keepLinked(ctx context.Context) {
	complaint := ""
	for wait := time.Duration(0); daemon.Pause(ctx, wait); wait = redialPause {
		conn, err := a.Dial(ctx, api.HostLinkPath+"?version="+url.QueryEscape(release.Version()))
		if err == nil {
			a.log.Info().Str("server", a.remote.Finder.Known().Leader).Msg("The host is connected to the server.")
			complaint, err = "", a.serveOrders(ctx, conn)
		}
		if ctx.Err() == nil && err.Error() != complaint {
			complaint = err.Error()
			a.log.Warn().Err(err).Msg("The host has no link to the server, and keeps trying.")
		}
	}
}

// serveOrders returns why the link ended.
func (a *Agent) serveOrders(ctx context.Context, conn net.Conn) error {
	settings := yamux.DefaultConfig()
	settings.LogOutput = io.Discard
	session, err := yamux.Client(conn, settings)
	if err != nil {
		return err
	}
	defer session.Close()
	a.linked.Store(true)
	defer a.linked.Store(false)
	go a.keepHearing(session)
	for {
		stream, err := session.AcceptStreamWithContext(ctx)
		if err != nil {
			return err
		}
		go func() {
			defer stream.Close()
			var order hosts.Order
			switch err := codec.ReadSized(stream, &order); {
			case err != nil:
			case order.Peek != nil:
				peek.Serve(stream, a.peeks.Open(&a.accounts, *order.Peek))
			case order.Door != nil:
				if order.Servers != nil {
					a.Follow(*order.Servers)
				}
				a.entrance.Set(*order.Door)
				if err := a.dir.NoteDialect(order.Dialect); err != nil {
					a.log.Error().Err(err).Msg("The commands on this host cannot be told the server's dialect.")
				}
			case order.CallBack != nil:
				a.callBack(stream, order.CallBack)
			default:
				filecopy.Serve(stream, order.Order, &a.accounts)
			}
		}()
	}
}
