// Package httpapi serves the /v1 routes. A caller's identity comes from the kernel on the unix socket, and from a
// job's token on any other connection.
package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/accounting"
	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/gateway"
	"github.com/pbsgate/pbsgate/internal/pbs"
	"github.com/pbsgate/pbsgate/internal/unixsock"
)

const (
	// maxBodyBytes leaves room for the largest script and environment in base64.
	maxBodyBytes   = 2 * (pbs.MaxScriptBytes + pbs.MaxEnvironmentBytes)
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
}

// Options is what the routes act on.
type Options struct {
	Gateway    *gateway.Gateway
	Nodes      Nodes
	Accounting accounting.Log
	// Shutdown makes the server stop. It must not block.
	Shutdown func()
	Log      zerolog.Logger
}

type service struct {
	Options
	terminals switchboard
}

type connKey struct{}

// NewServer returns a server for any number of listeners.
func NewServer(o Options) *http.Server {
	s := &service{Options: o}
	mux := http.NewServeMux()
	for pattern, route := range map[string]route{
		"POST /v1/jobs":               s.submit,
		"GET /v1/jobs":                s.jobs,
		"GET /v1/jobs/{id}/outcome":   s.outcome,
		"GET /v1/jobs/{id}/trace":     s.trace,
		"POST /v1/jobs/{id}/terminal": s.terminal,
		"POST /v1/jobs/{id}/tasks":    s.task,
		"POST /v1/actions/{verb}":     s.act,
		"GET /v1/config/{kind}":       s.objects,
		"POST /v1/config":             s.configure,
		"POST /v1/nodes/{name}/link":  s.nodeLink,
		"POST /v1/shutdown":           s.shutdown,
	} {
		mux.Handle(pattern, s.handler(route))
	}
	return &http.Server{
		Handler: mux, ReadHeaderTimeout: readTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: log.New(o.Log.With().Str("level", "warn").Logger(), "", 0),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
}

// request is one call by a known caller.
type request struct {
	*http.Request
	caller gateway.Caller
	writer http.ResponseWriter
}

// route returns what to send as JSON, or nil if it has taken over the connection.
type route func(*request) (any, error)

func (s *service) handler(serve route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply any
		caller, err := s.identify(r)
		if err == nil {
			reply, err = serve(&request{r, caller, w})
		}
		status := http.StatusOK
		switch {
		case errors.Is(err, gateway.ErrStopping):
			// To the client this is an outage, which it rides out.
			panic(http.ErrAbortHandler)
		case err != nil:
			refusal := api.NewError(err)
			reply, status = refusal, httpStatus(refusal.Code)
		case reply == nil:
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		// A client that has gone cannot be told.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func httpStatus(code pbs.Code) int {
	switch code {
	case pbs.UnknownJob, pbs.UnknownQueue, pbs.UnknownNode:
		return http.StatusNotFound
	case pbs.Unauthorized, pbs.BadUser, pbs.BadGroup:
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

func (s *service) identify(r *http.Request) (gateway.Caller, error) {
	conn, local := r.Context().Value(connKey{}).(*net.UnixConn)
	if !local {
		return s.Gateway.CallerByToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}
	uid, err := unixsock.PeerUID(conn)
	if err != nil {
		return gateway.Caller{}, err
	}
	return s.Gateway.CallerByUID(uid)
}

// decode refuses unknown fields, so that none is silently ignored.
func decode[Body any](r *request) (*Body, error) {
	if r.ContentLength > maxBodyBytes {
		return nil, pbs.Refusef(pbs.InvalidRequest, "a request may have at most %d bytes", maxBodyBytes)
	}
	control := http.NewResponseController(r.writer)
	if err := control.SetReadDeadline(time.Now().Add(readTimeout)); err != nil {
		return nil, err
	}
	limited := http.MaxBytesReader(r.writer, r.Body, maxBodyBytes)
	decoder := json.NewDecoder(limited)
	decoder.DisallowUnknownFields()
	var body Body
	err := decoder.Decode(&body)
	if err == nil {
		_, err = io.Copy(io.Discard, limited)
	}
	if err != nil {
		return nil, pbs.Refusef(pbs.InvalidRequest, "the body cannot be read: %v", err)
	}
	return &body, control.SetReadDeadline(time.Time{})
}
