package httpapi

import (
	_ "embed" // For the OpenAPI description.
	"io"
	"net/http"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

//go:embed openapi.yaml
var description string

func (s *service) describe(r *request) (any, error) {
	// A client that has gone cannot be told.
	_, _ = io.WriteString(r.answerWith("application/yaml"), description)
	return nil, nil
}

func (s *service) health(*request) (any, error) {
	if s.Gateway.Counters().Failing {
		return nil, pbs.Refusef(pbs.Unavailable, "the server's last write to its database failed; its log says why")
	}
	return api.Health{Status: "ok"}, nil
}

func (s *service) backup(r *request) (any, error) {
	if err := r.needOwner(); err != nil {
		return nil, err
	}
	if err := s.Backup(r.answerWith("application/gzip")); err != nil {
		s.Log.Error().Err(err).Msg("A backup failed.")
		// A part may have been sent, which must not pass for the whole.
		panic(http.ErrAbortHandler)
	}
	s.Log.Info().Stringer("by", r.caller).Msg("A backup was taken.")
	return nil, nil
}
