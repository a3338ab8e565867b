package httpapi

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/service"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

func (s *handlers) samples(r *request) (any, error) {
	return s.Query.Samples(r.Context(), r.caller.Caller, r.PathValue("id"))
}

func (s *handlers) output(r *request) (any, error) {
	q, err := outputQuery(r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		select {
		case <-s.closing:
			cancel()
		case <-ctx.Done():
		}
	}()
	// state is empty until a piece has been sent.
	var state api.OutputState
	send := func(piece api.OutputPiece) error {
		var line []byte
		err := s.Compute(ctx, r.caller, func() (err error) {
			line, err = json.Marshal(piece)
			return err
		})
		// A stream must not outlive its caller's right to it: a job's token dies with the attempt.
		if err != nil || s.identify(r, service.Users) != nil {
			return service.ErrCutShort
		}
		state = piece.State
		if !r.send(r.answerWith("application/x-ndjson"), append(line, '\n')) {
			return service.ErrCutShort
		}
		return nil
	}
	err = s.Output(ctx, r.caller, r.PathValue("id"), q, send)
	if err == nil || state == "" || errors.Is(err, service.ErrCutShort) || errors.Is(err, snapshot.ErrStopping) {
		return nil, err
	}
	return nil, send(api.OutputPiece{State: state, Error: api.NewError(err)})
}

func outputQuery(r *request) (api.OutputQuery, error) {
	query, err := r.query("stderr", "follow", "offset", "run", "lines")
	if err != nil {
		return api.OutputQuery{}, err
	}
	n := numbers{query: query}
	q := api.OutputQuery{
		Stderr: query.Get("stderr") == "true", Follow: query.Get("follow") == "true", Offset: n.get("offset"),
		Run: n.get("run"),
	}
	if query.Has("lines") {
		if query.Has("offset") {
			return q, pbs.Refusef(pbs.InvalidRequest, "give either offset or lines")
		}
		q.Lines = new(int(n.get("lines")))
	}
	return q, n.err
}
