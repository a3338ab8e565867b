package httpapi

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/service"
)

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// identify sets who makes the request.
func (s *handlers) identify(r *request, allowed service.Audience) error {
	return s.Identify(r.caller, r.proof(), allowed)
}

func (r *request) proof() service.Proof {
	proof := service.Proof{Conn: r.conn(), Vouched: r.Header.Get(api.UserHeader), Token: bearer(r.Request)}
	if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		proof.Certificate = r.TLS.VerifiedChains[0][0]
	}
	return proof
}

// Serve answers the users of a unix socket.
func (s *Server) Serve(socket net.Listener) error {
	return s.Server.Serve(s.connections.Listener(socket))
}

// ServeRemote answers joined hosts and jobs on a port, whose connections are TLS over counted ones.
func (s *Server) ServeRemote(port net.Listener) error { return s.Server.Serve(port) }

// conn returns nil on the port for metrics, which has a bound of its own.
func (r *request) conn() *guard.Conn {
	conn := r.Context().Value(connKey{})
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	counted, _ := conn.(*guard.Conn)
	return counted
}

// serveInTurn serves a request when its caller's share of the server has room.
func (s *handlers) serveInTurn(r *request, route route) (any, error) {
	if route.allowed != service.Anyone {
		if err := s.TakeTurn(r.Context(), r.caller, r.conn(), route.lane); err != nil {
			return nil, err
		}
	}
	if route.lane == guard.Reading {
		r.writer = yieldingWriter{r.writer, r.Context(), r.caller.Turn}
	}
	return route.serve(r)
}

// yieldingWriter lets others compute while a part of a long answer is sent.
type yieldingWriter struct {
	http.ResponseWriter
	ctx  context.Context
	turn *guard.Turn
}

func (w yieldingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w yieldingWriter) Write(p []byte) (int, error) {
	w.turn.Pause()
	n, err := w.ResponseWriter.Write(p)
	if err == nil {
		err = w.turn.Resume(w.ctx)
	}
	return n, err
}

// lastWriter gives up the request's core for good, once the whole answer is computed.
type lastWriter struct {
	http.ResponseWriter
	turn *guard.Turn
}

func (w lastWriter) Write(p []byte) (int, error) {
	if w.turn != nil {
		w.turn.Pause()
	}
	return patientWriter{w.ResponseWriter}.Write(p)
}
