package httpapi

import (
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

func (s *handlers) torqueState(*request) (any, error) { return s.torque.State(), nil }

func (s *handlers) torqueRelay(r *request, relay *api.TorqueRelay) (any, error) {
	return nil, s.torque.Relay(r.Context(), r.proof(), relay, r.upgrade)
}

// doorFindings tells whoever has just set the door for libtorque that it could not be opened.
func (s *handlers) doorFindings(d *api.Directive) []translate.Finding {
	setsDoor := slices.ContainsFunc(d.Changes, func(c api.Change) bool {
		return strings.EqualFold(c.Name, config.AttrTorquePort) || strings.EqualFold(c.Name, config.AttrTorqueSocket)
	})
	problem := s.torque.State().Problem
	if !setsDoor || problem == "" {
		return nil
	}
	return []translate.Finding{
		{Level: translate.Approximated, Subject: config.AttrTorquePort, Reason: problem + "; the server keeps trying"},
	}
}
