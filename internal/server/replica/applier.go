package replica

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// batchBytes of entries go into one transaction of the database.
const batchBytes = 4 << 20

// applier is the [raft.FSM]. Raft only tells it how far the log is agreed. The entries are taken from the log later: by
// the leader at each commit, and by a standby many at a time. So a database that cannot be written holds up nothing.
type applier struct {
	db     *store.Store
	log    *logFile
	disk   *disk
	notify func(store.Touched)
	agreed atomic.Uint64

	// mu is held while the database follows the log, or is replaced.
	mu      sync.Mutex
	applied uint64
	stopped bool
}

// Apply implements [raft.FSM].
func (a *applier) Apply(entry *raft.Log) any {
	a.agreed.Store(entry.Index)
	return nil
}

// StoreConfiguration implements [raft.ConfigurationStore], without which raft takes no snapshot after a change of
// members.
func (a *applier) StoreConfiguration(index uint64, _ raft.Configuration) { a.agreed.Store(index) }

// Snapshot implements [raft.FSM].
func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	if err := a.catchUp(); err != nil {
		return nil, err
	}
	position, err := a.db.Position()
	return ownMark(position), err
}

// Restore implements [raft.FSM]. The database has come before the mark.
func (*applier) Restore(io.ReadCloser) error { return nil }

// catchUp brings the database to the last entry that is agreed.
func (a *applier) catchUp() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return ErrNotLeading
	}
	for agreed := a.agreed.Load(); a.applied < agreed; {
		entries, last, err := a.read(agreed)
		if err != nil {
			return err
		}
		var touched store.Touched
		err = a.disk.write(&a.disk.database, func() (err error) {
			touched, err = a.db.Apply(entries)
			return err
		})
		if err != nil {
			return err
		}
		a.applied = last
		a.notify(touched)
	}
	return nil
}

// read returns the next batch of changes, and the index of the last entry that it has looked at.
func (a *applier) read(agreed uint64) (entries []store.Entry, last uint64, err error) {
	last = a.applied
	for size := 0; last < agreed && size < batchBytes; {
		last++
		var entry raft.Log
		if err := a.log.GetLog(last, &entry); err != nil {
			return nil, 0, err
		}
		if entry.Type == raft.LogCommand {
			entries = append(entries, store.Entry{Index: last, Data: entry.Data})
			size += len(entry.Data)
		}
	}
	return entries, last, nil
}

// skipTo goes on from the leader's mark, which save puts into the log.
func (a *applier) skipTo(m mark, save func() error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch position, err := a.db.Position(); {
	case err != nil:
		return err
	case position < m.Position:
		return fmt.Errorf("the database is at entry %d, and the leader's mark needs %d", position, m.Position)
	}
	if err := save(); err != nil {
		return err
	}
	a.applied = max(a.applied, m.Index)
	return nil
}

// stop waits for a commit that still applies its entry, and leaves the files alone from then on.
func (a *applier) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
}

// keepApplying follows the log while the group lives. A write that fails is tried again, and the disk tells of it.
func (g *Group) keepApplying() {
	for daemon.Pause(g.life, g.opts.pace.look/2) {
		switch err := g.applier.catchUp(); {
		case errors.Is(err, store.ErrUnusableEntry):
			g.end(err)
		case err != nil:
			daemon.Pause(g.life, 4*g.opts.pace.look)
		}
	}
}
