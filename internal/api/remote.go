package api

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"net"
	"os"
	"strings"
	"time"
)

// JobAccessVariable tells the commands inside a job how to reach the server from a host without its socket.
// The value is "HOST:PORT,FINGERPRINT,TOKEN".
const JobAccessVariable = "PBSGATE_ACCESS"

// JobAccess returns a value for [JobAccessVariable].
func JobAccess(address string, certificate []byte, token string) string {
	return address + "," + fingerprint(certificate) + "," + token
}

func fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

type remote struct{ address, fingerprint, token string }

func remoteFromEnvironment() *remote {
	parts := strings.Split(os.Getenv(JobAccessVariable), ",")
	if len(parts) != 3 {
		return nil
	}
	return &remote{parts[0], parts[1], parts[2]}
}

func (r *remote) dial(ctx context.Context) (net.Conn, error) {
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: 10 * time.Second},
		Config: &tls.Config{
			MinVersion: tls.VersionTLS13,
			// The job was handed the one certificate to trust, so no authority is consulted.
			InsecureSkipVerify: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				if fingerprint(state.PeerCertificates[0].Raw) != r.fingerprint {
					return errors.New(r.address + " is not the server that started this job")
				}
				return nil
			},
		},
	}
	return dialer.DialContext(ctx, "tcp", r.address)
}
