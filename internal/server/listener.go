package server

import (
	"net"
	"strconv"
	"sync"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/httpapi"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const loopback = "127.0.0.1"

// tlsListener is the port on which other hosts, and jobs on Slurm's nodes, reach the server. Until the attribute
// listen says otherwise it is closed, or with a Slurm backend open on loopback.
type tlsListener struct {
	db       *store.Store
	identity store.Identity
	hosts    *hosts.Registry
	web      *httpapi.Server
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
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.listener == nil || (mustBePublic && !l.public) {
		return nil
	}
	return &api.Remote{Address: l.address, Fingerprint: api.Fingerprint(l.hosts.ServerCertificate())}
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
	wanted := c.Server.Listen
	if wanted == "" && len(c.Backends) > 0 {
		wanted = net.JoinHostPort(loopback, "0")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.public = c.Server.Listen != ""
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
	host, port, err := net.SplitHostPort(l.wanted)
	if err != nil {
		return err
	}
	// Many systems give their own name a loopback address, which other hosts could not reach.
	bound := host
	if net.ParseIP(host) == nil && host != "localhost" {
		bound = ""
	}
	var listener net.Listener
	if port == "0" {
		listener, err = net.Listen("tcp", net.JoinHostPort(bound, strconv.Itoa(l.identity.JobPort)))
	}
	if listener == nil || err != nil {
		listener, err = net.Listen("tcp", net.JoinHostPort(bound, port))
		if err != nil {
			return err
		}
	}
	previous := l.identity.JobPort
	l.identity.JobPort = listener.Addr().(*net.TCPAddr).Port
	l.listener, l.address = listener, net.JoinHostPort(host, strconv.Itoa(l.identity.JobPort))
	go l.web.ServeRemote(listener, l.hosts.TLSConfig()) //nolint:errcheck // It ends when the listener is closed.
	if l.identity.JobPort == previous {
		return nil
	}
	return l.db.Commit(&store.Change{Identity: &l.identity})
}
