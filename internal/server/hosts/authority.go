package hosts

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"math/big"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// clockSkew is how far behind the server's a host's clock may be.
const clockSkew = time.Hour

// never is the end of a certificate that needs none.
var never = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// Authority holds a cluster's keys. All follow from its secret, so a restored database brings them back, and several
// servers have the same.
type Authority struct {
	// server is known to its clients by its fingerprint, and so needs neither names nor an end.
	server tls.Certificate
	issuer tls.Certificate
	// peer is what one server shows to another. No host is ever issued its key.
	peer tls.Certificate
}

// NewAuthority returns the same keys for the same secret.
func NewAuthority(secret []byte) (*Authority, error) {
	server, serverErr := selfSigned(secret, "server", x509.Certificate{})
	peer, peerErr := selfSigned(secret, "peer", x509.Certificate{})
	issuer, err := selfSigned(secret, "hosts",
		x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return &Authority{server: server, issuer: issuer, peer: peer}, errors.Join(serverErr, peerErr, err)
}

// selfSigned returns the same certificate for the same secret and purpose.
func selfSigned(secret []byte, purpose string, template x509.Certificate) (tls.Certificate, error) {
	seed := sha256.Sum256(append([]byte(purpose+" key "), secret...))
	key := ed25519.NewKeyFromSeed(seed[:])
	template.SerialNumber, template.Subject = big.NewInt(1), pkix.Name{CommonName: "pbsgate " + purpose}
	template.NotBefore, template.NotAfter = time.Unix(0, 0), never
	der, err := x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func (a *Authority) issue(name string, key ed25519.PublicKey, expires time.Time) ([]byte, error) {
	return x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-clockSkew), NotAfter: expires,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a.issuer.Leaf, key, a.issuer.PrivateKey)
}

// CertifyServer returns a server's certificate as a joined host. It needs no end: a server can make itself another.
func (a *Authority) CertifyServer(name string, key ed25519.PrivateKey) (*tls.Certificate, error) {
	der, err := a.issue(name, key.Public().(ed25519.PublicKey), never)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// TLSConfig is for a server's port. A client without a certificate gets only as far as its token takes it, and only
// another server can agree on one of the protocols.
func (a *Authority) TLSConfig(peerProtocols ...string) *tls.Config {
	public := &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{a.server}, SessionTicketsDisabled: true,
		ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: x509.NewCertPool(),
	}
	peers := public.Clone()
	peers.NextProtos, peers.ClientCAs = peerProtocols, nil
	peers.ClientAuth, peers.VerifyConnection = tls.RequireAnyClientCert, demand(a.peer)
	public.ClientCAs.AddCert(a.issuer.Leaf)
	public.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if slices.ContainsFunc(hello.SupportedProtos, func(p string) bool { return slices.Contains(peerProtocols, p) }) {
			return peers, nil
		}
		return nil, nil
	}
	return public
}

// PeerConfig is for connecting to another server.
func (a *Authority) PeerConfig(protocol string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{a.peer}, NextProtos: []string{protocol},
		// The one key to trust is known, so no authority is consulted.
		InsecureSkipVerify: true, VerifyConnection: demand(a.server),
	}
}

func demand(wanted tls.Certificate) func(tls.ConnectionState) error {
	key := wanted.Leaf.PublicKey.(ed25519.PublicKey)
	return func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 || !key.Equal(state.PeerCertificates[0].PublicKey) {
			return errors.New("the other end is no server of this cluster")
		}
		return nil
	}
}

// Fingerprint is that of the servers' certificate.
func (a *Authority) Fingerprint() string { return api.Fingerprint(a.server.Certificate[0]) }
