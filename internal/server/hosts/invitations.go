package hosts

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// maxInvitationTime bounds an invitation that works once, since there is no record by which to revoke it.
	maxInvitationTime = 24 * time.Hour
	maxReusableTime   = 100 * 365 * 24 * time.Hour
	idLength          = 8
)

// reusable is an invitation that is kept until it is revoked.
type reusable struct {
	store.Invitation
	names config.HostIndex
}

func newReusable(record store.Invitation) (*reusable, error) {
	names, err := hostrange.Expand(record.Hosts, hostrange.MaxHosts)
	return &reusable{record, config.IndexHosts(names)}, err
}

func (r *Registry) mac(format string, args ...any) string {
	mac := hmac.New(sha256.New, r.secret)
	fmt.Fprintf(mac, format, args...)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (r *Registry) sign(name string, role api.HostRole, expires int64) string {
	claims := fmt.Sprintf("%s:%s:%d", name, role, expires)
	return claims + ":" + r.mac("invitation %s %d", claims, r.generation(name))
}

func (r *Registry) signReusable(id string) string {
	return api.ReusableMark + id + ":" + r.mac("reusable invitation %s", id)
}

// Invite returns an invitation, whose token is only the secret. The caller has checked the names.
func (r *Registry) Invite(invite api.Invite) (*api.Invitation, error) {
	least, most := 1, maxInvitationTime
	if invite.Reusable {
		least, most = 0, maxReusableTime
	}
	if !slices.Contains([]api.HostRole{api.NodeHost, api.SubmitHost, api.ServerHost}, invite.Role) {
		return nil, pbs.Refusef(pbs.InvalidRequest, "the role is node, submit or server")
	}
	if invite.Reusable && invite.Role == api.ServerHost {
		return nil, pbs.Refusef(pbs.InvalidRequest, "a server gets the cluster's keys, so its invitation works only once")
	}
	if invite.Seconds < least || int64(invite.Seconds) > int64(most.Seconds()) {
		return nil, pbs.Refusef(pbs.InvalidRequest, "such an invitation holds for 1 s to %.0f h", most.Hours())
	}
	now := time.Now().Unix()
	if !invite.Reusable {
		r.mu.Lock()
		defer r.mu.Unlock()
		return &api.Invitation{Token: r.sign(invite.Name, invite.Role, now+int64(invite.Seconds))}, nil
	}
	record := store.Invitation{
		ID: strings.ToLower(rand.Text()[:idLength]), Hosts: invite.Name, Role: string(invite.Role), Created: now,
	}
	if invite.Seconds > 0 {
		record.Expires = now + int64(invite.Seconds)
	}
	kept, err := newReusable(record)
	if err != nil {
		return nil, err
	}
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.db.SaveInvitation(record); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.invitations[record.ID] = kept
	return &api.Invitation{Token: r.signReusable(record.ID), ID: record.ID}, nil
}

// RevokeInvitation voids a reusable invitation. The hosts that have joined with it stay.
func (r *Registry) RevokeInvitation(id string) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if r.invitations[id] == nil {
		return pbs.Refusef(pbs.InvalidRequest, "there is no invitation %.80q; 'pbsgate hosts invitations' lists them", id)
	}
	if err := r.db.RemoveInvitation(id); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.invitations, id)
	return nil
}

// Invitations lists the reusable ones, oldest first.
func (r *Registry) Invitations() []api.ReusableInvitation {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := []api.ReusableInvitation{}
	for kept := range maps.Values(r.invitations) {
		list = append(list, api.ReusableInvitation{
			ID: kept.ID, Hosts: kept.Hosts, Role: api.HostRole(kept.Role), Created: kept.Created, Expires: kept.Expires,
		})
	}
	slices.SortFunc(list, func(a, b api.ReusableInvitation) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID))
	})
	return list
}

// Pass is what an invitation allows one host.
type Pass struct {
	Name string
	Role api.HostRole
	// Reusable is the invitation's id, unless that works only once.
	Reusable string
}

// Check returns what an invitation allows the host that claims the given name. The claim only chooses among the
// invitation's own names, and one that works once needs none.
func (r *Registry) Check(secret, claimed string) (Pass, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	pass, names, valid := r.open(secret)
	if !valid {
		return Pass{}, pbs.Refusef(pbs.Unauthorized,
			"the token is wrong, used or expired, or was revoked; make a new one with 'pbsgate hosts invite' on the server")
	}
	name, err := names.Find(cmp.Or(claimed, pass.Name))
	if err == nil && name == "" {
		err = pbs.Refusef(pbs.Unauthorized, "the invitation is not for a host named %.255q; choose its name with --name",
			claimed)
	}
	pass.Name = name
	return pass, err
}

func (r *Registry) open(secret string) (_ Pass, names config.HostIndex, valid bool) {
	claims, now := append(strings.Split(secret, ":"), "", ""), time.Now().Unix()
	if id, marked := strings.CutPrefix(claims[0], api.ReusableMark); marked {
		kept := r.invitations[id]
		if kept == nil {
			return Pass{}, nil, false
		}
		valid = hmac.Equal([]byte(secret), []byte(r.signReusable(id))) && (kept.Expires == 0 || now <= kept.Expires)
		return Pass{Role: api.HostRole(kept.Role), Reusable: id}, kept.names, valid
	}
	name, role := claims[0], api.HostRole(claims[1])
	expires, _ := strconv.ParseInt(claims[2], 10, 64)
	valid = hmac.Equal([]byte(secret), []byte(r.sign(name, role, expires))) && now <= expires
	return Pass{Name: name, Role: role}, config.IndexHosts([]string{name}), valid
}

// invitationsFor returns the ids of the reusable invitations that may admit a host.
func (r *Registry) invitationsFor(name string) (ids []string) {
	for id, kept := range r.invitations {
		if found, ambiguous := kept.names.Find(name); found != "" || ambiguous != nil {
			ids = append(ids, id)
		}
	}
	return ids
}
