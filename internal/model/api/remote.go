package api

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"unicode"
)

// JobAccessVariable tells the commands inside a job how to reach the server from a host without its socket.
// The value is a [Remote] as text.
const JobAccessVariable = "PBSGATE_ACCESS"

// Remote is a server's TLS port, and what to show there.
type Remote struct {
	Address string
	// Fingerprint is that of the server's certificate, which is the only one trusted.
	Fingerprint string
	// Token is a job's or an invitation's.
	Token string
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
	if len(parts) != 3 || strings.ContainsFunc(parts[2], unicode.IsControl) {
		return nil
	}
	return &Remote{Address: parts[0], Fingerprint: parts[1], Token: parts[2]}
}
