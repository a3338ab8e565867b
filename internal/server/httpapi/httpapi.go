// Package httpapi serves the /v1 routes. A handler decodes its request, calls the service with the caller, and encodes
// the answer. Who may do what is the service's to say.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/service"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/torque"
)

const (
	maxHeaderBytes = 64 << 10
	readTimeout    = 30 * time.Second
	writeTimeout   = 2 * time.Minute
	idleTimeout    = 2 * time.Minute
)

type handlers struct {
	*service.Service
	torque   *torque.Door
	registry *prometheus.Registry
	answered *prometheus.CounterVec
	// closing ends the event streams, which would hold up a shutdown.
	closing <-chan struct{}
}

type connKey struct{}

// route is one row of the API. Its function returns what to send as JSON, or nil if it has answered by itself.
type route struct {
	pattern string
	allowed service.Audience
	lane    guard.Lane
	limit   bodyLimit
	serve   func(*request) (any, error)
}

func (s *handlers) routes() []route {
	return []route{
		{"POST /v1/jobs", service.Users, guard.Submitting, jobBody, withBody(s.submit)},
		{"GET /v1/jobs", service.Users, guard.Reading, tinyBody, s.jobs},
		{"GET /v1/jobs/{id}/outcome", service.Users, guard.Waiting, tinyBody, s.outcome},
		{"GET /v1/jobs/{id}/trace", service.Users, guard.Reading, tinyBody, s.trace},
		{"GET /v1/jobs/{id}/outlook", service.Users, guard.Reading, tinyBody, s.outlook},
		{"GET /v1/jobs/{id}/output", service.Users, guard.Watching, tinyBody, s.output},
		{"GET /v1/jobs/{id}/samples", service.Users, guard.Reading, tinyBody, s.samples},
		{"POST /v1/jobs/{id}/terminal", service.Users, guard.Waiting, tinyBody, withBody(s.terminal)},
		{"POST /v1/jobs/{id}/tasks", service.Users, guard.Waiting, tinyBody, withBody(s.task)},
		{"POST /v1/jobs/{id}/files", service.Users, guard.Waiting, tinyBody, withBody(s.files)},
		{"GET /v1/history", service.Users, guard.Reading, tinyBody, s.history},
		{"POST /v1/history", service.Users, guard.Changing, usageBody, s.loadHistory},
		{"GET /v1/history/{id}", service.Users, guard.Reading, tinyBody, s.finished},
		{"POST /v1/history/{id}/resubmission", service.Users, guard.Changing, tinyBody, withBody(s.resubmit)},
		{"GET /v1/health/history", service.Users, guard.Reading, tinyBody, s.historyState},
		{"GET /v1/usage", service.Users, guard.Reading, tinyBody, s.usage},
		{"GET /v1/undelivered", service.Users, guard.Waiting, tinyBody, s.listUndelivered},
		{"GET /v1/undelivered/{name}", service.Users, guard.Waiting, tinyBody, s.fetchUndelivered},
		{"DELETE /v1/undelivered/{name}", service.Users, guard.Waiting, tinyBody, s.removeUndelivered},
		{"POST " + api.LateDeliveryPath, service.Users, guard.Waiting, tinyBody, withBody(s.deliverLate)},
		{"POST /v1/actions/{verb}", service.Users, guard.Changing, plainBody, withBody(s.act)},
		{"GET /v1/line", service.Users, guard.Reading, tinyBody, s.line},
		{"GET /v1/overview", service.Users, guard.Reading, tinyBody, s.overview},
		{"GET /v1/listing", service.Users, guard.Reading, tinyBody, s.listing},
		{"GET /v1/jobs/{id}/details", service.Users, guard.Reading, tinyBody, s.details},
		{"GET /v1/jobs/{id}/script", service.Users, guard.Reading, tinyBody, s.script},
		{"GET /v1/openings", service.Users, guard.Reading, tinyBody, s.openings},
		{"GET /v1/shares", service.Users, guard.Reading, tinyBody, s.shares},
		{"GET /v1/statistics", service.Users, guard.Reading, tinyBody, s.statistics},
		{"POST /v1/usage", service.Users, guard.Changing, usageBody, s.importUsage},
		{"GET /v1/config/{kind}", service.Users, guard.Reading, tinyBody, s.objects},
		{"POST /v1/config", service.Users, guard.Changing, plainBody, withBody(s.configure)},
		{"POST /v1/config/batch", service.Users, guard.Changing, plainBody, withBody(s.configureAll)},
		{"POST /v1/shutdown", service.Users, guard.Waiting, tinyBody, s.shutdown},
		{"GET /v1/events", service.Users, guard.Watching, tinyBody, s.events},
		{"GET /v1/health", service.Users, guard.Waiting, tinyBody, s.health},
		{"GET /v1/metrics", service.Users, guard.Reading, tinyBody, s.metrics},
		{"GET /v1/backup", service.Users, guard.Waiting, tinyBody, s.backup},
		{"GET /v1/openapi", service.Users, guard.Reading, tinyBody, s.describe},
		{"GET " + api.TorquePath, service.Users, guard.Waiting, tinyBody, s.torqueState},
		{"POST " + api.TorquePath, service.Users, guard.Waiting, tinyBody, withBody(s.torqueRelay)},
		{"GET /v1/hosts", service.Users, guard.Reading, tinyBody, s.listHosts},
		{"POST /v1/hosts/invitations", service.Users, guard.Changing, tinyBody, s.invite},
		{"GET /v1/hosts/invitations", service.Users, guard.Reading, tinyBody, s.listInvitations},
		{"DELETE /v1/hosts/invitations/{id}", service.Users, guard.Changing, tinyBody, s.revokeInvitation},
		{"POST /v1/hosts/{name}/revocation", service.Users, guard.Changing, tinyBody, s.revoke},
		{"POST /v1/hosts/join", service.Anyone, guard.Waiting, joinBody, withBody(s.join)},
		{"POST /v1/hosts/renewal", service.Daemons, guard.Waiting, tinyBody, s.renew},
		{"POST /v1/hosts/link", service.Daemons, guard.Waiting, tinyBody, s.hostLink},
		{leaderRoute, service.Anyone, guard.Waiting, tinyBody, s.leader},
		{"GET " + api.ServersPath, service.Users, guard.Waiting, tinyBody, s.listServers},
		{"POST " + api.ServersPath, service.Daemons, guard.Waiting, tinyBody, withBody(s.enlist)},
		{"DELETE " + api.ServersPath + "/{name}", service.Users, guard.Waiting, tinyBody, s.removeServer},
		{"GET /v1/nodes/{name}/diagnosis", service.Users, guard.Waiting, tinyBody, s.diagnosis},
		{"POST /v1/nodes/{name}/link", service.UsersOrDaemons, guard.Waiting, tinyBody, s.nodeLink},
	}
}

// Server serves all routes, on any number of listeners.
type Server struct {
	*http.Server
	service        *handlers
	connections    *guard.Connections
	metricsAddress chan string
}

// NewServer returns a server that does not listen yet.
func NewServer(shared *service.Service, connections *guard.Connections, door *torque.Door) *Server {
	open, closeStreams := context.WithCancel(context.Background())
	requests := prometheus.CounterOpts{
		Name: "pbsgate_requests_total", Help: "Finished requests, by route and HTTP status.",
	}
	answered := prometheus.NewCounterVec(requests, []string{"route", "code"})
	s := &handlers{Service: shared, closing: open.Done(), registry: prometheus.NewRegistry(), answered: answered}
	s.torque = door
	s.registry.MustRegister(answered, gatewayCollector{s.Gateway}, serversCollector{s.Group})
	web := s.server(s.routes())
	web.RegisterOnShutdown(closeStreams)
	return &Server{web, s, connections, make(chan string, 1)}
}

func (s *handlers) server(routes []route) *http.Server {
	mux := http.NewServeMux()
	for _, r := range routes {
		mux.Handle(r.pattern, s.handler(r))
	}
	return &http.Server{
		Handler: mux, ReadHeaderTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: log.New(s.Log.With().Str("level", "warn").Logger(), "", 0),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
}

// request is one call by a known caller.
type request struct {
	*http.Request
	writer http.ResponseWriter
	status int
	limit  bodyLimit
	caller *service.Caller
}

func (s *handlers) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply any
		call := &request{Request: r, writer: w, status: http.StatusOK, limit: route.limit, caller: new(service.Caller)}
		defer call.caller.EndTurn()
		var err error
		if route.pattern != leaderRoute {
			err = s.ConfirmLead(r.Context())
		}
		if err == nil {
			err = s.identify(call, route.allowed)
		}
		if err == nil {
			if call.caller.Trusted != nil {
				conn := r.Context().Value(connKey{}).(net.Conn)
				defer context.AfterFunc(call.caller.Trusted, func() { _ = conn.Close() })()
			}
			reply, err = s.serveInTurn(call, route)
		}
		switch {
		case errors.Is(err, snapshot.ErrStopping), errors.Is(err, service.ErrCutShort), s.IsInDoubt(r.Context(), err):
			// To the client this is an outage, and what it has read cannot pass for a whole answer.
			panic(http.ErrAbortHandler)
		case errors.Is(err, service.ErrNotLeading):
			reply = call.refuse(pointToLeader(w, s.Group))
		case err != nil:
			reply = call.refuse(err)
		}
		s.answered.WithLabelValues(route.pattern, strconv.Itoa(call.status)).Inc()
		if reply == nil {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(call.status)
		// A client that has gone cannot be told.
		_ = json.NewEncoder(lastWriter{w, call.caller.Turn}).Encode(reply)
	}
}

// refuse sets the status for err, and returns the reply.
func (r *request) refuse(err error) *api.Error {
	refusal := api.NewError(err)
	r.status = httpStatus(refusal.Code)
	if _, busy := errors.AsType[guard.Busy](err); busy {
		r.status = http.StatusTooManyRequests
		r.writer.Header().Set("Connection", "close")
	}
	if r.ContentLength != 0 {
		// net/http reads on in a refused body, whose rest may never come.
		_ = http.NewResponseController(r.writer).SetReadDeadline(time.Now().Add(readTimeout))
	}
	return refusal
}

func httpStatus(code pbs.Code) int {
	switch code {
	case pbs.UnknownJob, pbs.UnknownQueue, pbs.UnknownNode:
		return http.StatusNotFound
	case pbs.Unauthorized, pbs.BadHost, pbs.BadUser, pbs.BadGroup:
		return http.StatusForbidden
	case pbs.InvalidRequest:
		return http.StatusBadRequest
	case pbs.SystemError:
		return http.StatusInternalServerError
	case pbs.Unavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusUnprocessableEntity
	}
}
