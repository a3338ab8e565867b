package group

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/server/replica"
)

// GoOnAlone makes the stopped server in dir a group of one, and returns the names of the servers that it leaves. It
// refuses while any of those answers, since two clusters would run the same jobs.
func GoOnAlone(ctx context.Context, dir home.Dir) (former []string, err error) {
	seat, err := LoadSeat(dir)
	switch {
	case err != nil:
		return nil, err
	case dir.IsFront():
		return nil, fmt.Errorf("%s holds several servers; set %s to the survivor's folder in %s", dir, home.Variable,
			dir.LocalServers())
	case seat == nil || !replica.Exists(dir):
		return nil, fmt.Errorf("%s holds no server that is one of several", dir)
	case seat.Removed:
		return nil, fmt.Errorf("the server in %s was removed, so its state is old; recover on one that was not", dir)
	}
	release, err := daemon.Claim(dir.PIDFile())
	if err != nil {
		return nil, fmt.Errorf("%w; stop the server first", err)
	}
	defer release()
	if err := checkSilent(ctx, seat); err != nil {
		return nil, err
	}
	if former, err = replica.GoOnAlone(dir); err != nil || !dir.IsLocalServer() {
		return former, err
	}
	// 'pbsgate up' would else start those that are still there.
	for _, name := range former {
		folder := dir.Front().LocalServer(name)
		if other, _ := LoadSeat(folder); other != nil {
			err = errors.Join(err, noteRemoval(folder, *other, ErrRemoved))
		}
	}
	return former, err
}

func checkSilent(ctx context.Context, seat *Seat) error {
	g, err := New(Options{}, seat.Secret)
	if err != nil {
		return err
	}
	refusals := make([]error, len(seat.Others))
	var asking sync.WaitGroup
	for i, address := range seat.Others {
		asking.Go(func() {
			if g.answers(ctx, address) {
				refusals[i] = fmt.Errorf("the server at %s still runs; stop it first, unless enough are left for a majority",
					address)
			}
		})
	}
	asking.Wait()
	return errors.Join(append(refusals, ctx.Err())...)
}
