package torque

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/service"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

const (
	// writeTime is how long a client has to take each part of a reply.
	writeTime = 2 * time.Minute
	// A turn may read smallBytes freely, since the width of a lane bounds how many turns there are. For more it waits
	// once for largeBytes of its user's budget, since it cannot know how much is to come.
	smallBytes = 2 * batch.ChunkBytes
	largeBytes = guard.BodyBudget / 2
)

// errHangUp ends a session without a reply, which to a client is an outage.
var errHangUp = errors.New("the connection is of no further use")

// session is one connection. It may be idle for ever, since some libraries never connect again.
type session struct {
	*Door
	ctx     context.Context
	conn    net.Conn
	proof   service.Proof
	address string
	reader  *dis.Reader

	// caller has the turn of the present request. A submission keeps one turn for all its requests.
	caller *service.Caller
	// received counts the bytes that were read in that turn.
	received int
	// arriving is the submission whose script is awaited, if any.
	arriving *submission
	// last is the latest job to have been stored, and doubt is set while its script may not be whole.
	last  string
	doubt *doubt
}

func (s *session) run() {
	s.reader = dis.NewReader(meter{s})
	defer s.endTurn()
	defer s.abandon()
	for s.awaitRequest() == nil {
		_ = s.conn.SetReadDeadline(time.Now().Add(batch.RequestTime)) // A broken connection shows in the reading.
		header, err := batch.ReadHeader(s.reader)
		if err != nil {
			s.refuseUnread(header, err)
			return
		}
		if s.serveRequest(header) != nil {
			return
		}
		if s.arriving == nil {
			s.endTurn()
		}
	}
}

// awaitRequest returns when a request has begun. A silence ends a submission, as does the loss of the connection.
func (s *session) awaitRequest() error {
	if s.arriving != nil {
		_ = s.conn.SetReadDeadline(time.Now().Add(s.arriving.patience()))
		broken := s.reader.Begin(batch.MaxRequestBytes)
		if broken == nil {
			return nil
		}
		if err := s.concludeInDoubt(); err != nil {
			return err
		}
		if !errors.Is(broken, os.ErrDeadlineExceeded) {
			return broken
		}
	}
	_ = s.conn.SetReadDeadline(time.Time{})
	return s.reader.Begin(batch.MaxRequestBytes)
}

// serveRequest returns an error if the session must end.
func (s *session) serveRequest(header batch.Header) error {
	if s.arriving != nil && !continuesSubmission(header.Kind) {
		if err := s.conclude(); err != nil {
			return err
		}
	}
	if s.doubt != nil && header.Kind != batch.JobScript && header.Kind != batch.JobScript2 {
		if err := s.liftDoubt(); err != nil {
			return err
		}
	}
	if header.Kind == batch.Disconnect {
		return errHangUp
	}
	route := routeOf(header.Kind)
	refusal := s.takeTurn(route.lane)
	_ = s.conn.SetReadDeadline(time.Now().Add(batch.RequestTime))
	request, err := header.ReadBody(s.reader)
	if err != nil {
		s.refuseUnread(header, errors.Join(refusal, err))
		return err
	}
	if err := s.ConfirmLead(s.ctx); err != nil {
		return err
	}
	if refusal == nil {
		refusal = s.caller.Turn.Resume(s.ctx)
	}
	var reply dis.Message
	if refusal == nil {
		reply, refusal = route.serve(s, request)
	}
	switch {
	case s.isOutage(refusal):
		return refusal
	case refusal != nil:
		reply = header.Refusal(refusal)
	}
	return s.send(reply)
}

// isOutage reports whether an error must not be given as an answer.
func (s *session) isOutage(err error) bool {
	return errors.Is(err, snapshot.ErrStopping) || errors.Is(err, errHangUp) || (err != nil && s.ctx.Err() != nil) ||
		errors.Is(err, service.ErrNotLeading) || s.IsInDoubt(s.ctx, err)
}

// refuseUnread says why the connection is about to end, unless it has ended.
func (s *session) refuseUnread(header batch.Header, err error) {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrDeadlineExceeded) || s.isOutage(err) {
		return
	}
	s.abandon()
	if s.send(header.Refusal(err)) == nil {
		// A client reads only when it has sent everything, and to close before that would reset the connection.
		const lingering = time.Second
		_ = s.conn.SetReadDeadline(time.Now().Add(lingering))
		_, _ = io.Copy(io.Discard, s.conn)
	}
}

// takeTurn learns anew who calls, since an account, a host's trust or the site's rules may have changed.
func (s *session) takeTurn(lane guard.Lane) error {
	if s.caller != nil {
		return nil
	}
	caller := new(service.Caller)
	if err := s.Identify(caller, s.proof, service.Users); err != nil {
		return err
	}
	if err := s.TakeTurn(s.ctx, caller, s.proof.Conn, lane); err != nil {
		return err
	}
	caller.Turn.Pause()
	if !s.busy.TryRLock() {
		caller.EndTurn()
		return snapshot.ErrStopping
	}
	s.caller = caller
	return nil
}

func (s *session) endTurn() {
	if s.caller != nil {
		s.caller.EndTurn()
		s.busy.RUnlock()
	}
	s.caller, s.received = nil, 0
}

// send lets others compute while the client takes a reply, or a part of one.
func (s *session) send(part dis.Message) error {
	if s.caller != nil {
		s.caller.Turn.Pause()
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTime))
	_, err := s.conn.Write(part)
	return err
}

// meter counts what a session reads against its user's share of memory.
type meter struct{ *session }

func (m meter) Read(p []byte) (int, error) {
	if m.received <= smallBytes && m.received+len(p) > smallBytes {
		if m.caller == nil {
			return 0, dis.ErrTooLarge
		}
		if err := m.caller.Turn.Reserve(m.ctx, largeBytes); err != nil {
			return 0, err
		}
		m.received = smallBytes + 1
		// The wait does not count against the sender's time.
		_ = m.conn.SetReadDeadline(time.Now().Add(batch.RequestTime))
	}
	n, err := m.conn.Read(p)
	m.received += n
	return n, err
}
