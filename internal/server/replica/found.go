package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/hashicorp/raft"
	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Found makes a single server, whose store stays in use, the leader of a group of one. If it fails, the server is
// single still. The instance is kept for all later leaders.
func Found(ctx context.Context, o Options, db *store.Store, address, instance string) (*Group, error) {
	if Exists(o.Home) {
		return nil, errors.Join(fmt.Errorf("%s has a log of several servers already", o.Home), o.Listener.Close())
	}
	g := newGroup(o)
	g.db = db
	if err := g.found(ctx, raft.ServerAddress(address), instance); err != nil {
		return nil, errors.Join(err, g.Close(), removeFolder(o.Home))
	}
	return g, nil
}

func (g *Group) found(ctx context.Context, address raft.ServerAddress, instance string) error {
	floor, err := g.db.TermFloor()
	if err != nil {
		return err
	}
	id := newID(g.opts.Name)
	head := header{ID: id, Mark: soleMark(id, address, store.FirstPosition, max(floor, 1)), Instance: instance}
	if err := createFolder(g.opts.Home, head); err != nil {
		return err
	}
	if err := g.openFiles(); err != nil {
		return err
	}
	if err := g.start(); err != nil {
		return err
	}
	if err := g.Lead(ctx); err != nil {
		return err
	}
	return g.db.Share(instance, g.propose)
}

// removeFolder leaves no part of the folder in its place.
func removeFolder(dir home.Dir) error {
	if !Exists(dir) {
		return nil
	}
	folder := store.ReplicaFolder(dir)
	return errors.Join(os.Rename(folder, folder+".new"), home.SyncFolder(dir.Private()), os.RemoveAll(folder+".new"))
}

// soleMark begins the log of a group of one. No entry comes before it, so each new member is sent a backup.
func soleMark(id raft.ServerID, address raft.ServerAddress, index, term uint64) mark {
	return mark{
		Index: index, Term: term, Position: index,
		Members: []memberRecord{{ID: id, Address: address, Voter: true}}, MembersIndex: index,
	}
}

// GoOnAlone makes a stopped server a group of one, and returns the names of the others. It keeps every entry that it
// has, agreed or not, since a job id may have been given for any. The others are removed: one that comes back stops.
func GoOnAlone(dir home.Dir) (former []string, err error) {
	d := &disk{folder: dir.Private()}
	log, err := openLog(dir, usualPace.keptBytes, d)
	if err != nil {
		return nil, err
	}
	defer log.file.Close()
	votes, err := openVotes(dir, log.header().Mark.Term)
	if err != nil {
		return nil, err
	}
	term, err := votes.GetUint64([]byte(termKey))
	if err := errors.Join(err, votes.close()); err != nil {
		return nil, err
	}
	db, err := store.OpenShared(dir, func([]byte) error { return ErrNotLeading })
	if err != nil {
		return nil, err
	}
	former, err = secede(log, db, term)
	return former, errors.Join(err, db.Close())
}

func secede(log *logFile, db *store.Store, term uint64) (former []string, err error) {
	head := log.header()
	members, last := head.Mark.Members, head.Mark.Index
	err = log.afterMark(func(entry *raft.Log) {
		last = entry.Index
		if entry.Type == raft.LogConfiguration {
			members = recordsOf(raft.DecodeConfiguration(entry.Data))
		}
	})
	position, positionErr := db.Position()
	own := slices.IndexFunc(members, func(m memberRecord) bool { return m.ID == head.ID })
	switch {
	case err != nil || positionErr != nil:
		return nil, errors.Join(err, positionErr)
	case own < 0:
		return nil, fmt.Errorf("the server in %s has not been sent the state, or was removed; use another", log.dir)
	case position < head.Mark.Position:
		return nil, fmt.Errorf("%s is older than the servers' log beside it; use another server", log.dir.Database())
	}
	if err := log.revise(func(head *header, _ *bolt.Bucket) error { head.Seceding = true; return nil }); err != nil {
		return nil, err
	}
	all := &applier{db: db, log: log, disk: log.disk, applied: head.Mark.Index, notify: func(store.Touched) {}}
	all.agreed.Store(last)
	if err := all.catchUp(); err != nil {
		return nil, err
	}
	var retired []string
	for i, m := range members {
		retired = append(retired, string(m.ID))
		if i != own {
			former = append(former, nameOf(m.ID))
		}
	}
	index := max(position, last) + 1
	if term, err = db.Secede(retired, index, term); err != nil {
		return nil, err
	}
	// Under a new id it refuses the others, whose logs no longer fit its own.
	id := newID(nameOf(head.ID))
	return former, log.revise(func(head *header, entries *bolt.Bucket) error {
		*head = header{ID: id, Mark: soleMark(id, members[own].Address, index, term)}
		return deleteEntries(entries, 0, math.MaxUint64)
	})
}
