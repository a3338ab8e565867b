// Package httpapi serves the /v1 routes. A caller's identity comes from the kernel on the unix socket, and over TLS
// from a joined host's certificate or a job's token.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/gateway"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
)

const (
	maxHeaderBytes = 64 << 10
	readTimeout    = 30 * time.Second
	writeTimeout   = 2 * time.Minute
	idleTimeout    = 2 * time.Minute
)

// Nodes is the native backend's side of the stream routes.
type Nodes interface {
	HasNode(name string) bool
	ServeNode(name string, conn net.Conn) error
	OpenTask(k backends.Key, host string) (net.Conn, error)
	// Keepers returns the nodes that keep undelivered output of a user's.
	Keepers(uid uint32) []undelivered.Keeper
}

// Options is what the routes act on.
type Options struct {
	Gateway    *gateway.Gateway
	Nodes      Nodes
	Accounting accounting.Log
	Hosts      *hosts.Registry
	Accounts   *account.Directory
	// Undelivered has the output that jobs on Slurm could not deliver.
	Undelivered undelivered.Keeper
	// Listening returns the server's TLS port, or nil if other hosts cannot reach it.
	Listening func() *api.Remote
	// Backup writes an archive of the server's state.
	Backup func(io.Writer) error
	// Shutdown makes the server stop. It must not block.
	Shutdown func()
	Log      zerolog.Logger
}

type service struct {
	Options
	terminals switchboard
	registry  *prometheus.Registry
	answered  *prometheus.CounterVec
	turns     *guard.Turns
	// closing ends the event streams, which would hold up a shutdown.
	closing <-chan struct{}
}

type connKey struct{}

// route is one row of the API. Its function returns what to send as JSON, or nil if it has answered by itself.
type route struct {
	pattern string
	allowed audience
	lane    guard.Lane
	limit   bodyLimit
	serve   func(*request) (any, error)
}

func (s *service) routes() []route {
	return []route{
		{"POST /v1/jobs", users, guard.Submitting, jobBody, s.submit},
		{"GET /v1/jobs", users, guard.Reading, tinyBody, s.jobs},
		{"GET /v1/jobs/{id}/outcome", users, guard.Waiting, tinyBody, s.outcome},
		{"GET /v1/jobs/{id}/trace", users, guard.Reading, tinyBody, s.trace},
		{"GET /v1/jobs/{id}/outlook", users, guard.Reading, tinyBody, s.outlook},
		{"POST /v1/jobs/{id}/terminal", users, guard.Waiting, tinyBody, s.terminal},
		{"POST /v1/jobs/{id}/tasks", users, guard.Waiting, tinyBody, s.task},
		{"POST /v1/jobs/{id}/files", users, guard.Waiting, tinyBody, s.files},
		{"GET /v1/undelivered", users, guard.Waiting, tinyBody, s.listUndelivered},
		{"GET /v1/undelivered/{name}", users, guard.Waiting, tinyBody, s.fetchUndelivered},
		{"DELETE /v1/undelivered/{name}", users, guard.Waiting, tinyBody, s.removeUndelivered},
		{"POST " + api.LateDeliveryPath, users, guard.Waiting, tinyBody, s.deliverLate},
		{"POST /v1/actions/{verb}", users, guard.Changing, plainBody, s.act},
		{"GET /v1/line", users, guard.Reading, tinyBody, s.line},
		{"GET /v1/openings", users, guard.Reading, tinyBody, s.openings},
		{"GET /v1/shares", users, guard.Reading, tinyBody, s.shares},
		{"POST /v1/usage", users, guard.Changing, usageBody, s.importUsage},
		{"GET /v1/config/{kind}", users, guard.Reading, tinyBody, s.objects},
		{"POST /v1/config", users, guard.Changing, plainBody, s.configure},
		{"POST /v1/shutdown", users, guard.Waiting, tinyBody, s.shutdown},
		{"GET /v1/events", users, guard.Watching, tinyBody, s.events},
		{"GET /v1/health", users, guard.Waiting, tinyBody, s.health},
		{"GET /v1/metrics", users, guard.Reading, tinyBody, s.metrics},
		{"GET /v1/backup", users, guard.Waiting, tinyBody, s.backup},
		{"GET /v1/openapi", users, guard.Reading, tinyBody, s.describe},
		{"GET /v1/hosts", users, guard.Reading, tinyBody, s.listHosts},
		{"POST /v1/hosts/invitations", users, guard.Changing, tinyBody, s.invite},
		{"POST /v1/hosts/{name}/revocation", users, guard.Changing, tinyBody, s.revoke},
		{"POST /v1/hosts/join", anyone, guard.Waiting, joinBody, s.join},
		{"POST /v1/hosts/renewal", daemons, guard.Waiting, tinyBody, s.renew},
		{"POST /v1/hosts/link", daemons, guard.Waiting, tinyBody, s.hostLink},
		{"POST /v1/nodes/{name}/link", usersOrDaemons, guard.Waiting, tinyBody, s.nodeLink},
	}
}

// Server serves all routes, on any number of listeners.
type Server struct {
	*http.Server
	service        *service
	connections    *guard.Connections
	metricsAddress chan string
}

// NewServer returns a server that does not listen yet.
func NewServer(o Options) *Server {
	open, closeStreams := context.WithCancel(context.Background())
	s := &service{
		Options: o, turns: guard.NewTurns(), closing: open.Done(),
		registry: prometheus.NewRegistry(), answered: newRequestCounter(),
	}
	s.registry.MustRegister(s.answered, newGatewayCollector(o.Gateway))
	web := s.server(s.routes())
	web.RegisterOnShutdown(closeStreams)
	return &Server{web, s, guard.NewConnections(), make(chan string, 1)}
}

func (s *service) server(routes []route) *http.Server {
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
	// turn is set for a user's request.
	turn *guard.Turn
	// One of these two is set, as the route's audience allows.
	caller gateway.Caller
	daemon *hosts.Peer
	// trusted, for a request from a joined host, ends when that host is revoked.
	trusted context.Context
}

func (s *service) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply any
		call := &request{Request: r, writer: w, status: http.StatusOK, limit: route.limit}
		defer call.endTurn()
		err := s.identify(call, route.allowed)
		if err == nil {
			if call.trusted != nil {
				conn := r.Context().Value(connKey{}).(net.Conn)
				defer context.AfterFunc(call.trusted, func() { _ = conn.Close() })()
			}
			reply, err = s.serveInTurn(call, route)
		}
		switch {
		case errors.Is(err, gateway.ErrStopping):
			// To the client this is an outage, which it rides out.
			panic(http.ErrAbortHandler)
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
		_ = json.NewEncoder(lastWriter{w, call.turn}).Encode(reply)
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
