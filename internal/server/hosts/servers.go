package hosts

import (
	"bytes"
	"crypto/ed25519"
	"maps"
	"slices"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/translate"
)

func (m *member) isServer() bool { return api.HostRole(m.Role) == api.ServerHost && m.PublicKey != nil }

// Servers returns the records of the servers that are trusted, by name.
func (r *Registry) Servers() (records []store.Host) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.serverHosts)) {
		records = append(records, r.serverHosts[name].Host)
	}
	return records
}

// Server returns a server's record, which is zero unless the name is a server's, or was last one's.
func (r *Registry) Server(name string) (record store.Host, trusted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.members[name]; m != nil && api.HostRole(m.Role) == api.ServerHost {
		return m.Host, m.isServer()
	}
	return store.Host{}, false
}

// CheckRole keeps a server from taking the name of another kind of host, and the reverse.
func (r *Registry) CheckRole(name string, role api.HostRole) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m := r.members[name]; {
	case m == nil || m.PublicKey == nil || m.isServer() == (role == api.ServerHost):
		return nil
	case m.isServer():
		return pbs.Refusef(pbs.InvalidRequest,
			"%s is a server, whose node needs no invitation: create it with qmgr, and run 'pbsgate node' there", name)
	default:
		return pbs.Refusef(pbs.InvalidRequest,
			"%s has joined as a %s host; revoke it first, or give the server another name", name, m.Role)
	}
}

// ServerMachines returns the names of the servers' hosts.
func (r *Registry) ServerMachines() (names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.serverHosts {
		names = append(names, m.Machine)
	}
	return names
}

// sessionOn returns the link of a standby server on a machine, or nil.
func (r *Registry) sessionOn(machine string) *yamux.Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.serverHosts {
		if translate.SameHost(m.Machine, machine) && m.session != nil && !m.session.IsClosed() {
			return m.session
		}
	}
	return nil
}

// SaveLeader brings the record of the server that leads up to date. A founder has none yet.
func (r *Registry) SaveLeader(name, machine string, key ed25519.PublicKey) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.mu.Lock()
	r.leader.Name, r.leader.Machine = name, machine
	r.mu.Unlock()
	if m := r.serverHosts[name]; m != nil && m.Seated && m.Machine == machine && bytes.Equal(m.PublicKey, key) {
		return nil
	}
	record := store.Host{
		Name: name, Role: string(api.ServerHost), Generation: r.generation(name) + 1, PublicKey: key, Machine: machine,
		Seated: true,
	}
	err := r.db.SaveHost(record)
	if err == nil {
		r.replace(record)
	}
	return err
}

// MarkSeated notes that a server has been given its place.
func (r *Registry) MarkSeated(name string) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	m := r.serverHosts[name]
	if m == nil || m.Seated {
		return nil
	}
	record := m.Host
	record.Seated = true
	err := r.db.SaveHost(record)
	if err == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		m.Host = record
	}
	return err
}

// RevokeServer shuts a server out as a host, and voids the invitations that are open for its name.
func (r *Registry) RevokeServer(name string) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	record := store.Host{Name: name, Role: string(api.ServerHost), Generation: r.generation(name) + 1}
	err := r.db.SaveHost(record)
	if err == nil {
		r.replace(record)
	}
	return err
}
