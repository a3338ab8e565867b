package service

import (
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Invite lets a host join. Only the server's owner has the request read.
func (s *Service) Invite(c *Caller, read func() (*api.Invite, error)) (*api.Invitation, error) {
	if err := c.needOwner(); err != nil {
		return nil, err
	}
	invite, err := read()
	if err != nil {
		return nil, err
	}
	if s.Query.State().IsLocal(invite.Name) {
		return nil, pbs.Refusef(pbs.InvalidRequest,
			"%s is the server's own host, whose node needs no invitation: run 'pbsgate node --name %[1]s'", invite.Name)
	}
	remote := s.Listening()
	if remote == nil {
		return nil, pbs.Refusef(pbs.InvalidRequest, "the server does not listen for other hosts; "+
			"run qmgr -c 'set server listen = HOST:PORT', and see its log if that is set")
	}
	remote.Token, err = s.Hosts.Invite(*invite)
	return &api.Invitation{Token: remote.String()}, err
}

// Join trades an invitation's secret for a certificate. The sender's address is only logged.
func (s *Service) Join(secret, from string, join *api.Join) (*api.Membership, error) {
	admit := func(name string, role api.HostRole) error {
		s.Log.Info().Str("host", name).Str("role", string(role)).Str("from", from).Msg("A host is joining.")
		if role != api.NodeHost {
			return nil
		}
		return s.ensureNode(name, join.Cores)
	}
	return s.Hosts.Join(secret, join.PublicKey, s.certificateLifetime(), admit)
}

// Renew gives one of the [Daemons] a new certificate.
func (s *Service) Renew(c *Caller) (*api.Membership, error) {
	return s.Hosts.Renew(c.Daemon, s.certificateLifetime())
}

// Revoke shuts a host out, for a manager.
func (s *Service) Revoke(c *Caller, name string) error {
	if !s.isManager(c) {
		return pbs.Refusef(pbs.Unauthorized, "only a manager may do that")
	}
	err := s.Hosts.Revoke(name)
	if err == nil {
		s.Log.Info().Str("host", name).Stringer("by", c).Msg("A host was revoked.")
	}
	return err
}

// LinkHost serves the link of one of the [Daemons] until it breaks.
func (s *Service) LinkHost(c *Caller, accept Accept) error {
	stream, err := accept()
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := s.Hosts.Serve(c.Daemon, stream); err != nil {
		s.Log.Warn().Err(err).Str("host", c.Daemon.Name).Msg("A host's daemon connected but could not be served.")
	}
	return nil
}

// LinkNode serves the link of a node's daemon until it breaks.
func (s *Service) LinkNode(c *Caller, name string, accept Accept) error {
	switch {
	case !c.IsOwner && (c.Daemon == nil || c.Daemon.Name != name || c.Daemon.Role != api.NodeHost):
		return pbs.Refusef(pbs.Unauthorized,
			"a node's daemon must run as the server's user, or on a host that has joined as that node")
	case !s.Nodes.HasNode(name):
		return pbs.Refusef(pbs.UnknownNode, "run qmgr -c 'create node %s'", name)
	}
	stream, err := accept()
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := s.Nodes.ServeNode(name, stream); err != nil {
		s.Log.Warn().Err(err).Str("node", name).Msg("A node's daemon connected but could not be served.")
	}
	return nil
}

const defaultCertificateSeconds = 90 * 24 * 60 * 60

// ensureNode configures a node that is joining, unless the site has already.
func (s *Service) ensureNode(name string, cores int) error {
	if s.Query.State().Config.Node(name) != nil {
		return nil
	}
	owner, err := s.callerByUID(s.OwnerUID)
	if err == nil {
		np := api.Change{Name: config.AttrNP, Operator: "=", Value: strconv.Itoa(cores)}
		_, err = s.Gateway.Configure(owner,
			&api.Directive{Command: api.Create, Kind: api.Node, Name: name, Changes: []api.Change{np}})
	}
	return err
}

// certificateLifetime returns how long a host's certificate holds.
func (s *Service) certificateLifetime() time.Duration {
	return time.Duration(s.Query.State().Config.Server.CertificateLifetime.Or(defaultCertificateSeconds)) * time.Second
}
