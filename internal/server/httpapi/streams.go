package httpapi

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// userWait is how long an interactive job that has started waits for its qsub.
const userWait = 10 * time.Second

// upgrade takes over the connection.
func (r *request) upgrade() (net.Conn, error) {
	if r.Header.Get("Upgrade") != api.StreamProtocol {
		return nil, pbs.Refusef(pbs.InvalidRequest, "this route needs the header Upgrade: %s", api.StreamProtocol)
	}
	conn, buffered, err := http.NewResponseController(r.writer).Hijack()
	if err != nil {
		return nil, err
	}
	r.status = http.StatusSwitchingProtocols
	// A connection that is broken shows so on first use.
	_ = conn.SetDeadline(time.Time{})
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+api.StreamProtocol+"\r\n\r\n")
	return frame.Buffered(conn, buffered.Reader), nil
}

func (s *service) nodeLink(r *request) (any, error) {
	name := r.PathValue("name")
	switch {
	case !r.caller.IsOwner() && (r.daemon == nil || r.daemon.Name != name || r.daemon.Role != api.NodeHost):
		return nil, pbs.Refusef(pbs.Unauthorized, "a node's daemon must run as the server's user, or on a host that has joined as that node")
	case !s.Nodes.HasNode(name):
		return nil, pbs.Refusef(pbs.UnknownNode, "run qmgr -c 'create node %s'", name)
	}
	stream, err := r.upgrade()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if err := s.Nodes.ServeNode(name, stream); err != nil {
		s.Log.Warn().Err(err).Str("node", name).Msg("A node's daemon connected but could not be served.")
	}
	return nil, nil
}

func (s *service) task(r *request) (any, error) {
	body, err := decode[api.Task](r)
	if err != nil {
		return nil, err
	}
	job, err := s.Gateway.OwnJob(r.caller, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if !job.IsOpen() || job.Attempt.Backend != backends.Native {
		return nil, pbs.Refusef(pbs.BadState, "the job is not running on the native backend")
	}
	node, err := s.Nodes.OpenTask(job.Attempt.Key, body.Host)
	if err != nil {
		return nil, pbs.Refusef(pbs.Unavailable, "%v", err)
	}
	stream, err := r.upgrade()
	if err != nil {
		return nil, errors.Join(err, node.Close())
	}
	frame.Splice(stream, node)
	return nil, nil
}

// switchboard lets the two sides of each interactive job meet, whichever comes first.
type switchboard struct {
	mu    sync.Mutex
	lines map[pbs.ID]*line
}

type line struct {
	offered chan net.Conn
	users   int
}

func (b *switchboard) open(id pbs.ID) (offered chan net.Conn, release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lines == nil {
		b.lines = map[pbs.ID]*line{}
	}
	l := b.lines[id]
	if l == nil {
		l = &line{offered: make(chan net.Conn)}
		b.lines[id] = l
	}
	l.users++
	return l.offered, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(b.lines, id)
		}
	}
}

func (s *service) terminal(r *request) (any, error) {
	body, err := decode[api.Terminal](r)
	if err != nil {
		return nil, err
	}
	job, err := s.Gateway.OwnJob(r.caller, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if !job.Interactive || (body.Side != api.UserSide && body.Side != api.JobSide) {
		return nil, pbs.Refusef(pbs.InvalidRequest, "name an interactive job, and the side user or job")
	}
	stream, err := r.upgrade()
	if err != nil {
		return nil, err
	}
	offered, release := s.terminals.open(job.ID)
	defer release()
	if body.Side == api.JobSide {
		select {
		case user := <-offered:
			frame.Splice(stream, user)
		case <-time.After(userWait):
			_ = stream.Close()
		}
		return nil, nil
	}
	ctx, ended := context.WithCancel(context.WithoutCancel(r.Context()))
	defer ended()
	go func() {
		defer ended()
		_, _ = s.Gateway.Outcome(ctx, r.caller, r.PathValue("id"))
	}()
	select {
	case offered <- stream:
	case <-ctx.Done():
		_ = stream.Close()
	}
	return nil, nil
}
