package gateway

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/signals"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// control passes an order to a running job's backend. It must not be called on the gateway's goroutine.
func (g *Gateway) control(ctx context.Context, job *pbs.Job, order backends.Order) error {
	ctx, cancel := context.WithTimeout(ctx, editWait)
	defer cancel()
	backend := g.Query.Backends()[job.Attempt.Backend]
	if backend == nil {
		return job.WrongState()
	}
	err := backend.Control(ctx, job.Attempt.Key, order)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return pbs.Refusef(pbs.Unsupported, "%v", err)
	case err != nil:
		return pbs.Refusef(pbs.Unavailable, "%v", err)
	}
	return nil
}

// controlRunning passes an order to the named job, or to each running element of the named array.
func (g *Gateway) controlRunning(
	ctx context.Context, a *action, text string, needed config.Role, order backends.Order,
) api.Result {
	s := g.Query.State()
	sel, full, err := g.selectJobs(s, a.caller, text, nil)
	isSwitch := order.Signal == backends.Suspend || order.Signal == backends.Resume
	asOwner := err == nil && isSwitch && sel.job.IsDirect() && a.caller.Role(s.Config) < needed
	if err == nil && a.caller.Role(s.Config) < needed && !asOwner {
		err = pbs.Refuse(pbs.Unauthorized)
	}
	if err != nil {
		return resultOf(full, err)
	}
	reached := false
	for _, job := range sel.stored(s) {
		if !job.IsRunning() {
			continue
		}
		reached = true
		switch {
		case order.Message != "" && job.IsDirect():
			err = pbs.Refusef(pbs.Unsupported, "this job writes its own output files, so no message can be added")
		case asOwner || (order.Signal == backends.Resume && job.IsStopped() && job.Attempt.Phase == backends.Running):
			err = cmp.Or(err, g.stopAsOwner(ctx, a, job, order.Signal == backends.Suspend))
		default:
			err = cmp.Or(err, g.control(ctx, job, order))
		}
	}
	if reached && err == nil && order.Signal != "" {
		g.narrateSignal(a.caller, sel.job.ID, order.Signal)
	}
	if !reached {
		err = pbs.Refuse(pbs.BadState).WithHint("the job is not running")
	}
	return resultOf(full, err)
}

func (g *Gateway) signal(ctx context.Context, a *action, text string) api.Result {
	name := strings.ToLower(cmp.Or(a.Signal, "TERM"))
	if name == backends.Suspend || name == backends.Resume {
		return g.controlRunning(ctx, a, text, config.Operator, backends.Order{Signal: name})
	}
	number, known := signals.Parse(name)
	if !known {
		return resultOf(text, pbs.Refuse(pbs.UnknownSignal))
	}
	return g.controlRunning(ctx, a, text, config.User, backends.Order{Signal: signals.Name(number)})
}

func (g *Gateway) message(ctx context.Context, a *action, text string) api.Result {
	streams := cmp.Or(a.Streams, "e")
	if a.Text == "" || strings.Trim(streams, "oe") != "" {
		return resultOf(text, pbs.Refusef(pbs.InvalidRequest, "a message needs a text, and streams from o and e"))
	}
	order := backends.Order{
		Message: string(a.Text), ToStdout: strings.Contains(streams, "o"), ToStderr: strings.Contains(streams, "e"),
	}
	return g.controlRunning(ctx, a, text, config.User, order)
}
