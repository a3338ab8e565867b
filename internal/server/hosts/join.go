package hosts

import (
	"cmp"
	"crypto/ed25519"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/translate"
)

// returnTime is how long hosts have to connect to a server that has just started, before they count as away.
const returnTime = 15 * time.Second

// Applicant is a host that asks to join.
type Applicant struct {
	// Secret and Claimed are as for [Registry.Check].
	Secret, Claimed string
	// Name is the one that the host gets: that of its pass, or another form of it.
	Name string
	Key  ed25519.PublicKey
	// Machine is the name of a server's host.
	Machine string
}

// Join makes a host a member. It calls admit before that, and changes nothing if admit fails.
func (r *Registry) Join(a Applicant, lifetime time.Duration, admit func() error) (*api.Membership, error) {
	pass, err := r.review(a)
	if err != nil {
		return nil, err
	}
	if len(a.Key) != ed25519.PublicKeySize {
		return nil, pbs.Refusef(pbs.InvalidRequest, "the key is not an Ed25519 key")
	}
	if pass.Reusable != "" && r.answers(a.Name) {
		return nil, Connected(a.Name)
	}
	// No lock is held here, so that hosts that join together share a commit.
	admitted := admit()

	r.writing.Lock()
	defer r.writing.Unlock()
	// The invitation may have been used or voided meanwhile, and the host may have connected.
	if _, err := r.review(a); err != nil || admitted != nil {
		return nil, cmp.Or(err, admitted)
	}
	if pass.Reusable != "" && r.session(a.Name) != nil {
		return nil, Connected(a.Name)
	}
	record := store.Host{Name: a.Name, Role: string(pass.Role), Generation: r.generation(a.Name) + 1, PublicKey: a.Key}
	record.Machine = a.Machine
	membership, err := r.certify(&record, lifetime)
	if err == nil {
		r.replace(record)
	}
	return membership, err
}

// Connected returns the refusal of a reusable invitation for a host that is there.
func Connected(name string) error {
	return pbs.Refusef(pbs.Unauthorized, "%s is connected, and this invitation cannot take its place", name)
}

// review keeps a reusable invitation from undoing what an administrator has decided about one host.
func (r *Registry) review(a Applicant) (Pass, error) {
	pass, err := r.Check(a.Secret, a.Claimed)
	if err == nil {
		err = r.CheckRole(a.Name, pass.Role)
	}
	if err != nil || pass.Reusable == "" {
		return pass, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.members[a.Name]; m != nil && m.PublicKey != nil {
		if m.Role != string(pass.Role) {
			err = pbs.Refusef(pbs.Unauthorized, "%s has joined as a %s host, and needs an invitation of its own", a.Name, m.Role)
		}
		return pass, err
	}
	for name, m := range r.members {
		if slices.Contains(m.Voided, pass.Reusable) && translate.SameHost(name, a.Name) {
			return pass, pbs.Refusef(pbs.Unauthorized, "%s has been revoked, and needs a new invitation", name)
		}
	}
	return pass, nil
}

// answers reports whether a host's daemon is there. The link of a host that was reset looks open until it is used, so
// this tries it, and closes it if it is dead.
func (r *Registry) answers(name string) bool {
	r.mu.Lock()
	m := r.members[name]
	expected := m != nil && m.expected
	r.mu.Unlock()
	if expected {
		select {
		case <-m.arrived:
		case <-time.After(time.Until(r.opened.Add(returnTime))):
		}
	}
	session := r.session(name)
	if session == nil {
		return false
	}
	_, err := session.Ping()
	if err != nil {
		_ = session.Close()
	}
	return err == nil
}
