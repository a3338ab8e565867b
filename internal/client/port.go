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

// Port is a server's TLS port.
type Port struct {
	api.Remote
	// Certificate, if set, gives a joined host's present one.
	Certificate func() *tls.Certificate
	// Vouched, if set, is the UID:NAME of that host's user for whom the requests are made.
	Vouched string
}

// Client returns a client that uses no socket.
func (p Port) Client() *Client { return &Client{port: &p} }

// Dial connects to the server.
func (p Port) Dial(ctx context.Context) (net.Conn, error) {
	config := &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The one certificate to trust is known, so no authority is consulted.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if api.Fingerprint(state.PeerCertificates[0].Raw) != p.Fingerprint {
				return errors.New("another server answers there than the one that gave the token")
			}
			return nil
		},
	}
	if p.Certificate != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return p.Certificate(), nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", p.Address)
}
