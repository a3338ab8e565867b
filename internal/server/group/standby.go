package group

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/replica"
)

// tendPause is the time between two looks at what no event tells of.
const tendPause = 500 * time.Millisecond

// StandBy returns nil when this server has been elected. Meanwhile it calls follow with each change of leader or
// members. Its error is ctx's, or says why this server cannot go on.
func (g *Group) StandBy(ctx context.Context, follow func(api.Leadership)) error {
	m := g.member.Load()
	waiting, stop := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	front := frontKeeper{dir: g.Home, answered: time.Now()}
	watching.Go(func() {
		m.watch(waiting, func(view replica.View) {
			follow(m.leadership(view))
			_ = m.noteOthers(g.Home, m.leadership(view)) // It is tried again in a moment.
			if g.Home.IsLocalServer() {
				front.mind(m.leadership(view))
			}
		})
	})
	watching.Go(func() {
		if err := g.enlist(waiting); err != nil {
			stop(err)
		}
	})
	err := m.Lead(waiting)
	if err != nil && waiting.Err() != nil {
		err = context.Cause(waiting)
	}
	stop(nil)
	watching.Wait()
	return errors.Join(err, noteRemoval(g.Home, m.seat, err))
}

// watch calls tend at once, at each change, and now and then, until ctx ends.
func (m *member) watch(ctx context.Context, tend func(replica.View)) {
	for ctx.Err() == nil {
		view, changed := m.View()
		tend(view)
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(tendPause):
		}
	}
}

// enlist asks the leader for this server's place at the start, since it may have been removed while it was down, and
// again whenever it has none. It fails only if there is none to be had.
func (g *Group) enlist(ctx context.Context) error {
	m := g.member.Load()
	credential, err := g.Credential()
	if err != nil {
		return err
	}
	ctx, refused := context.WithCancelCause(ctx)
	defer refused(nil)
	complaint, enlisted := "", false
	m.watch(ctx, func(view replica.View) {
		if own, listed := find(view, m.seat.Name); enlisted && listed && own.Address == m.seat.Address {
			return
		}
		remote := api.Remote{Address: strings.Join(m.leadership(view).Addresses, ","), Fingerprint: g.Fingerprint()}
		leader := client.Port{Remote: remote, Certificate: func() *tls.Certificate { return credential }}.Client()
		defer leader.Close()
		switch err := leader.Enlist(ctx, m.seat.Address); {
		case err == nil:
			enlisted = true
		case ctx.Err() != nil:
		case pbs.AsError(err).Code == pbs.BadHost:
			refused(replica.ErrRemoved)
		case err.Error() != complaint && !enlisted && len(view.Members) == 0:
			complaint = err.Error()
			g.Log.Warn().Err(err).Msg("The leader has not taken this server in yet. The server keeps asking.")
		}
	})
	if cause := context.Cause(ctx); errors.Is(cause, replica.ErrRemoved) {
		return cause
	}
	return nil
}

// Absence says why this server does not serve, in words for a user.
func (g *Group) Absence() error {
	m := g.member.Load()
	if m == nil {
		return pbs.Refusef(pbs.Unavailable, "the server is starting or stopping")
	}
	view, _ := m.View()
	var voters []string
	for _, member := range view.Members {
		if member.Voter {
			voters = append(voters, member.Name)
		}
	}
	switch view.Leader.Name {
	case "":
		if len(voters) == 0 {
			return pbs.Refusef(pbs.Unavailable, "the server %s has not yet heard from those that it has joined", m.seat.Name)
		}
		slices.Sort(voters)
		return pbs.Refusef(pbs.Unavailable, "no server leads: a majority, %d of %s, must run and reach each other",
			len(voters)/2+1, strings.Join(voters, ", "))
	case m.seat.Name:
		return pbs.Refusef(pbs.Unavailable, "the server %s is taking up the lead, or giving it up", m.seat.Name)
	}
	return pbs.Refusef(pbs.Unavailable, "%s is a standby server; %s leads, at %s", m.seat.Name, view.Leader.Name,
		view.Leader.Address)
}
