package service

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
)

// Invite lets a host join. Only the server's owner has the request read.
func (s *Service) Invite(ctx context.Context, c *Caller, read func() (*api.Invite, error)) (*api.Invitation, error) {
	if err := c.needOwner(); err != nil {
		return nil, err
	}
	invite, err := read()
	if err != nil {
		return nil, err
	}
	if err := s.settleNames(invite); err != nil {
		return nil, err
	}
	if invite.Role == api.ServerHost {
		if err := s.Group.CheckVacancy(ctx, invite.Name); err != nil {
			return nil, err
		}
	}
	remote := s.Listening()
	if remote == nil {
		return nil, pbs.Refusef(pbs.InvalidRequest, "the server does not listen for other hosts; "+
			"run qmgr -c 'set server listen = HOST:PORT', and see its log if that is set")
	}
	invitation, err := s.Hosts.Invite(*invite)
	if err != nil {
		return nil, err
	}
	if invite.Reusable {
		s.Log.Info().Str("invitation", invitation.ID).Str("hosts", invite.Name).Msg("A reusable invitation was made.")
	}
	remote.Token = invitation.Token
	invitation.Token = remote.String()
	return invitation, nil
}

// settleNames checks an invitation's hosts, and gives one that works once the name under which its host will join.
func (s *Service) settleNames(invite *api.Invite) error {
	names := []string{invite.Name}
	if invite.Reusable {
		var err error
		if names, err = hostrange.Expand(invite.Name, hostrange.MaxHosts); err != nil {
			return pbs.Refusef(pbs.InvalidRequest, "%v", err)
		} else if len(names) == 0 {
			return pbs.Refusef(pbs.InvalidRequest, "the list of hosts is empty")
		}
	}
	nodes := s.Query.State().Config.NodeIndex()
	for _, name := range names {
		name, err := s.nameFor(name, invite.Role, nodes)
		if err != nil {
			return err
		}
		if !invite.Reusable {
			invite.Name = name
		}
	}
	return nil
}

// nameFor returns the name under which an invited host joins. A node that is configured under another form of its
// name, as from an imported nodes file, keeps that.
func (s *Service) nameFor(invited string, role api.HostRole, nodes config.HostIndex) (name string, err error) {
	if role == api.NodeHost {
		name, err = nodes.Find(invited)
	}
	name = cmp.Or(name, invited)
	if role != api.ServerHost && s.Query.State().IsLocal(name) && name != "" {
		return "", pbs.Refusef(pbs.InvalidRequest,
			"%s is the server's own host, whose node needs no invitation: run 'pbsgate node --name %[1]s'", name)
	}
	return name, cmp.Or(err, config.CheckHostName("host", name), s.Hosts.CheckRole(name, role))
}

// Invitations lists the reusable ones, for a manager.
func (s *Service) Invitations(c *Caller) (*api.Invitations, error) {
	if err := s.needManager(c); err != nil {
		return nil, err
	}
	return &api.Invitations{Invitations: s.Hosts.Invitations()}, nil
}

// RevokeInvitation voids a reusable invitation, for a manager.
func (s *Service) RevokeInvitation(c *Caller, id string) error {
	if err := s.needManager(c); err != nil {
		return err
	}
	err := s.Hosts.RevokeInvitation(id)
	if err == nil {
		s.Log.Info().Str("invitation", id).Stringer("by", c).Msg("An invitation was revoked.")
	}
	return err
}

func (s *Service) needManager(c *Caller) error {
	if !s.isManager(c) {
		return pbs.Refusef(pbs.Unauthorized, "only a manager may do that")
	}
	return nil
}

// Join trades an invitation's secret for a certificate. The sender's address is only logged.
func (s *Service) Join(ctx context.Context, secret, from string, join *api.Join) (*api.Membership, error) {
	pass, err := s.Hosts.Check(secret, join.Name)
	if err != nil {
		return nil, err
	}
	name, err := s.nameFor(pass.Name, pass.Role, s.Query.State().Config.NodeIndex())
	if err != nil {
		return nil, err
	}
	if pass.Reusable == "" && name != pass.Name {
		// Only a join under its own name uses such an invitation up.
		return nil, pbs.Refusef(pbs.InvalidRequest, "the node %s is newer than this invitation; make a new one", name)
	}
	admit := func() error {
		// A node on the server's own host has no link as a host.
		if pass.Reusable != "" && s.Nodes.Answers(name) {
			return hosts.Connected(name)
		}
		s.Log.Info().Str("host", name).Str("role", string(pass.Role)).Str("from", from).Str("invitation", pass.Reusable).
			Msg("A host is joining.")
		switch pass.Role {
		case api.NodeHost:
			return s.ensureNode(name, join.Cores)
		case api.ServerHost:
			return s.admitServer(ctx, name, join.Server)
		default:
			return nil
		}
	}
	applicant := hosts.Applicant{Secret: secret, Claimed: join.Name, Name: name, Key: join.PublicKey}
	if pass.Role == api.ServerHost && join.Server != nil {
		applicant.Machine = join.Server.Host
	}
	membership, err := s.Hosts.Join(applicant, s.certificateLifetime(), admit)
	if err == nil && membership.Role == api.ServerHost {
		membership.Secret = s.Secret
	}
	return membership, err
}

// Diagnose asks a node's daemon about itself, for an operator or for root on that node.
func (s *Service) Diagnose(c *Caller, name string) (*api.Diagnosis, error) {
	state := s.Query.State()
	if name == "localhost" && state.Config.Node(name) == nil {
		name = c.Host
	}
	node, err := state.Config.NodeIndex().Find(name)
	switch isItsRoot := c.OnNode && c.User.UID == 0 && c.Host == node; {
	case !isItsRoot && c.Role(state.Config) < config.Operator:
		return nil, pbs.Refusef(pbs.Unauthorized, "only an operator, or root on the node, may do that")
	case err != nil:
		return nil, err
	case node == "":
		return nil, pbs.Refusef(pbs.UnknownNode, "%.255s is not a native node", name)
	}
	diagnosis, err := s.Nodes.Diagnose(node)
	if err != nil {
		return nil, pbs.Refusef(pbs.Unavailable, "node %s does not answer: %v", node, err)
	}
	diagnosis.Server = state.Name
	return diagnosis, nil
}

// Renew gives one of the [Daemons] a new certificate.
func (s *Service) Renew(c *Caller) (*api.Membership, error) {
	return s.Hosts.Renew(c.Daemon, s.certificateLifetime())
}

// Revoke shuts a host out, for a manager.
func (s *Service) Revoke(c *Caller, name string) error {
	if err := s.needManager(c); err != nil {
		return err
	}
	err := s.Hosts.Revoke(name)
	if err == nil {
		s.Log.Info().Str("host", name).Stringer("by", c).Msg("A host was revoked.")
	}
	return err
}

// LinkHost serves the link of one of the [Daemons] until it breaks.
func (s *Service) LinkHost(c *Caller, version string, accept Accept) error {
	stream, err := accept()
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := s.Hosts.Serve(c.Daemon, version, stream); err != nil {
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
