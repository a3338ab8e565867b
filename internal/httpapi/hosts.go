package httpapi

import (
	"cmp"
	"net"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/apinet"
	"github.com/pbsgate/pbsgate/internal/codec"
	"github.com/pbsgate/pbsgate/internal/filecopy"
	"github.com/pbsgate/pbsgate/internal/frame"
	"github.com/pbsgate/pbsgate/internal/pbs"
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
	if err := s.Hosts.Serve(r.daemon, apinet.Stream{Stream: stream}); err != nil {
		s.Log.Warn().Err(err).Str("host", r.daemon.Name).Msg("A host's daemon connected but could not be served.")
	}
	return nil, nil
}

// files leads only to the host that the job came from, where its owner could write anyway.
func (s *service) files(r *request) (any, error) {
	body, err := decode[api.Copy](r)
	if err != nil {
		return nil, err
	}
	job, err := s.Gateway.OwnJob(r.caller, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if !r.caller.MayCopyFor(job) {
		return nil, pbs.Refusef(pbs.BadState, "the job is not running on this host")
	}
	order := filecopy.Order{User: job.Owner, Group: job.Group, UID: r.caller.UID(), Copy: *body}
	var host net.Conn
	if !s.Gateway.IsLocal(job.SubmitHost) {
		if host, err = s.Hosts.Dial(job.SubmitHost); err != nil {
			return nil, pbs.Refusef(pbs.Unavailable, "%v", err)
		}
		defer host.Close()
		if err := codec.WriteSized(host, order); err != nil {
			return nil, pbs.Refusef(pbs.Unavailable, "%v", err)
		}
	}
	stream, err := r.upgrade()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if host == nil {
		filecopy.Serve(stream, order, s.Accounts)
	} else {
		frame.Splice(stream, host)
	}
	return nil, nil
}
