package replica

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/server/history"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// installTime is how long a server may take to check a backup and put it in place.
	installTime = 10 * time.Minute
)

// sendBackup gives a server the database, the accounting log and the history, and returns when it has them in place.
func (g *Group) sendBackup(id raft.ServerID, address raft.ServerAddress) error {
	ctx, cancel := context.WithCancel(g.life)
	defer cancel()
	// Raft asks for a backup before it has tried the server, which may be away or have no room.
	for h := g.peers.health(id); !h.Reachable || h.Trouble != ""; h = g.peers.health(id) {
		if !daemon.Pause(ctx, g.opts.pace.look/2) || g.raft.State() != raft.Leader || !g.lists(id) {
			return fmt.Errorf("%s cannot take a backup", nameOf(id))
		}
	}
	conn, _, err := g.dial(ctx, address, hello{Purpose: forBackup, To: id})
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		for daemon.Pause(ctx, g.opts.pace.look) && g.lists(id) && !g.peers.hasLost(id) {
			continue
		}
		cancel()
	}()
	// The server will need the entries that come meanwhile, and some time to take them.
	g.log.holds.Add(1)
	began := time.Now()
	err = g.writeBackup(ctx, conn)
	// A refusal says more than the broken connection that follows it.
	patience, catchingUp := installTime, time.Since(began)
	if err != nil {
		patience, catchingUp = g.opts.pace.look, 0
	}
	_ = conn.SetDeadline(time.Now().Add(patience)) // On a closed connection the read fails too.
	if answer, readErr := readWelcome(conn); err == nil || answer.Refusal != nil {
		err = readErr
	}
	time.AfterFunc(catchingUp+8*g.opts.pace.look, func() { g.log.holds.Add(-1) })
	if err != nil {
		g.opts.Log.Warn().Err(err).Str("server", nameOf(id)).Msg("A server could not be sent the state.")
		return err
	}
	g.opts.Log.Info().Str("server", nameOf(id)).Stringer("took", time.Since(began)).Msg("A server was sent the state.")
	return nil
}

func (g *Group) writeBackup(ctx context.Context, conn net.Conn) error {
	// The database keeps its old pages for as long as it is read.
	packets := bufio.NewWriterSize(steadyConn{conn, 6 * idleTime}, chunkBytes)
	chunks := httputil.NewChunkedWriter(packets)
	content := bufio.NewWriterSize(chunks, chunkBytes)
	if err := g.writeArchive(ctx, content); err != nil {
		return err
	}
	return errors.Join(content.Flush(), chunks.Close(), packets.Flush())
}

func (g *Group) writeArchive(ctx context.Context, w io.Writer) error {
	return g.db.Backup(w, g.opts.Home, func() *os.File {
		file, err := history.CopyFile(ctx, g.opts.Home.History())
		if err != nil {
			g.opts.Log.Error().Err(err).Msg("A server is sent the state without the history, and makes that from the logs.")
		}
		return file
	})
}

func (g *Group) receiveBackup(conn net.Conn) {
	_ = conn.SetDeadline(time.Time{}) // The leader may take long to copy its history. If it is lost, TCP tells.
	var refused *refusal
	if err := g.install(httputil.NewChunkedReader(conn)); err != nil {
		g.opts.Log.Warn().Err(err).Msg("The leader's state could not be taken over. The leader tries again.")
		refused = &refusal{Reason: err.Error()}
	}
	_ = conn.SetDeadline(time.Now().Add(idleTime))
	_ = g.answer(conn, refused) // Without an answer the leader tries again.
}

// install takes a backup from whichever server: it has only what was agreed, so it is right if it is ahead.
func (g *Group) install(backup io.Reader) error {
	arrival, err := store.Receive(backup, g.opts.Home)
	if errors.Is(err, store.ErrNewer) {
		g.end(fmt.Errorf("the leader's state cannot be taken over: %w", err))
	}
	if _, isOwn := errors.AsType[*os.PathError](err); isOwn || err == nil {
		g.disk.note(&g.disk.backup, err)
	}
	if err != nil {
		return err
	}
	defer arrival.Discard()
	g.applier.mu.Lock()
	defer g.applier.mu.Unlock()
	if position, err := g.db.Position(); err != nil || position >= arrival.Position {
		return err
	}
	return g.chores.without(func() error {
		if !arrival.HasHistory {
			if err := history.Refill(g.life, g.opts.Home.History()); err != nil {
				g.opts.Log.Error().Err(err).Msg("The history will lack the jobs that ended while this server was away.")
			}
		}
		err := g.db.Install(arrival)
		if err != nil {
			g.applier.stopped = true
			g.end(fmt.Errorf("the leader's state could not be put in place, which the next start will finish: %w", err))
		}
		return err
	})
}
