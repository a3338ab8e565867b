package api

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"net"
	"strings"
	"time"
)

// JobAccessVariable tells the commands inside a job how to reach the server from a host without its socket.
// The value is a [Remote] as text.
const JobAccessVariable = "PBSGATE_ACCESS"

const dialTimeout = 10 * time.Second

// Remote is a server's TLS port, and what to show there.
type Remote struct {
	Address string
	// Fingerprint is that of the server's certificate, which is the only one trusted.
	Fingerprint string
	// Token is a job's or an invitation's. Certificate, if set, gives a joined host's present one.
	Token       string
	Certificate func() *tls.Certificate
}

// Fingerprint returns the fingerprint of a certificate in DER.
func Fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

// String returns "HOST:PORT,FINGERPRINT,TOKEN".
func (r Remote) String() string { return r.Address + "," + r.Fingerprint + "," + r.Token }

// ParseRemote reads what [Remote.String] wrote, and returns nil for anything else.
func ParseRemote(text string) *Remote {
	parts := strings.Split(strings.TrimSpace(text), ",")
	if len(parts) != 3 {
		return nil
	}
	return &Remote{Address: parts[0], Fingerprint: parts[1], Token: parts[2]}
}

// NewRemoteClient returns a client that uses no socket.
func NewRemoteClient(r *Remote) *Client { return &Client{remote: r} }

// Dial connects to the server.
func (r *Remote) Dial(ctx context.Context) (net.Conn, error) {
	config := &tls.Config{
		MinVersion: tls.VersionTLS13,
		// The one certificate to trust is known, so no authority is consulted.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if Fingerprint(state.PeerCertificates[0].Raw) != r.Fingerprint {
				return errors.New("another server answers there than the one that gave the token")
			}
			return nil
		},
	}
	if r.Certificate != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return r.Certificate(), nil }
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", r.Address)
}
