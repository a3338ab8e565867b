package hosts

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"time"
)

// clockSkew is how far behind the server's a host's clock may be.
const clockSkew = time.Hour

// authority holds the server's two keys. Both follow from its secret, so a restored database brings them back.
type authority struct {
	// server is known to its clients by its fingerprint, and so needs neither names nor an end.
	server tls.Certificate
	issuer tls.Certificate
}

func newAuthority(secret []byte) (*authority, error) {
	server, err := selfSigned(secret, "server", x509.Certificate{})
	if err != nil {
		return nil, err
	}
	issuer, err := selfSigned(secret, "hosts",
		x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign})
	return &authority{server, issuer}, err
}

// selfSigned returns the same certificate for the same secret and purpose.
func selfSigned(secret []byte, purpose string, template x509.Certificate) (tls.Certificate, error) {
	seed := sha256.Sum256(append([]byte(purpose+" key "), secret...))
	key := ed25519.NewKeyFromSeed(seed[:])
	template.SerialNumber, template.Subject = big.NewInt(1), pkix.Name{CommonName: "pbsgate " + purpose}
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	der, err := x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func (a *authority) issue(name string, key ed25519.PublicKey, expires time.Time) ([]byte, error) {
	return x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-clockSkew), NotAfter: expires,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a.issuer.Leaf, key, a.issuer.PrivateKey)
}

// TLSConfig is for the server's port. A client without a certificate gets only as far as its token takes it.
func (r *Registry) TLSConfig() *tls.Config {
	issuers := x509.NewCertPool()
	issuers.AddCert(r.authority.issuer.Leaf)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{r.authority.server}, SessionTicketsDisabled: true,
		ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: issuers,
	}
}

// ServerCertificate returns the server's certificate in DER.
func (r *Registry) ServerCertificate() []byte { return r.authority.server.Certificate[0] }
