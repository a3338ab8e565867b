package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

const dialTimeout = 10 * time.Second

// Port is the TLS port of a server, or of whichever of several leads.
type Port struct {
	api.Remote
	// Certificate, if set, gives a joined host's present one.
	Certificate func() *tls.Certificate
	// Vouched, if set, is the UID:NAME of that host's user for whom the requests are made.
	Vouched string
	// Finder, if set, is shared with other clients, and takes the place of the address.
	Finder *Finder
}

// Client returns a client that uses no socket, and has no patience.
func (p Port) Client() *Client {
	if p.Finder == nil {
		p.Finder = NewFinder(p.Remote)
	}
	return &Client{port: &p}
}

// Dial connects to the leader. The connection is closed when another server takes the lead.
func (p Port) Dial(ctx context.Context) (net.Conn, error) {
	if p.Finder == nil {
		p.Finder = NewFinder(p.Remote)
	}
	config := trustOnly(p.Fingerprint)
	if p.Certificate != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return p.Certificate(), nil
		}
	}
	return p.Finder.dial(ctx, config)
}

func trustOnly(fingerprint string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The one certificate to trust is known, so no authority is consulted.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if api.Fingerprint(state.PeerCertificates[0].Raw) != fingerprint {
				return errors.New("another server answers there than the one that gave the token")
			}
			return nil
		},
	}
}
