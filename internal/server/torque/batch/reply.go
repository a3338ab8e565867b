package batch

import (
	"errors"
	"net"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// The kinds of reply.
const (
	plainReply = iota + 1
	queueReply
	readyReply
	commitReply
	selectReply
	statusReply
	textReply
	locateReply
)

// RequestTime is how long a client has to send the rest of a request that it has begun.
const RequestTime = 30 * time.Second

func (h Header) reply(code pbs.Code, second, kind int) (m dis.Message) {
	m.Int(protocol, h.Version, int(code), second, kind)
	return m
}

// Success is the reply that says no more than that.
func (h Header) Success() dis.Message { return h.reply(0, 0, plainReply) }

// Naming answers a step of a submission with the job's id, or [LocateJob] with the server's address.
func (h Header) Naming(name string) dis.Message {
	kind := queueReply
	switch h.Kind {
	case ReadyToCommit:
		kind = readyReply
	case Commit, Commit2:
		kind = commitReply
	case LocateJob:
		kind = locateReply
	default:
	}
	m := h.reply(0, 0, kind)
	m.Text(name)
	return m
}

// List begins a reply that has count entries: ids for [SelectJobs], and else objects of [AddObject].
func (h Header) List(count int) dis.Message {
	m := h.reply(0, 0, statusReply)
	if h.Kind == SelectJobs {
		m = h.reply(0, count, selectReply)
	}
	m.Int(count)
	return m
}

// AddObject describes one object of a list.
func AddObject(m *dis.Message, of ObjectType, name string, attributes api.Attributes) {
	m.Int(int(of))
	m.Text(name)
	m.Int(len(attributes))
	for _, a := range attributes {
		// Clients hold each value as a string of C's.
		value := strings.ReplaceAll(string(a.Value), "\x00", "")
		family, resource, hasResource := strings.Cut(a.Name, ".")
		m.Int(len(a.Name) + 1 + len(value) + 1)
		m.Text(family)
		if hasResource {
			m.Int(1)
			m.Text(resource)
		} else {
			m.Int(0)
		}
		m.Text(value)
		m.Int(int(Set))
	}
}

// Refusal is the reply for an error, be it one of reading the request.
func (h Header) Refusal(err error) dis.Message {
	refusal := *pbs.AsError(err)
	switch {
	case errors.Is(err, ErrUnknownRequest):
		refusal.Code = pbs.UnknownRequest
	case errors.Is(err, dis.ErrMalformed), errors.Is(err, dis.ErrTooLarge):
		// Torque's own codes for these would make clients send the same again.
		refusal.Code = pbs.InvalidRequest
	case refusal.Code == pbs.UnknownJob:
		// The commands add the id themselves.
		refusal.Subject = ""
	}
	const maxTextBytes = 1000
	m := h.reply(refusal.Code, 0, textReply)
	m.Text(text.Shorten(text.Printable(refusal.Error()), maxTextBytes))
	return m
}

// TurnAway refuses a connection's first request, since a client hears nothing before it has asked.
func TurnAway(conn net.Conn, why error) {
	_ = conn.SetDeadline(time.Now().Add(RequestTime)) // A broken connection shows in the reading.
	r := dis.NewReader(conn)
	if r.Begin(2*ChunkBytes) != nil {
		return
	}
	if h, err := ReadHeader(r); err == nil && h.Kind != Disconnect {
		// The refusal is the same whatever the body is, and a client that has gone cannot be told.
		_, _ = h.ReadBody(r)
		_, _ = conn.Write(h.Refusal(why))
	}
}
