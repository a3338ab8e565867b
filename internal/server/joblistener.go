package server

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/config"
	"github.com/pbsgate/pbsgate/internal/store"
)

const loopback = "127.0.0.1"

// jobListener is the TLS port on which jobs on Slurm's nodes reach the server. It is open only while there is a
// Slurm backend, and only on loopback until job_listen says otherwise.
type jobListener struct {
	db       *store.Store
	identity store.Identity
	web      *http.Server
	log      zerolog.Logger

	// mu guards all below.
	mu          sync.Mutex
	wanted      string
	listener    net.Listener
	address     string
	certificate []byte
}

// access returns the value that lets the job with this token in, or nothing.
func (l *jobListener) access(token string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if token == "" || l.listener == nil {
		return ""
	}
	return api.JobAccess(l.address, l.certificate, token)
}

func (l *jobListener) configure(c *config.Config) {
	wanted := c.Server.JobListen
	if len(c.Backends) == 0 {
		wanted = ""
	} else if wanted == "" {
		wanted = net.JoinHostPort(loopback, "0")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if wanted == l.wanted {
		return
	}
	if l.listener != nil {
		_ = l.listener.Close()
	}
	if l.wanted, l.listener = wanted, nil; wanted == "" {
		return
	}
	if err := l.listen(); err != nil {
		l.wanted = ""
		l.log.Error().Err(err).Msg("Jobs on Slurm's nodes cannot reach the server. Set job_listen to an address of this host and a free port.")
	}
}

// listen takes port 0 as the port of last time, if that is free, so that running jobs find a restarted server.
func (l *jobListener) listen() error {
	host, port, err := net.SplitHostPort(l.wanted)
	if err != nil {
		return err
	}
	var listener net.Listener
	if port == "0" {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(l.identity.JobPort)))
	}
	if listener == nil || err != nil {
		if listener, err = net.Listen("tcp", l.wanted); err != nil {
			return err
		}
	}
	certificate, err := selfSigned(l.identity.Secret)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	l.identity.JobPort = listener.Addr().(*net.TCPAddr).Port
	l.listener, l.address, l.certificate = listener, net.JoinHostPort(host, strconv.Itoa(l.identity.JobPort)), certificate.Certificate[0]
	secured := tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13})
	go l.web.Serve(secured) //nolint:errcheck // It ends when the listener is closed.
	return l.db.Commit(&store.Change{Identity: &l.identity})
}

// selfSigned returns the same certificate for the same secret. Jobs know it by its fingerprint, so it needs no names.
func selfSigned(secret []byte) (tls.Certificate, error) {
	seed := sha256.Sum256(append([]byte("job listener key "), secret...))
	key := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
