package web

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httputil"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// relayed lists the server's routes that the page uses. None of them takes a script or changes the configuration, so
// the secret is worth less than a login.
var relayed = []string{
	"GET /v1/overview",
	"GET /v1/servers",
	"GET /v1/config/reservation",
	"GET /v1/shares",
	"GET /v1/usage",
	"GET /v1/events",
	"GET /v1/listing",
	"GET /v1/history",
	"GET /v1/history/{id}",
	"GET /v1/jobs/{id}/outlook",
	"GET /v1/jobs/{id}/details",
	"GET /v1/jobs/{id}/trace",
	"GET /v1/jobs/{id}/script",
	"GET /v1/jobs/{id}/samples",
	"GET /v1/jobs/{id}/output",
	"POST /v1/actions/hold",
	"POST /v1/actions/release",
	"POST /v1/actions/delete",
	"POST /v1/actions/rerun",
	"POST /v1/history/{id}/resubmission",
}

func newRelay(server *client.Client) http.Handler {
	return &httputil.ReverseProxy{
		Transport: server.Transport(),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme = "http"
			r.Out.URL.Host = "pbsgate"
			r.Out.Host = ""
			// No header of the browser's may speak of who asks.
			r.Out.Header = http.Header{"Content-Type": {"application/json"}}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refuse(w, http.StatusBadGateway, &pbs.Error{Code: pbs.NoServer, Subject: "(" + err.Error() + ")"})
		},
		// The page tells of a stream that breaks off.
		ErrorLog: log.New(io.Discard, "", 0),
	}
}

// maxBody has room for the largest script, with its escapes.
const maxBody = 40 << 20

// withJSON serves a route of the page's own in the manner of the API.
func withJSON[Body, Reply any](serve func(context.Context, *Body) (Reply, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body Body
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil {
			refuse(w, http.StatusBadRequest, pbs.Refusef(pbs.InvalidRequest, "the body cannot be read: %.200s", err.Error()))
			return
		}
		reply, err := serve(r.Context(), &body)
		if err != nil {
			refuse(w, http.StatusUnprocessableEntity, err)
			return
		}
		answer(w, http.StatusOK, reply)
	})
}

func refuse(w http.ResponseWriter, status int, err error) { answer(w, status, api.NewError(err)) }

func answer(w http.ResponseWriter, status int, reply any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// A browser that has gone cannot be told.
	_ = json.NewEncoder(w).Encode(reply)
}

// drainage takes a node out of service, as pbsnodes -o does, or without Offline puts it back.
type drainage struct {
	Node    string `json:"node"`
	Offline bool   `json:"offline"`
	Note    string `json:"note"`
}

func (s *Server) drain(ctx context.Context, d *drainage) (*api.Configured, error) {
	state := api.Change{Name: config.AttrState, Operator: "-=", Value: "offline"}
	if d.Offline {
		state.Operator = "+="
	}
	server := s.NewClient()
	defer server.Close()
	return server.Configure(ctx, &api.Directive{
		Command: api.Set, Kind: api.Node, Name: d.Node,
		Changes: []api.Change{state, {Name: config.AttrNote, Operator: "=", Value: d.Note}},
	})
}
