package service

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/job/filecopy"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
)

// Accept turns the request into a two-way stream. It is called only once the request is known to be allowed.
type Accept func() (net.Conn, error)

// StartTask joins the stream to one of the hosts of the caller's running job.
func (s *Service) StartTask(c *Caller, id, host string, accept Accept) error {
	job, err := s.Query.OwnJob(c.Caller, id)
	if err != nil {
		return err
	}
	if !job.IsOpen() || !s.Query.Backends().Plans(job.Attempt.Backend) {
		return pbs.Refusef(pbs.BadState, "the job is not running on the native backend")
	}
	node, err := s.Nodes.OpenTask(job.Attempt.Key, host)
	if err != nil {
		return pbs.Refusef(pbs.Unavailable, "%v", err)
	}
	stream, err := accept()
	if err != nil {
		return errors.Join(err, node.Close())
	}
	frame.Splice(stream, node)
	return nil
}

// CopyFiles leads only to the host that the job came from, where its owner could write anyway.
func (s *Service) CopyFiles(c *Caller, id string, files *api.Copy, accept Accept) error {
	job, err := s.Query.OwnJob(c.Caller, id)
	if err != nil {
		return err
	}
	if !c.MayCopyFor(job) {
		return pbs.Refusef(pbs.BadState, "the job is not running on this host")
	}
	order := filecopy.Order{User: job.Owner, Group: job.Group, UID: c.User.UID, Copy: *files}
	return s.copyOn(job.SubmitHost, order, accept)
}

// DeliverLate delivers the output of a job that has ended, on the strength of its ticket.
func (s *Service) DeliverLate(c *Caller, late *api.LateDelivery, accept Accept) error {
	ticket, err := s.Secret.Redeem(c.Caller, late.Ticket)
	if err != nil {
		return err
	}
	if late.Copy.Kind != api.Deliver {
		return pbs.Refusef(pbs.InvalidRequest, "a ticket serves only to deliver output")
	}
	order := filecopy.Order{User: ticket.Owner, Group: ticket.Group, UID: c.User.UID, Copy: late.Copy}
	return s.copyOn(ticket.SubmitHost, order, accept)
}

// copyOn joins the request's stream to a copy on a submit host.
func (s *Service) copyOn(submitHost string, order filecopy.Order, accept Accept) (err error) {
	var host net.Conn
	if !s.IsOwnMachine(submitHost) {
		host, err = s.Hosts.Send(submitHost, hosts.Order{Order: order})
		if err != nil {
			return pbs.Refusef(pbs.Unavailable, "%v", err)
		}
		defer host.Close()
	}
	stream, err := accept()
	if err != nil {
		return err
	}
	defer stream.Close()
	if host == nil {
		filecopy.Serve(stream, order, s.Accounts)
	} else {
		frame.Splice(stream, host)
	}
	return nil
}

// userWait is how long an interactive job that has started waits for its qsub.
const userWait = 10 * time.Second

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
	l := b.lines[id]
	if l == nil {
		l = &line{offered: make(chan net.Conn)}
		b.lines[id] = l
	}
	l.users++
	return l.offered, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		l.users--
		if l.users == 0 {
			delete(b.lines, id)
		}
	}
}

// Terminal joins the stream to the other side of the caller's interactive job.
func (s *Service) Terminal(ctx context.Context, c *Caller, id string, side api.Side, accept Accept) error {
	job, err := s.Query.OwnJob(c.Caller, id)
	if err != nil {
		return err
	}
	if !job.Interactive || (side != api.UserSide && side != api.JobSide) {
		return pbs.Refusef(pbs.InvalidRequest, "name an interactive job, and the side user or job")
	}
	stream, err := accept()
	if err != nil {
		return err
	}
	offered, release := s.terminals.open(job.ID)
	defer release()
	if side == api.JobSide {
		select {
		case user := <-offered:
			frame.Splice(stream, user)
		case <-time.After(userWait):
			_ = stream.Close()
		}
		return nil
	}
	ctx, ended := context.WithCancel(context.WithoutCancel(ctx))
	defer ended()
	go func() {
		defer ended()
		_, _ = s.Query.Outcome(ctx, c.Caller, id)
	}()
	select {
	case offered <- stream:
	case <-ctx.Done():
		_ = stream.Close()
	}
	return nil
}
