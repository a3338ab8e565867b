package server

import (
	"net"
	"sync"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/server/group"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const loopback = "127.0.0.1"

// tlsListener is the port on which other hosts, and jobs on Slurm's nodes, reach the server. Until the attribute
// listen says otherwise it is closed, or with a Slurm backend open on loopback. One of several servers has a port
// that never moves, and this only names it.
type tlsListener struct {
	db       *store.Store
	identity store.Identity
	servers  *group.Group
	log      zerolog.Logger

	// mu guards all below.
	mu       sync.Mutex
	wanted   string
	listener net.Listener
	address  string
	// public is set if the site has chosen the address.
	public bool
}

// remote returns how to reach the port, or nil if it is closed, or if it must be public and is not.
func (l *tlsListener) remote(mustBePublic bool) *api.Remote {
	if l.servers.IsSeveral() {
		return &api.Remote{Address: l.servers.Addresses(), Fingerprint: l.servers.Fingerprint()}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil || (mustBePublic && !l.public) {
		return nil
	}
	return &api.Remote{Address: l.address, Fingerprint: l.servers.Fingerprint()}
}

// ownAddress returns where other hosts reach this server, or nothing.
func (l *tlsListener) ownAddress() string {
	if remote := l.remote(true); remote != nil {
		return remote.Addresses()[0]
	}
	return ""
}

// access returns the value that lets the job with this token in, or nothing.
func (l *tlsListener) access(token string) string {
	remote := l.remote(false)
	if token == "" || remote == nil {
		return ""
	}
	remote.Token = token
	return remote.String()
}

func (l *tlsListener) configure(c *config.Config) {
	if l.servers.IsSeveral() {
		return
	}
	wanted := c.Server.Listen
	if wanted == "" && l.servers.Home.IsLocalServer() {
		wanted = net.JoinHostPort(group.LocalHost(0), "0")
	}
	public := wanted != ""
	if wanted == "" && len(c.Backends) > 0 {
		wanted = net.JoinHostPort(loopback, "0")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.public = public
	if wanted == l.wanted {
		return
	}
	if l.listener != nil {
		_ = l.listener.Close()
	}
	l.wanted, l.listener = wanted, nil
	if wanted == "" {
		return
	}
	if err := l.listen(); err != nil {
		l.wanted = ""
		l.log.Error().Err(err).
			Msg("Other hosts cannot reach the server. Set listen to an address of this host and a free port.")
	}
}

// listen takes port 0 as the port of last time, if that is free, so that running jobs find a restarted server.
func (l *tlsListener) listen() error {
	previous := l.identity.JobPort
	listener, address, err := group.Listen(l.wanted, previous)
	if err != nil {
		return err
	}
	l.identity.JobPort = listener.Addr().(*net.TCPAddr).Port
	l.listener, l.address = listener, address
	go l.servers.Port.Serve(listener)
	if l.identity.JobPort == previous {
		return nil
	}
	return l.db.Commit(&store.Change{Identity: &l.identity})
}
