package httpapi

import (
	"cmp"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func (r *request) needOwner() error {
	if !r.caller.IsOwner() {
		return pbs.Refusef(pbs.Unauthorized, "only the user who runs the server may do that, on the server's host")
	}
	return nil
}

func (s *service) invite(r *request) (any, error) {
	invite, err := decode[api.Invite](r)
	if err := cmp.Or(r.needOwner(), err); err != nil {
		return nil, err
	}
	if s.Gateway.IsLocal(invite.Name) {
		return nil, pbs.Refusef(pbs.InvalidRequest, "%s is the server's own host, whose node needs no invitation: run 'pbsgate node --name %[1]s'", invite.Name)
	}
	remote := s.Listening()
	if remote == nil {
		return nil, pbs.Refusef(pbs.InvalidRequest, "the server does not listen for other hosts; run qmgr -c 'set server listen = HOST:PORT', and see its log if that is set")
	}
	remote.Token, err = s.Hosts.Invite(*invite)
	return api.Invitation{Token: remote.String()}, err
}

func (s *service) join(r *request) (any, error) {
	join, err := decode[api.Join](r)
	if err != nil {
		return nil, err
	}
	return s.Hosts.Join(bearer(r.Request), join.PublicKey, s.Gateway.CertificateLifetime(), func(name string, role api.HostRole) error {
		s.Log.Info().Str("host", name).Str("role", string(role)).Str("from", r.RemoteAddr).Msg("A host is joining.")
		if role != api.NodeHost {
			return nil
		}
		return s.Gateway.EnsureNode(name, join.Cores)
	})
}

func (s *service) renew(r *request) (any, error) {
	return s.Hosts.Renew(r.daemon, s.Gateway.CertificateLifetime())
}

func (s *service) listHosts(*request) (any, error) { return api.Hosts{Hosts: s.Hosts.List()}, nil }

func (s *service) revoke(r *request) (any, error) {
	if !s.Gateway.IsManager(r.caller) {
		return nil, pbs.Refusef(pbs.Unauthorized, "only a manager may do that")
	}
	err := s.Hosts.Revoke(r.PathValue("name"))
	if err == nil {
		s.Log.Info().Str("host", r.PathValue("name")).Stringer("by", r.caller).Msg("A host was revoked.")
	}
	return struct{}{}, err
}

func (s *service) hostLink(r *request) (any, error) {
	stream, err := r.upgrade()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if err := s.Hosts.Serve(r.daemon, stream); err != nil {
		s.Log.Warn().Err(err).Str("host", r.daemon.Name).Msg("A host's daemon connected but could not be served.")
	}
	return nil, nil
}
