// Package apinet holds the parts of the API's client that need the net package: the server's TLS port, and streams as
// network connections. Linking it in gives [api.FromEnvironment] its way to that port.
package apinet

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

const dialTimeout = 10 * time.Second

func init() {
	api.RemoteDialer = func(r api.Remote) api.Dialer { return Port{Remote: r}.dialForClient }
}

// Port is a server's TLS port.
type Port struct {
	api.Remote
	// Certificate, if set, gives a joined host's present one.
	Certificate func() *tls.Certificate
}

// Client returns a client that uses no socket.
func (p Port) Client() *api.Client { return api.NewRemoteClient(p.Remote, p.dialForClient) }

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
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return p.Certificate(), nil }
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", p.Address)
}

// dialForClient leaves the address out of its error, since the client names it.
func (p Port) dialForClient(ctx context.Context) (api.Conn, error) {
	conn, err := p.Dial(ctx)
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return conn, err
}

// Stream is an [api.Stream] as a [net.Conn]. Its ends have no addresses of their own.
type Stream struct{ *api.Stream }

// LocalAddr implements [net.Conn].
func (Stream) LocalAddr() net.Addr { return &net.UnixAddr{Net: api.StreamProtocol} }

// RemoteAddr implements [net.Conn].
func (s Stream) RemoteAddr() net.Addr { return s.LocalAddr() }

// OpenLink opens a stream route that takes no body.
func OpenLink(ctx context.Context, client *api.Client, path string) (net.Conn, error) {
	stream, err := client.OpenStream(ctx, path, nil)
	if err != nil {
		return nil, err
	}
	return Stream{stream}, nil
}
