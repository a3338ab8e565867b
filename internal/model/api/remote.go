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

// JobServersFile is in the folder of a job on Slurm, if there are several servers. It has their present addresses.
const JobServersFile = "addresses"

// jobServersFormat is that file's first word.
const jobServersFormat = "addresses1 "

// JobServers returns the content of that file, for addresses as [Remote] has them.
func JobServers(addresses string) string { return jobServersFormat + addresses + "\n" }

// ParseJobServers reads what [JobServers] wrote, and returns nil for anything else.
func ParseJobServers(text string) []string {
	addresses, known := strings.CutPrefix(strings.TrimSpace(text), jobServersFormat)
	if !known {
		return nil
	}
	return Remote{Address: addresses}.Addresses()
}

// Remote is a server's TLS port, and what to show there.
type Remote struct {
	// Address is HOST:PORT, or those of several servers with commas between them.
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

// Addresses returns each server's.
func (r Remote) Addresses() []string { return strings.Split(r.Address, ",") }

// String returns "ADDRESS,FINGERPRINT,TOKEN".
func (r Remote) String() string { return r.Address + "," + r.Fingerprint + "," + r.Token }

// ParseRemote reads what [Remote.String] wrote, and returns nil for anything else.
func ParseRemote(text string) *Remote {
	parts := strings.Split(strings.TrimSpace(text), ",")
	last := len(parts) - 1
	if last < 2 || strings.ContainsFunc(parts[last], unicode.IsControl) {
		return nil
	}
	return &Remote{Address: strings.Join(parts[:last-1], ","), Fingerprint: parts[last-1], Token: parts[last]}
}
