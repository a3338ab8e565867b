// Package hosts is the server's record of the other hosts: who may join, who has, and who is connected.
//
// A host joins with an invitation that names it, expires soon and works once. It gets a certificate for a key that
// never leaves it. Every request is checked against the record, so a revocation needs no list of certificates.
package hosts

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const maxInvitationTime = 24 * time.Hour

// Registry is safe for concurrent use.
type Registry struct {
	db        *store.Store
	secret    []byte
	authority *authority

	// writing is held while a record is changed, and keeps two joins from using one invitation.
	writing sync.Mutex
	// mu guards members. Every request of a host needs it, so it is never held while the disk is written.
	// A change to a member's record needs both locks, and reading it either.
	mu      sync.Mutex
	members map[string]*member
}

type member struct {
	store.Host
	// trusted ends when the host is revoked, or joins anew with another key.
	trusted  context.Context
	distrust context.CancelFunc
	session  *yamux.Session
}

// Peer is a host whose certificate has been checked.
type Peer struct {
	Name string
	Role api.HostRole
	// Trusted ends when the host no longer is.
	Trusted context.Context
}

// Open loads the registry of the server that has the given secret.
func Open(db *store.Store, secret []byte) (*Registry, error) {
	authority, err := newAuthority(secret)
	if err != nil {
		return nil, err
	}
	records, err := db.Hosts()
	r := &Registry{db: db, secret: secret, authority: authority, members: map[string]*member{}}
	for _, record := range records {
		r.replace(record)
	}
	return r, err
}

// replace ends all trust in the host's earlier key.
func (r *Registry) replace(record store.Host) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.members[record.Name]; old != nil {
		old.distrust()
	}
	m := &member{Host: record}
	m.trusted, m.distrust = context.WithCancel(context.Background())
	r.members[record.Name] = m
}

func (r *Registry) generation(name string) int {
	if m := r.members[name]; m != nil {
		return m.Generation
	}
	return 0
}

func (r *Registry) sign(name string, role api.HostRole, expires int64) string {
	claims := fmt.Sprintf("%s:%s:%d", name, role, expires)
	mac := hmac.New(sha256.New, r.secret)
	fmt.Fprintf(mac, "invitation %s %d", claims, r.generation(name))
	return claims + ":" + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Invite returns the secret with which the named host can join.
func (r *Registry) Invite(invite api.Invite) (string, error) {
	valid := time.Duration(invite.Seconds) * time.Second
	if (invite.Role != api.NodeHost && invite.Role != api.SubmitHost) || invite.Seconds < 1 ||
		invite.Seconds > int(maxInvitationTime.Seconds()) {
		return "", pbs.Refusef(pbs.InvalidRequest, "the role is node or submit, and an invitation holds for 1 s to %v",
			maxInvitationTime)
	}
	if err := config.CheckHostName("host", invite.Name); err != nil {
		return "", err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sign(invite.Name, invite.Role, time.Now().Add(valid).Unix()), nil
}

// invited returns the record that an open invitation is for.
func (r *Registry) invited(secret string) (store.Host, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	claims := append(strings.Split(secret, ":"), "", "")
	name, role := claims[0], api.HostRole(claims[1])
	expires, _ := strconv.ParseInt(claims[2], 10, 64)
	if !hmac.Equal([]byte(secret), []byte(r.sign(name, role, expires))) || time.Now().Unix() > expires {
		return store.Host{}, pbs.Refusef(pbs.Unauthorized,
			"the token is wrong, used or expired; make a new one with 'pbsgate hosts invite' on the server")
	}
	return store.Host{Name: name, Role: string(role), Generation: r.generation(name) + 1}, nil
}

// Join uses up an invitation. It calls admit before that, and changes nothing if admit fails.
func (r *Registry) Join(
	secret string, key ed25519.PublicKey, lifetime time.Duration, admit func(string, api.HostRole) error,
) (*api.Membership, error) {
	record, err := r.invited(secret)
	if err != nil {
		return nil, err
	}
	if len(key) != ed25519.PublicKeySize {
		return nil, pbs.Refusef(pbs.InvalidRequest, "the key is not an Ed25519 key")
	}
	// No lock is held here, so that hosts that join together share a commit.
	admitted := admit(record.Name, api.HostRole(record.Role))

	r.writing.Lock()
	defer r.writing.Unlock()
	// The invitation may have been used or voided meanwhile.
	if _, err := r.invited(secret); err != nil || admitted != nil {
		return nil, cmp.Or(err, admitted)
	}
	record.PublicKey = key
	membership, err := r.certify(&record, lifetime)
	if err == nil {
		r.replace(record)
	}
	return membership, err
}

func (r *Registry) certify(record *store.Host, lifetime time.Duration) (*api.Membership, error) {
	expires := time.Now().Add(lifetime)
	certificate, err := r.authority.issue(record.Name, record.PublicKey, expires)
	if err != nil {
		return nil, err
	}
	record.Expires = expires.Unix()
	return &api.Membership{
		Name: record.Name, Role: api.HostRole(record.Role), Certificate: certificate,
	}, r.db.SaveHost(*record)
}

func notMember(name string) error {
	return pbs.Refusef(pbs.BadHost, "the certificate of host %s has been revoked, replaced or has expired; join it again",
		name)
}

// Renew returns a new certificate for a host's key.
func (r *Registry) Renew(peer *Peer, lifetime time.Duration) (*api.Membership, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if peer.Trusted.Err() != nil {
		return nil, notMember(peer.Name)
	}
	m := r.members[peer.Name]
	record := m.Host
	membership, err := r.certify(&record, lifetime)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		m.Host = record
	}
	return membership, err
}

// Identify returns the host of a certificate that TLS has verified.
func (r *Registry) Identify(certificate *x509.Certificate) (*Peer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.members[certificate.Subject.CommonName]
	if m == nil || !ed25519.PublicKey(m.PublicKey).Equal(certificate.PublicKey) || time.Now().After(certificate.NotAfter) {
		return nil, notMember(certificate.Subject.CommonName)
	}
	return &Peer{m.Name, api.HostRole(m.Role), m.trusted}, nil
}

// Revoke shuts a host out, and voids the invitations that are open for its name.
func (r *Registry) Revoke(name string) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	m := r.members[name]
	if m == nil {
		return pbs.Refusef(pbs.UnknownNode, "no host named %s has joined", name)
	}
	record := store.Host{Name: name, Role: m.Role, Generation: m.Generation + 1}
	err := r.db.SaveHost(record)
	if err == nil {
		r.replace(record)
	}
	return err
}

// List returns the hosts by name.
func (r *Registry) List() []api.Host {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := []api.Host{}
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		m := r.members[name]
		list = append(list, api.Host{
			Name: name, Role: api.HostRole(m.Role), Connected: m.session != nil && !m.session.IsClosed(),
			Revoked: m.PublicKey == nil, Expires: m.Expires,
		})
	}
	return list
}

// Serve holds a host's link until it ends.
func (r *Registry) Serve(peer *Peer, conn net.Conn) error {
	settings := yamux.DefaultConfig()
	settings.LogOutput = io.Discard
	session, err := yamux.Server(conn, settings)
	if err != nil {
		return err
	}
	r.mu.Lock()
	if peer.Trusted.Err() == nil {
		r.members[peer.Name].session = session
	}
	r.mu.Unlock()
	<-session.CloseChan()
	return nil
}

// Dial opens a stream to a host's daemon.
func (r *Registry) Dial(name string) (net.Conn, error) {
	r.mu.Lock()
	var session *yamux.Session
	if m := r.members[name]; m != nil {
		session = m.session
	}
	r.mu.Unlock()
	if session == nil || session.IsClosed() {
		return nil, fmt.Errorf("the daemon on %s is not connected", name)
	}
	return session.Open()
}
