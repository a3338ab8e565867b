package httpapi

import (
	"net"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/job/filecopy"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// files leads only to the host that the job came from, where its owner could write anyway.
func (s *service) files(r *request) (any, error) {
	body, err := decode[api.Copy](r)
	if err != nil {
		return nil, err
	}
	job, err := s.Gateway.OwnJob(r.caller, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if !r.caller.MayCopyFor(job) {
		return nil, pbs.Refusef(pbs.BadState, "the job is not running on this host")
	}
	return nil, s.copyOn(job.SubmitHost, r, filecopy.Order{User: job.Owner, Group: job.Group, UID: r.caller.UID(), Copy: *body})
}

func (s *service) deliverLate(r *request) (any, error) {
	body, err := decode[api.LateDelivery](r)
	if err != nil {
		return nil, err
	}
	ticket, err := s.Gateway.Redeem(r.caller, body.Ticket)
	if err != nil {
		return nil, err
	}
	if body.Copy.Kind != api.Deliver {
		return nil, pbs.Refusef(pbs.InvalidRequest, "a ticket serves only to deliver output")
	}
	return nil, s.copyOn(ticket.SubmitHost, r, filecopy.Order{User: ticket.Owner, Group: ticket.Group, UID: r.caller.UID(), Copy: body.Copy})
}

// copyOn joins the request's stream to a copy on a submit host.
func (s *service) copyOn(submitHost string, r *request, order filecopy.Order) (err error) {
	var host net.Conn
	if !s.Gateway.IsLocal(submitHost) {
		if host, err = s.Hosts.Dial(submitHost); err != nil {
			return pbs.Refusef(pbs.Unavailable, "%v", err)
		}
		defer host.Close()
		if err := codec.WriteSized(host, order); err != nil {
			return pbs.Refusef(pbs.Unavailable, "%v", err)
		}
	}
	stream, err := r.upgrade()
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
