package httpapi

import (
	"io"
	"net"
	"net/http"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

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
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n"+
		"Connection: Upgrade\r\nUpgrade: "+api.StreamProtocol+"\r\n\r\n")
	return frame.Buffered(conn, buffered.Reader), nil
}

func (s *handlers) nodeLink(r *request) (any, error) {
	return nil, s.LinkNode(r.caller, r.PathValue("name"), r.upgrade)
}

func (s *handlers) task(r *request, body *api.Task) (any, error) {
	return nil, s.StartTask(r.caller, r.PathValue("id"), body.Host, r.upgrade)
}

func (s *handlers) terminal(r *request, body *api.Terminal) (any, error) {
	return nil, s.Terminal(r.Context(), r.caller, r.PathValue("id"), body.Side, r.upgrade)
}

func (s *handlers) files(r *request, body *api.Copy) (any, error) {
	return nil, s.CopyFiles(r.caller, r.PathValue("id"), body, r.upgrade)
}

func (s *handlers) deliverLate(r *request, body *api.LateDelivery) (any, error) {
	return nil, s.DeliverLate(r.caller, body, r.upgrade)
}
