package service

import (
	"context"
	"errors"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/translate"
)

// ErrNotLeading is the error of a request of which nothing has been done, and which is for the leader.
var ErrNotLeading = store.ErrNotLeading

// ConfirmLead comes before each request, so that no answer is made from a state that another leader has changed.
func (s *Service) ConfirmLead(ctx context.Context) error {
	if s.Group.Confirm(ctx) != nil {
		return ErrNotLeading
	}
	return nil
}

// IsInDoubt reports whether a request has failed with the lead, and may have been carried out all the same. It must
// then get no answer.
func (s *Service) IsInDoubt(ctx context.Context, err error) bool {
	if err == nil || errors.Is(err, ErrNotLeading) {
		return false
	}
	return errors.Is(err, store.ErrInDoubt) || (pbs.AsError(err).Code == pbs.SystemError && s.Group.Confirm(ctx) != nil)
}

// CheckServers compares the servers' machines, for a manager.
func (s *Service) CheckServers(ctx context.Context, c *Caller) (*api.Servers, error) {
	if err := s.needManager(c); err != nil {
		return nil, err
	}
	return s.Group.Check(ctx, s.Needs(s.Query.State().Config)), nil
}

// Enlist gives one of the [Daemons] that has joined as a server its place among the others.
func (s *Service) Enlist(ctx context.Context, c *Caller, address string) error {
	if c.Daemon.Role != api.ServerHost {
		return pbs.Refusef(pbs.Unauthorized, "only a host that has joined as a server may do that")
	}
	return s.Group.Add(ctx, c.Daemon.Name, address)
}

// RemoveServer takes a server out of the group, for the servers' owner.
func (s *Service) RemoveServer(ctx context.Context, c *Caller, name string) error {
	if err := c.needOwner(); err != nil {
		return err
	}
	err := s.Group.Remove(ctx, name)
	if err == nil {
		s.Log.Info().Str("server", name).Stringer("by", c).Msg("A server was removed.")
	}
	return err
}

// admitServer prepares the group for a server whose invitation holds.
func (s *Service) admitServer(ctx context.Context, name string, joining *api.JoiningServer) error {
	if joining == nil {
		return pbs.Refusef(pbs.InvalidRequest, "the invitation is for a server, which needs a newer pbsgate")
	}
	if err := s.Group.CheckVacancy(ctx, name); err != nil {
		return err
	}
	return s.Group.Admit(ctx, name, *joining)
}

// IsOwnMachine reports whether a job's submit host is where this server runs. The name in job ids will not do for that
// if it is also the name of another server's machine.
func (s *Service) IsOwnMachine(submitHost string) bool {
	here := s.Query.State().Here
	if translate.SameHost(submitHost, here.Host) {
		return true
	}
	for _, machine := range s.Hosts.ServerMachines() {
		if translate.SameHost(submitHost, machine) {
			return false
		}
	}
	return here.IsLocal(submitHost)
}
