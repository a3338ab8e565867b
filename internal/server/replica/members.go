package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Add begins to send the state to the server at an address, which gets a vote when it has caught up. It takes the place
// of a member of the same name that had another disk, and moves one that had another address.
func (g *Group) Add(ctx context.Context, name, address string) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	if !g.leads() {
		return ErrNotLeading
	}
	conn, id, err := g.dial(ctx, raft.ServerAddress(address), hello{Purpose: forStatus})
	if err != nil {
		return err
	}
	_ = conn.Close()
	switch retired, err := g.db.IsRetired(string(id)); {
	case err != nil:
		return err
	case nameOf(id) != name:
		return fmt.Errorf("the server there is %s", nameOf(id))
	case retired:
		return ErrRemoved
	}
	if former, listed := g.named(name); listed && former.ID != id {
		if err := g.remove(ctx, former.ID); err != nil {
			return err
		}
	}
	return g.changeMembers(ctx, func() raft.Future { return g.raft.AddNonvoter(id, raft.ServerAddress(address), 0, 0) })
}

func (g *Group) named(name string) (raft.Server, bool) {
	servers := g.servers()
	if i := slices.IndexFunc(servers, func(s raft.Server) bool { return nameOf(s.ID) == name }); i >= 0 {
		return servers[i], true
	}
	return raft.Server{}, false
}

// Remove takes another server out for good. It learns of that whenever it reaches one of the rest.
func (g *Group) Remove(ctx context.Context, name string) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	if !g.leads() {
		return ErrNotLeading
	}
	server, listed := g.named(name)
	if !listed {
		return ErrNoMember
	}
	return g.remove(ctx, server.ID)
}

// remove retires the server first. If the lead is lost after that, the next leader finishes the work.
func (g *Group) remove(ctx context.Context, id raft.ServerID) error {
	if id == g.id {
		return errors.New("it leads, and must hand the lead over first")
	}
	g.peers.askAll(ctx)
	if !g.canSpare(id) {
		return errors.New("the servers that run would be no majority of the rest; " +
			"start the others, or first remove those that are unreachable")
	}
	if err := g.db.Commit(&store.Change{Retired: []string{string(id)}}); err != nil {
		return err
	}
	return g.changeMembers(ctx, func() raft.Future { return g.raft.RemoveServer(id, 0, 0) })
}

func (g *Group) canSpare(id raft.ServerID) bool {
	rest := slices.DeleteFunc(slices.Clone(g.servers()), func(s raft.Server) bool { return s.ID == id })
	return isMajority(rest, func(other raft.ServerID) bool { return other == g.id || g.peers.health(other).Reachable })
}

func (g *Group) changeMembers(ctx context.Context, change func() raft.Future) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.lead, cancel)()
	err := await(ctx, change)
	g.refresh()
	if err != nil && !g.leads() {
		return store.ErrInDoubt
	}
	return err
}

func (g *Group) isRetired(id raft.ServerID) bool {
	retired, err := g.db.IsRetired(string(id))
	return err == nil && retired
}

// isRemoved is false for a server that is retired but still listed, since its vote may be needed to remove it.
func (g *Group) isRemoved(id raft.ServerID) bool { return !g.lists(id) && g.isRetired(id) }

// tendMembers does what waits on the state of the servers, while the group lives.
func (g *Group) tendMembers() {
	for daemon.Pause(g.life, g.opts.pace.look) {
		switch {
		case g.isRemoved(g.id):
			g.end(ErrRemoved)
		case g.raft.State() != raft.Leader:
		case g.lead.Err() != nil || g.isRetired(g.id) || (g.disk.trouble() != "" && g.peers.successor() != nil):
			_ = g.HandOver(g.life) // It is tried again in a moment.
		case g.leads() && g.changing.TryLock():
			g.settleMembers()
			g.changing.Unlock()
		}
	}
}

// settleMembers gives a vote to those that have caught up, and removes those that are retired.
func (g *Group) settleMembers() {
	for _, s := range g.servers() {
		switch {
		case s.ID == g.id:
		case g.isRetired(s.ID):
			if g.canSpare(s.ID) {
				// It is tried again in a moment.
				_ = g.changeMembers(g.life, func() raft.Future { return g.raft.RemoveServer(s.ID, 0, 0) })
			}
		case s.Suffrage != raft.Voter && g.peers.isFit(s.ID):
			g.promote(s)
		}
	}
}

func (g *Group) promote(s raft.Server) {
	g.promoted.Store(&s.ID)
	defer g.promoted.Store(nil)
	if g.changeMembers(g.life, func() raft.Future { return g.raft.AddVoter(s.ID, s.Address, 0, 0) }) != nil {
		return
	}
	// A server that has not heard of the vote would refuse this one as a candidate.
	g.peers.awaitStored(g.life, g.raft.LastIndex())
	g.opts.Log.Info().Str("server", nameOf(s.ID)).Msg("A server has caught up, and now votes.")
}
