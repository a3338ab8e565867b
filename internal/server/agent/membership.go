// Package agent is what runs on a joined host besides its jobs. It answers the host's commands on a local socket and
// passes them to the server over mutual TLS, vouching for their users; it keeps the host's certificate fresh; and it
// copies jobs' files to and from the host.
package agent

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// membershipVersion 1 had one address in Server.
const membershipVersion = 2

// joinPatience lets a join outlast an election.
const joinPatience = time.Second

// Membership is what a host keeps of having joined.
type Membership struct {
	Version int          `json:"version"`
	Name    string       `json:"name"`
	Role    api.HostRole `json:"role"`
	// Server has the addresses of all servers, as [api.Remote] has.
	Server      string `json:"server"`
	Fingerprint string `json:"fingerprint"`
	Seed        []byte `json:"key_seed"`
	Certificate []byte `json:"certificate"`
}

// Join makes this host a member of the cluster that gave the token. Of a reusable invitation's names it asks for the
// given one, or else the host's own.
func Join(ctx context.Context, dir home.Dir, token, name string) (*Membership, error) {
	remote := api.ParseRemote(string(text.Clean([]byte(token))))
	if remote == nil {
		return nil, errors.New("that is not a token; copy the whole of what 'pbsgate hosts invite' printed on the server")
	}
	if _, err := os.Stat(dir.Database()); err == nil {
		return nil, fmt.Errorf("%s is a server's own folder; set %s to another", dir, home.Variable)
	}
	if err := dir.Create(); err != nil {
		return nil, err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	if name == "" && strings.HasPrefix(remote.Token, api.ReusableMark) {
		if name, err = os.Hostname(); err != nil {
			return nil, err
		}
	}
	server := client.Port{Remote: *remote}.Client()
	defer server.Close()
	server.Patience = joinPatience
	joined, err := server.Join(ctx, api.Join{PublicKey: public, Cores: runtime.NumCPU(), Name: name})
	if err != nil {
		return nil, err
	}
	m := &Membership{
		membershipVersion, joined.Name, joined.Role, remote.Address, remote.Fingerprint, private.Seed(), joined.Certificate,
	}
	return m, m.save(dir)
}

// Load returns the host's membership, or nil if it has not joined.
func Load(dir home.Dir) (*Membership, error) {
	data, err := os.ReadFile(dir.Membership())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var m Membership
	err = json.Unmarshal(data, &m)
	if err == nil && m.Version > membershipVersion {
		return nil, fmt.Errorf("%s has format %d, and this pbsgate reads up to %d; run the newer pbsgate that wrote it",
			dir.Membership(), m.Version, membershipVersion)
	}
	if err == nil {
		_, err = m.credential()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); join this host again", dir.Membership(), err)
	}
	return &m, nil
}

func (m *Membership) credential() (*tls.Certificate, error) {
	if len(m.Seed) != ed25519.SeedSize {
		return nil, errors.New("the key has the wrong length")
	}
	leaf, err := x509.ParseCertificate(m.Certificate)
	return &tls.Certificate{
		Certificate: [][]byte{m.Certificate}, PrivateKey: ed25519.NewKeyFromSeed(m.Seed), Leaf: leaf,
	}, err
}

func (m *Membership) save(dir home.Dir) error {
	m.Version = membershipVersion
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return home.ReplaceFile(dir.Membership(), data, 0o600)
}
