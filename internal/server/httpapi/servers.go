package httpapi

import (
	"encoding/json"
	"log"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/server/group"
	"github.com/pbsgate/pbsgate/translate"
)

// leaderRoute is the one route that a server answers whether or not it leads.
const leaderRoute = "GET " + api.LeaderPath

func (s *handlers) leader(*request) (any, error) { return s.Group.Leadership(), nil }

func (s *handlers) listServers(r *request) (any, error) {
	query, err := r.query("check")
	if err != nil {
		return nil, err
	}
	if query.Get("check") == "true" {
		return s.CheckServers(r.Context(), r.caller)
	}
	return s.Group.Status(), nil
}

func (s *handlers) enlist(r *request, body *api.Enlistment) (any, error) {
	return struct{}{}, s.Enlist(r.Context(), r.caller, body.Address)
}

func (s *handlers) removeServer(r *request) (any, error) {
	return struct{}{}, s.RemoveServer(r.Context(), r.caller, r.PathValue("name"))
}

// listenFindings tells whoever has just set listen that several servers do not go by it.
func (s *handlers) listenFindings(d *api.Directive) []translate.Finding {
	setsListen := func(c api.Change) bool { return strings.EqualFold(c.Name, config.AttrListen) }
	if !s.Group.IsSeveral() || !slices.ContainsFunc(d.Changes, setsListen) {
		return nil
	}
	return []translate.Finding{{
		Level: translate.Ignored, Subject: config.AttrListen,
		Reason: "each of several servers keeps the address that it joined with; to move one, replace it",
	}}
}

// pointToLeader marks a refusal as that of a server which does not lead, and returns it.
func pointToLeader(w http.ResponseWriter, servers *group.Group) error {
	w.Header().Set(api.LeaderHeader, servers.Leadership().Leader)
	w.Header().Set("Connection", "close")
	return servers.Absence()
}

// NewStandby returns what answers on a server's TLS port while that server does not serve.
func NewStandby(servers *group.Group) *http.Server {
	answer := func(w http.ResponseWriter, status int, reply any) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply) // A client that has gone cannot be told.
	}
	mux := http.NewServeMux()
	mux.HandleFunc(leaderRoute, func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, servers.Leadership())
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusServiceUnavailable, api.NewError(pointToLeader(w, servers)))
	})
	return &http.Server{
		Handler: mux, ReadTimeout: readTimeout, WriteTimeout: readTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: log.New(servers.Log.With().Str("level", "warn").Logger(), "", 0),
	}
}

// serversCollector has metrics only where there are several servers.
type serversCollector struct{ servers *group.Group }

// Describe implements [prometheus.Collector], which need not announce its metrics.
func (serversCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector].
func (c serversCollector) Collect(metrics chan<- prometheus.Metric) {
	if !c.servers.IsSeveral() {
		return
	}
	out, status := sink(metrics), c.servers.Status()
	out.gauge("pbsgate_term", "Rises with each election of a leader.", int64(status.Term))
	out.gauge("pbsgate_servers_spare", "How many more servers may fail before the cluster stops.", int64(status.Spare()))
	for _, s := range status.Servers {
		out.flag("pbsgate_server_leader", "1 for the server that leads.", s.State == api.Leading, "server", s.Name)
		out.flag("pbsgate_server_up", "1 for each server that the leader reaches.", s.State != api.Unreachable,
			"server", s.Name)
		out.gauge("pbsgate_server_lag", "The changes that a server has yet to apply.", int64(s.Lag), "server", s.Name)
	}
}
