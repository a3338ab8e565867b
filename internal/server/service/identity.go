package service

import (
	"crypto/hmac"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
)

// callerByUID identifies a local user by the id that the kernel gave.
func (s *Service) callerByUID(uid uint32) (access.Caller, error) {
	if s.OwnerUID != 0 && uid != s.OwnerUID {
		return access.Caller{}, pbs.Refusef(pbs.Unauthorized, "this is another user's personal cluster")
	}
	user, err := s.Accounts.ByUID(uid)
	if err != nil {
		return access.Caller{}, pbs.Refusef(pbs.BadUser, "%v", err)
	}
	return access.Caller{User: user, Host: s.Query.State().Host, IsOwner: uid == s.OwnerUID}, nil
}

// callerByToken identifies the owner of the job that was given the token, for as long as that attempt is open.
func (s *Service) callerByToken(token string) (access.Caller, error) {
	text, _, _ := strings.Cut(token, ":")
	id, _, _ := pbs.ParseID(text)
	job := s.Query.State().Row(id)
	if job == nil || !job.IsOpen() || !hmac.Equal([]byte(token), []byte(s.Secret.Token(job.Attempt.Key, job.Cookie))) {
		return access.Caller{}, pbs.Refusef(pbs.Unauthorized, "the token is not that of a running job")
	}
	user, err := s.Accounts.Submitter(job.Owner, job.UID)
	if err != nil {
		return access.Caller{}, pbs.Refusef(pbs.BadUser, "%v", err)
	}
	return access.Caller{User: user, Host: job.SubmitHost, ByToken: true}, nil
}

// callerByHost identifies a user for whom a joined host vouches. The name and id must both be the server's too.
func (s *Service) callerByHost(peer *hosts.Peer, uid uint32, name string) (access.Caller, error) {
	host, role := peer.Name, peer.Role
	server := &s.Query.State().Config.Server
	if server.HostACLEnabled.Value && role == api.SubmitHost && !config.AdmitsHost(server.HostACL, host) {
		return access.Caller{}, pbs.Refusef(pbs.BadHost, "the server's acl_hosts does not admit %s", host)
	}
	c, err := s.callerByUID(uid)
	if err == nil && c.User.Name != name {
		const form = "uid %d is %s on %s and %s on the server; they must agree"
		return access.Caller{}, pbs.Refusef(pbs.BadUser, form, uid, name, host, c.User.Name)
	}
	if role == api.ServerHost {
		// A user has the same rights on each server's machine, whichever leads.
		c.Host = peer.Machine
		return c, err
	}
	c.Host, c.IsOwner, c.OnNode = host, false, role == api.NodeHost
	return c, err
}
