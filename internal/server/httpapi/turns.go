package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/server/guard"
)

// Serve answers the users of a unix socket.
func (s *Server) Serve(socket net.Listener) error {
	return s.Server.Serve(s.connections.Listener(socket))
}

// ServeRemote answers joined hosts and jobs on a port.
func (s *Server) ServeRemote(port net.Listener, settings *tls.Config) error {
	return s.Server.Serve(tls.NewListener(s.connections.Listener(port), settings))
}

// conn returns nil on the port for metrics, which has a bound of its own.
func (r *request) conn() *guard.Conn {
	conn := r.Context().Value(connKey{})
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	counted, _ := conn.(*guard.Conn)
	return counted
}

// serveInTurn counts a known caller's request against their share of the server, and serves it when that has room.
// The turn lasts until the answer is sent.
func (s *service) serveInTurn(r *request, route route) (reply any, err error) {
	switch {
	case route.allowed == anyone:
	case r.daemon != nil:
		err = r.conn().CountAgainst(guard.Host(r.daemon.Name))
	default:
		if err = r.conn().CountAgainst(guard.User(r.caller.UID())); err == nil {
			r.turn, err = s.turns.Take(r.Context(), r.caller.UID(), route.lane)
		}
	}
	if err != nil {
		return nil, err
	}
	if route.lane == guard.Reading {
		r.writer = yieldingWriter{r.writer, r.Context(), r.turn}
	}
	return route.serve(r)
}

func (r *request) endTurn() {
	if r.turn != nil {
		r.turn.End()
	}
}

// whileWaiting lets others compute while a request waits for Slurm.
func whileWaiting[Reply any](r *request, ask func() (Reply, error)) (Reply, error) {
	r.turn.Pause()
	reply, err := ask()
	return reply, cmp.Or(err, r.turn.Resume(r.Context()))
}

// survey brings what the server knows of Slurm's nodes and jobs up to date.
func (s *service) survey(r *request, depth backends.Depth) error {
	r.turn.Pause()
	s.Gateway.Survey(r.Context(), r.caller, depth)
	return r.turn.Resume(r.Context())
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
