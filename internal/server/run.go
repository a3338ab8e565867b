// Package server wires the store, the gateway, the backends and the API into one process.
//
// A single server serves from its start. One of several stands by until it is elected, and then serves in the same
// way. When it loses the lead, its process starts anew, so that nothing of that lead can act again.
package server

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/server/group"
	"github.com/pbsgate/pbsgate/internal/server/httpapi"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// errDeposed ends the serving of a server that has lost the lead.
var errDeposed = errors.New("the lead is lost")

// Options says which server to run.
type Options struct {
	Home home.Dir
	// Name is for a new server, and is the host's by default. It must not differ from an existing server's.
	Name string
	Log  zerolog.Logger
}

// Run serves until ctx ends, a manager asks it to stop, or it is removed from among several.
func Run(ctx context.Context, o Options) error {
	if err := o.Home.Create(); err != nil {
		return err
	}
	switch {
	case home.Exists(o.Home.Membership()):
		return fmt.Errorf("%s belongs to a host that has joined another server; run 'pbsgate node' here", o.Home)
	case o.Home.IsFront():
		return fmt.Errorf("%s holds several servers; 'pbsgate up' starts them", o.Home)
	}
	pidFile, err := daemon.Hold(o.Home.PIDFile())
	if err != nil {
		return err
	}
	seat, err := group.LoadSeat(o.Home)
	if err != nil {
		return err
	}
	machine, err := os.Hostname()
	if err != nil {
		return err
	}
	place := group.Options{Home: o.Home, Machine: machine, Log: o.Log}
	switch {
	case seat == nil:
		err = runSingle(ctx, o, place)
	case seat.Removed:
		return removed(o)
	default:
		err = runSeated(ctx, o, place, seat)
	}
	switch {
	case errors.Is(err, errDeposed) && ctx.Err() == nil:
		o.Log.Warn().Msg("The server has lost the lead. It starts anew, as a standby.")
		return pidFile.Restart()
	case errors.Is(err, group.ErrRemoved):
		o.Log.Info().Msg("The server has been removed from among the others, and stops.")
	case err == nil || errors.Is(err, errDeposed):
		o.Log.Info().Msg("The server has stopped. Running jobs carry on, and it learns of them when it is started again.")
	default:
		return err
	}
	pidFile.Release()
	return nil
}

// runSingle may end as the leader of several.
func runSingle(ctx context.Context, o Options, place group.Options) (err error) {
	db, err := store.Open(o.Home.Database())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	identity, err := identify(db, o.Name, place.Machine)
	if err != nil {
		return err
	}
	instance, err := instanceOf(db, *identity, place.Machine, o.Home.Database())
	if err != nil {
		return err
	}
	servers, err := group.New(place, identity.Secret)
	if err != nil {
		return err
	}
	defer turnAway(servers)()
	return errors.Join(serve(ctx, o, db, servers, instance), servers.Leave(ctx))
}

func runSeated(ctx context.Context, o Options, place group.Options, seat *group.Seat) (err error) {
	listener, _, err := group.Listen(seat.Address, 0)
	if err != nil {
		return fmt.Errorf("the other servers know this one by %s: %w", seat.Address, err)
	}
	defer listener.Close()
	servers, err := group.Open(place, seat)
	if err != nil {
		return err
	}
	defer turnAway(servers)()
	go servers.Port.Serve(listener)
	defer func() { err = errors.Join(err, servers.Leave(ctx), servers.Store().Close()) }()
	if err := standBy(ctx, o, servers); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}
	o.Log.Info().Uint64("term", servers.Term()).Msg("The server has been elected, and takes up the lead.")
	instance, err := servers.Instance()
	if err == nil {
		err = serve(ctx, o, servers.Store(), servers, instance)
	}
	if errors.Is(err, store.ErrNotLeading) || errors.Is(err, store.ErrInDoubt) {
		return errDeposed
	}
	return err
}

// turnAway points whoever comes to the TLS port to the leader, whenever this server does not serve.
func turnAway(servers *group.Group) (stop func()) {
	web := httpapi.NewStandby(servers)
	go web.Serve(servers.Port.TurnedAway()) //nolint:errcheck // It ends when it is closed.
	return func() { _ = web.Close() }
}
