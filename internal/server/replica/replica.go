// Package replica keeps one server's copy of the state in step with those of the others, with hashicorp/raft.
//
// Start with [Open], or with [Found] in a single server that runs. A [Group] stands by until [Group.Lead] returns, and
// meanwhile writes its own accounting log and history. It then leads until [Group.Ended], and never again: the process
// opens it anew. While it leads, a commit to its store returns once most of the servers have the change on disk.
//
// The database is raft's snapshot, so taking one only marks a place in the log. A server that is too far behind for the
// log is sent a backup. The connections must come from, and lead to, servers that are trusted.
package replica

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

var (
	// ErrRemoved says that the others have gone on without this server.
	ErrRemoved = errors.New("this server has been removed from its cluster; to bring it back, invite it and join again")
	// ErrNoMember is the error for a name that no server has.
	ErrNoMember = errors.New("no server has that name")
	// ErrNotLeading says that this server does not lead, and has changed nothing.
	ErrNotLeading = store.ErrNotLeading
)

// Options says whose copy it is, and how it reaches the others.
type Options struct {
	Home home.Dir
	Name string
	// Listener has the connections of the other servers. The group closes it.
	Listener net.Listener
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	Log      zerolog.Logger

	// pace is zero except in tests.
	pace pace
}

// pace holds the times and sizes by which a group goes.
type pace struct {
	// silence is how long a leader may go unheard. An election follows within three times that.
	silence time.Duration
	// look is the time between two questions to each other server, and between two looks at what no event tells of.
	look time.Duration
	// markEvery entries, the log is cut down to keptBytes, or to leastKept entries if those are more.
	markEvery, leastKept uint64
	keptBytes            int
	// hung is how long a write may take before the server counts as unable to write.
	hung time.Duration
}

var usualPace = pace{
	silence: 1500 * time.Millisecond, look: 250 * time.Millisecond,
	markEvery: 256, leastKept: 32, keptBytes: 32 << 20, hung: 15 * time.Second,
}

// Group is one server's part in the group. It is safe for concurrent use.
type Group struct {
	opts    Options
	id      raft.ServerID
	db      *store.Store
	log     *logFile
	votes   *voteFile
	disk    *disk
	applier *applier
	chores  *chores
	peers   *peers
	carrier *transport
	raft    *raft.Raft

	// life ends with Close, or with the reason for which this server cannot go on.
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	close   func() error

	// term is that of the lead, and 0 before it. lead ends when that is lost.
	term   atomic.Uint64
	lead   context.Context
	depose context.CancelFunc

	// changing is held while the members are changed.
	changing sync.Mutex
	// promoted is the server whose new vote the others may not have stored yet.
	promoted atomic.Pointer[raft.ServerID]

	viewing     sync.Mutex
	view        View
	viewChanged chan struct{}
}

// Exists reports whether the folder is that of one of several servers.
func Exists(dir home.Dir) bool {
	_, err := os.Lstat(store.ReplicaFolder(dir))
	return err == nil
}

// Open starts a standby. In a folder without a log it starts an empty one, which waits for the leader's [Group.Add].
func Open(o Options) (*Group, error) {
	g := newGroup(o)
	if err := g.open(); err != nil {
		err = errors.Join(err, g.Close())
		if g.db != nil {
			err = errors.Join(err, g.db.Close())
		}
		return nil, err
	}
	return g, nil
}

func newGroup(o Options) *Group {
	if o.pace == (pace{}) {
		o.pace = usualPace
	}
	g := &Group{opts: o, viewChanged: make(chan struct{}), disk: &disk{folder: o.Home.Private(), hung: o.pace.hung}}
	g.life, g.end = context.WithCancelCause(context.Background())
	g.lead, g.depose = context.WithCancel(g.life)
	g.close = sync.OnceValue(g.shutDown)
	return g
}

func (g *Group) open() (err error) {
	dir := g.opts.Home
	if !Exists(dir) {
		if _, err := os.Lstat(dir.Database()); err == nil {
			return fmt.Errorf("%s has a database, but no log of the servers; move it away and join them again", dir)
		}
		if err := createFolder(dir, header{ID: newID(g.opts.Name)}); err != nil {
			return err
		}
	}
	if err := g.openFiles(); err != nil {
		return err
	}
	if g.log.header().Seceding {
		return fmt.Errorf("making the server in %s go on alone was cut short; run that command again", dir)
	}
	if g.db, err = store.OpenShared(dir, g.propose); err != nil {
		return err
	}
	if err := g.checkDatabase(); err != nil {
		return err
	}
	if err := g.start(); err != nil {
		return err
	}
	if g.isRemoved(g.id) {
		return ErrRemoved
	}
	return g.chores.resume()
}

func (g *Group) openFiles() (err error) {
	if g.log, err = openLog(g.opts.Home, g.opts.pace.keptBytes, g.disk); err != nil {
		return err
	}
	g.id = g.log.header().ID
	g.votes, err = openVotes(g.opts.Home, g.log.header().Mark.Term)
	return err
}

// checkDatabase refuses one that is older than the start of the log, and completes a founding that was cut short.
func (g *Group) checkDatabase() error {
	position, err := g.db.Position()
	head := g.log.header()
	if err != nil || position >= head.Mark.Position {
		return err
	}
	identity, err := g.db.Identity()
	if err != nil {
		return err
	}
	if identity != nil && head.Mark.Index == store.FirstPosition && head.Instance != "" && !g.log.hasChanges() {
		return g.db.Share(head.Instance, g.propose)
	}
	return fmt.Errorf("%s is older than the servers' log beside it; %s", g.opts.Home.Database(), rejoin(g.opts.Home))
}

func rejoin(dir home.Dir) string {
	return fmt.Sprintf("move %s away, and join this server again", dir.Private())
}

func (g *Group) start() (err error) {
	mark := g.log.header().Mark
	g.chores = &chores{dir: g.opts.Home, db: g.db, log: g.opts.Log}
	g.applier = &applier{db: g.db, log: g.log, disk: g.disk, applied: mark.Index, notify: g.chores.notice}
	g.peers = newPeers(g)
	g.carrier = newTransport(g)
	if g.raft, err = raft.NewRaft(g.settings(), g.applier, g.log, g.votes, marks{g}, g.carrier); err != nil {
		return errors.Join(err, g.carrier.Close())
	}
	events := make(chan raft.Observation, 1)
	g.raft.RegisterObserver(raft.NewObserver(events, false, nil))
	g.refresh()
	g.running.Go(func() { g.watch(events) })
	g.running.Go(g.accept)
	g.running.Go(g.carrier.pass)
	g.running.Go(g.keepApplying)
	g.running.Go(g.tendMembers)
	g.running.Go(g.narrate)
	// Shortening the time makes raft look for a leader at once. Those who have one refuse their votes.
	sooner := g.raft.ReloadableConfig()
	sooner.HeartbeatTimeout = g.opts.pace.silence
	return g.raft.ReloadConfig(sooner)
}

func (g *Group) settings() *raft.Config {
	pace := g.opts.pace
	c := raft.DefaultConfig()
	// Raft gives warnings and errors for what is routine, such as a join. The narrator tells what matters.
	c.LocalID, c.Logger = g.id, hclog.NewNullLogger()
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = pace.silence+1, pace.silence+1, pace.silence
	c.CommitTimeout, c.MaxAppendEntries = pace.look/2, 32
	c.SnapshotInterval, c.SnapshotThreshold, c.TrailingLogs = 4*pace.look, pace.markEvery, pace.leastKept
	c.NoSnapshotRestoreOnStart, c.NoLegacyTelemetry = true, true
	return c
}

// Store returns the database. It stays open after [Group.Close].
func (g *Group) Store() *store.Store { return g.db }

// Instance returns what [Found] was given.
func (g *Group) Instance() (string, error) { return g.db.Instance() }

// Close stops this server's part. A commit that is under way ends in doubt.
func (g *Group) Close() error { return g.close() }

func (g *Group) shutDown() (err error) {
	g.end(ErrNotLeading)
	_ = g.opts.Listener.Close() // Its owner may have closed it.
	if g.raft != nil {
		err = g.raft.Shutdown().Error()
		g.running.Wait()
		g.peers.wait()
		_ = g.applier.catchUp() // The log keeps what is left.
		g.chores.retire()
		g.applier.stop()
	}
	if g.votes != nil {
		err = errors.Join(err, g.votes.close())
	}
	if g.log != nil {
		err = errors.Join(err, g.log.file.Close())
	}
	return err
}

// await returns the outcome of something that raft has begun, unless ctx ends first.
func await(ctx context.Context, begin func() raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- begin().Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
