package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// retryPause is the time between two tries while raft is handing the lead over.
const retryPause = 20 * time.Millisecond

// Lead stands by until this server has been elected, and its database has all that was ever committed. The outboxes and
// compaction are then the caller's. Its error is ctx's, [ErrRemoved], or says why the server cannot go on.
func (g *Group) Lead(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.life, func() { cancel(context.Cause(g.life)) })()
	for g.Term() == 0 {
		_, changed := g.View()
		if g.takeOver(ctx) {
			break
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-time.After(g.opts.pace.look):
		}
	}
	return nil
}

// takeOver reports whether this server now leads.
func (g *Group) takeOver(ctx context.Context) bool {
	term := g.raft.CurrentTerm()
	if !g.leadsIn(term) || await(ctx, func() raft.Future { return g.raft.Barrier(0) }) != nil {
		return false
	}
	if g.applier.catchUp() != nil || !g.leadsIn(term) {
		return false
	}
	g.chores.retire()
	g.term.Store(term)
	return true
}

func (g *Group) leadsIn(term uint64) bool {
	return g.raft.State() == raft.Leader && g.raft.CurrentTerm() == term
}

// leads reports whether the lead has begun and still holds, as far as this server knows.
func (g *Group) leads() bool {
	term := g.Term()
	if term != 0 && !g.leadsIn(term) {
		g.depose()
	}
	return term != 0 && g.lead.Err() == nil
}

// Term returns that of the lead, and 0 before it.
func (g *Group) Term() uint64 { return g.term.Load() }

// Ended is closed when the lead is lost, or the group is closed.
func (g *Group) Ended() <-chan struct{} { return g.lead.Done() }

// Confirm returns nil only if most of the servers have been in this leader's term since the call began, so that no
// other had been elected by then. It relies on no clock. Calls at the same time share their questions.
func (g *Group) Confirm(ctx context.Context) error {
	if !g.leads() {
		return ErrNotLeading
	}
	return g.peers.confirm(ctx, g.Term())
}

// propose is the store's [store.Propose].
func (g *Group) propose(entry []byte) error {
	// A write that fails costs the lead. With every disk full, it is better to refuse changes and go on answering.
	if err := g.disk.checkRoom(len(entry)); err != nil && g.leads() {
		if g.peers.successor() == nil {
			return err
		}
		g.opts.Log.Error().Err(err).Msg("The disk is full, so this server gives up the lead.")
		g.depose()
	}
	for g.leads() {
		future := g.raft.Apply(entry, 0)
		switch err := await(g.lead, func() raft.Future { return future }); {
		case errors.Is(err, raft.ErrLeadershipTransferInProgress):
			daemon.Pause(g.lead, retryPause)
		case errors.Is(err, raft.ErrNotLeader):
			g.depose()
		case err != nil:
			return g.doubt(err)
		default:
			return g.applyOwn(future.Index())
		}
	}
	return ErrNotLeading
}

// applyOwn puts an entry that is agreed into the database.
func (g *Group) applyOwn(index uint64) error {
	if err := g.applier.catchUp(); err != nil {
		return g.doubt(err)
	}
	switch position, err := g.db.Position(); {
	case err != nil:
		return g.doubt(err)
	case position != index:
		return g.doubt(errors.New("another leader has written meanwhile"))
	}
	return nil
}

// doubt ends the lead, since the server's memory may no longer match the log.
func (g *Group) doubt(cause error) error {
	g.depose()
	g.opts.Log.Warn().Err(cause).Msg("The lead was lost during a change, which the next leader may or may not have.")
	return store.ErrInDoubt
}

// HandOver asks the fittest of the others to take the lead at once. It does nothing if this server does not lead, or if
// no other can.
func (g *Group) HandOver(ctx context.Context) error {
	if g.raft.State() != raft.Leader {
		return nil
	}
	g.peers.askAll(ctx)
	next := g.peers.successor()
	if next == nil {
		return nil
	}
	err := await(ctx, func() raft.Future { return g.raft.LeadershipTransferToServer(next.ID, next.Address) })
	if err != nil && g.raft.State() == raft.Leader {
		return fmt.Errorf("%s did not take it: %w", nameOf(next.ID), err)
	}
	g.refresh()
	return nil
}
