package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/server/agent"
	"github.com/pbsgate/pbsgate/internal/server/group"
)

// standBy passes the machine's commands on to the leader, and returns nil when this server has been elected.
func standBy(ctx context.Context, o Options, servers *group.Group) error {
	credential, err := servers.Credential()
	if err != nil {
		return err
	}
	link := agent.ForStandby(o.Home, servers.Fingerprint(), credential, o.Log)
	link.Follow(servers.Leadership())
	standing, stop := context.WithCancel(ctx)
	defer stop()
	linkEnded := make(chan error, 1)
	go func() {
		defer stop()
		linkEnded <- link.Run(standing)
	}()
	select {
	case <-link.Listening():
	case err := <-linkEnded:
		return err
	}
	o.Log.Info().Str("name", servers.Name()).Str("address", servers.Address()).Msg("The server stands by.")
	daemon.Ready()
	err = servers.StandBy(standing, link.Follow)
	stop()
	if failure := <-linkEnded; failure != nil {
		return failure
	}
	if errors.Is(err, group.ErrRemoved) {
		return removed(o)
	}
	return err
}

func removed(o Options) error {
	return fmt.Errorf("%w; to use %s again, join it with a new token from 'pbsgate hosts invite NAME --server'",
		group.ErrRemoved, o.Home)
}
