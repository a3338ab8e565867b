// Package hosts is the server's record of the other hosts: who may join, who has, and who is connected.
//
// A host joins with an invitation that names it. That either expires soon and works once, or is reusable, for hosts
// that lose their key at each boot; a reusable one never takes the place of a host that is connected. The host gets a
// certificate for a key that never leaves it. Every request is checked against the record, so a revocation needs no
// list of certificates.
package hosts

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/internal/base/release"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Registry is safe for concurrent use.
type Registry struct {
	db        *store.Store
	secret    []byte
	authority *Authority
	opened    time.Time

	// writing is held while a record is changed, and keeps two joins from using one invitation.
	writing sync.Mutex
	// mu guards the three maps. Every request of a host needs it, so it is never held while the disk is written.
	// A change to a record needs both locks, and reading it either.
	mu          sync.Mutex
	members     map[string]*member
	invitations map[string]*reusable
	// serverHosts has those of the members that are trusted servers.
	serverHosts map[string]*member
	// mu guards these too. toldChanged is closed when door, dialect or servers is replaced.
	door        api.TorqueDoor
	dialect     string
	servers     api.Leadership
	toldChanged chan struct{}
	// leader names this server and its machine, if there are several.
	leader struct{ Name, Machine string }
}

type member struct {
	store.Host
	// trusted ends when the host is revoked, or joins anew with another key.
	trusted  context.Context
	distrust context.CancelFunc
	session  *yamux.Session
	version  string
	// expected is set for a host that may have been connected to the last run of the server, and has not been to this
	// one. arrived is closed when it is cleared.
	expected bool
	arrived  chan struct{}
}

// Peer is a host whose certificate has been checked.
type Peer struct {
	Name string
	Role api.HostRole
	// Machine is the name of a server's host.
	Machine string
	// Trusted ends when the host no longer is.
	Trusted context.Context
}

// Open loads the registry of the server that has the given secret.
func Open(db *store.Store, secret []byte) (*Registry, error) {
	authority, err := NewAuthority(secret)
	if err != nil {
		return nil, err
	}
	records, err := db.Hosts()
	if err != nil {
		return nil, err
	}
	r := &Registry{
		db: db, secret: secret, authority: authority, opened: time.Now(),
		members: map[string]*member{}, invitations: map[string]*reusable{}, toldChanged: make(chan struct{}),
		serverHosts: map[string]*member{},
	}
	for _, record := range records {
		r.replace(record)
		r.members[record.Name].expected = record.PublicKey != nil
	}
	invitations, err := db.Invitations()
	if err != nil {
		return nil, err
	}
	for _, record := range invitations {
		r.invitations[record.ID], err = newReusable(record)
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// replace ends all trust in the host's earlier key.
func (r *Registry) replace(record store.Host) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.members[record.Name]; old != nil {
		old.distrust()
	}
	m := &member{Host: record, arrived: make(chan struct{})}
	m.trusted, m.distrust = context.WithCancel(context.Background())
	r.members[record.Name] = m
	delete(r.serverHosts, record.Name)
	if m.isServer() {
		r.serverHosts[record.Name] = m
	}
}

func (r *Registry) generation(name string) int {
	if m := r.members[name]; m != nil {
		return m.Generation
	}
	return 0
}

func (r *Registry) certify(record *store.Host, lifetime time.Duration) (*api.Membership, error) {
	expires := time.Now().Add(lifetime)
	certificate, err := r.authority.issue(record.Name, record.PublicKey, expires)
	if err != nil {
		return nil, err
	}
	if api.HostRole(record.Role) != api.ServerHost {
		record.Expires = expires.Unix()
	}
	return &api.Membership{
		Name: record.Name, Role: api.HostRole(record.Role), Certificate: certificate,
	}, r.db.SaveHost(*record)
}

// NotMember returns the refusal of a host that is not trusted.
func NotMember(name string) error {
	return pbs.Refusef(pbs.BadHost, "the certificate of host %s has been revoked, replaced or has expired; join it again",
		name)
}

// Renew returns a new certificate for a host's key.
func (r *Registry) Renew(peer *Peer, lifetime time.Duration) (*api.Membership, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	if peer.Trusted.Err() != nil {
		return nil, NotMember(peer.Name)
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
		return nil, NotMember(certificate.Subject.CommonName)
	}
	return &Peer{m.Name, api.HostRole(m.Role), m.Machine, m.trusted}, nil
}

// Revoke shuts a host out, and voids the invitations that are open for its name.
func (r *Registry) Revoke(name string) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	found, err := r.findMember(name)
	if err != nil {
		return err
	}
	name = cmp.Or(found, name)
	record := store.Host{Name: name, Generation: r.generation(name) + 1, Voided: r.invitationsFor(name)}
	switch {
	case r.serverHosts[found] != nil:
		return pbs.Refusef(pbs.InvalidRequest, "%s is a server; take it out with 'pbsgate servers remove %[1]s'", found)
	case found != "":
		record.Role = r.members[name].Role
	case len(record.Voided) > 0 && config.CheckHostName("host", name) == nil:
		record.Role = r.invitations[record.Voided[0]].Role
	default:
		return pbs.Refusef(pbs.UnknownNode, "no host named %s has joined", name)
	}
	err = r.db.SaveHost(record)
	if err == nil {
		r.replace(record)
	}
	return err
}

// findMember looks first among the trusted hosts, so that a revoked one never shields another form of its name.
func (r *Registry) findMember(name string) (string, error) {
	all, trusted := config.HostIndex{}, config.HostIndex{}
	for _, m := range r.members {
		all.Add(m.Name)
		if m.PublicKey != nil {
			trusted.Add(m.Name)
		}
	}
	if found, err := trusted.Find(name); found != "" || err != nil {
		return found, err
	}
	return all.Find(name)
}

// List returns the hosts by name.
func (r *Registry) List() []api.Host {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := []api.Host{}
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		m := r.members[name]
		list = append(list, api.Host{
			Name: name, Role: api.HostRole(m.Role),
			Connected: name == r.leader.Name || (m.session != nil && !m.session.IsClosed()),
			Revoked:   m.PublicKey == nil, Expires: m.Expires, Version: m.version,
		})
	}
	return list
}

// Serve holds a host's link until it ends.
func (r *Registry) Serve(peer *Peer, version string, conn net.Conn) error {
	settings := yamux.DefaultConfig()
	settings.LogOutput = io.Discard
	session, err := yamux.Server(conn, settings)
	if err != nil {
		return err
	}
	r.mu.Lock()
	if peer.Trusted.Err() == nil {
		m := r.members[peer.Name]
		m.session, m.version = session, release.Heard(version)
		if m.expected {
			m.expected = false
			close(m.arrived)
		}
	}
	r.mu.Unlock()
	r.keepTold(session, peer)
	return nil
}

// session returns a host's link, or nil if it has none.
func (r *Registry) session(name string) *yamux.Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.members[name]; m != nil && m.session != nil && !m.session.IsClosed() {
		return m.session
	}
	return nil
}

// Dial opens a stream to a host's daemon, or to a standby server on that host.
func (r *Registry) Dial(name string) (net.Conn, error) {
	session := cmp.Or(r.session(name), r.sessionOn(name))
	if session == nil {
		return nil, fmt.Errorf("the daemon on %s is not connected", name)
	}
	return session.Open()
}
