package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/base/home"
)

// Several servers share a database by each keeping a copy. The one that leads rehearses a change, which yields an entry
// of operations for their common log. Every server, the leader too, then applies the entry to its copy. Only the
// trimming of the outboxes Accounting and History, and compaction, are each server's own.

const (
	// entryVersion is the format of the entries that this build writes. It refuses a newer one.
	entryVersion = 1
	// FirstPosition is the index in the log at which a database begins to be shared.
	FirstPosition = 2
	// termGap is the least by which terms leap, in case the clock is behind.
	termGap = 1000

	groupKey      = "group"
	positionKey   = "position"
	termFloorKey  = "term_floor"
	retiredPrefix = "retired/"
)

var (
	// ErrNotLeading is the error of a commit that changed nothing, since this server does not lead.
	ErrNotLeading = errors.New("this server does not lead")
	// ErrInDoubt is the error of a commit during which the lead was lost. The next leader may or may not have the change.
	ErrInDoubt = errors.New("this server has lost the lead, and cannot tell whether the change was made")
	// ErrUnusableEntry is the error of an entry that no further try will apply.
	ErrUnusableEntry = errors.New("the servers' log cannot be followed")
)

// Propose puts an entry into the log, and returns once [Store.Apply] has taken it here.
type Propose func(entry []byte) error

// Entry is what was proposed, with its place in the log.
type Entry struct {
	Index uint64
	Data  []byte
}

// Touched says which of the parts that a standby reads have been written to.
type Touched struct{ Config, Accounting, History bool }

// entryRecord is sealed like a record. Its first two numbers keep their meaning in every format.
type entryRecord struct {
	Version int `cbor:"1,keyasint"`
	// Database is the format of the records in it.
	Database int `cbor:"2,keyasint"`
	// After is the position of the database in which it was rehearsed.
	After      uint64      `cbor:"3,keyasint"`
	Operations []operation `cbor:"4,keyasint"`
}

type groupRecord struct {
	Instance string `cbor:"1,keyasint"`
}

// ReplicaFolder is where one of several servers keeps the log.
func ReplicaFolder(dir home.Dir) string { return filepath.Join(dir.Private(), "replica") }

// OpenShared opens the copy of one of several servers, or creates an empty one. Commits go to propose.
func OpenShared(dir home.Dir, propose Propose) (*Store, error) {
	removeUnpacked(dir)
	if err := finishInstalling(dir); err != nil {
		return nil, err
	}
	s, err := open(dir.Database())
	if err != nil {
		return nil, err
	}
	s.propose = propose
	return s, nil
}

// refuseShared keeps a copy from going on by itself, beside the servers that have the others.
func (s *Store) refuseShared() error {
	position, err := s.Position()
	if err != nil || position == 0 {
		return err
	}
	return fmt.Errorf("%s belongs to one of several servers, and their log beside it is missing; "+
		"move it away and join them again, or restore a backup", s.path)
}

// Share makes a single server's database the first copy of a shared one. From then on, commits go to propose.
func (s *Store) Share(instance string, propose Propose) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	err := s.update(func(_ *Store, tx *bolt.Tx) error {
		return errors.Join(put(writer{Tx: tx}.table(metaBucket), []byte(groupKey), groupRecord{instance}),
			setPosition(tx, FirstPosition))
	})
	if err == nil {
		s.propose = propose
	}
	return err
}

// unshare makes a copy the database of a single server.
func (s *Store) unshare(replacedFloor uint64) error {
	floor, err := s.TermFloor()
	if err != nil {
		return err
	}
	floor = termAbove(max(floor, replacedFloor))
	return s.update(func(_ *Store, tx *bolt.Tx) error {
		meta := writer{Tx: tx}.table(metaBucket)
		return errors.Join(remove(meta, []byte(groupKey)), remove(meta, []byte(positionKey)), setTermFloor(tx, floor))
	})
}

// IsShared reports whether other servers may have copies.
func (s *Store) IsShared() bool {
	s.committing.Lock()
	defer s.committing.Unlock()
	return s.propose != nil
}

// Instance returns what [Store.Share] was given.
func (s *Store) Instance() (string, error) {
	var record groupRecord
	found, err := s.get(metaBucket, []byte(groupKey), &record)
	if !found && err == nil {
		err = fmt.Errorf("%s is not shared yet", s.path)
	}
	return record.Instance, err
}

// IsRetired reports whether a commit has listed the id in [Change.Retired].
func (s *Store) IsRetired(id string) (bool, error) {
	return s.get(metaBucket, []byte(retiredPrefix+id), new(bool))
}

// Position returns the index of the last entry that was applied. It is 0 for a database that is not shared.
func (s *Store) Position() (position uint64, err error) {
	err = s.view(func(tx *bolt.Tx) (err error) {
		position, err = positionOf(tx)
		return err
	})
	return position, err
}

func positionOf(tx *bolt.Tx) (position uint64, err error) {
	if data := bucket(tx, metaBucket).Get([]byte(positionKey)); data != nil {
		err = decode([]byte(positionKey), data, &position)
	}
	return position, err
}

func setPosition(tx *bolt.Tx, position uint64) error {
	return put(writer{Tx: tx}.table(metaBucket), []byte(positionKey), position)
}

// rehearse returns the entry that makes a change, and leaves the database as it was.
func (s *Store) rehearse(c *Change) ([]byte, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	tx, err := s.file.Begin(true)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only for a transaction that has ended.
	entry := entryRecord{Version: entryVersion, Database: Version}
	entry.After, err = positionOf(tx)
	if err := errors.Join(err, s.writeChange(writer{tx, &entry.Operations}, c)); err != nil {
		return nil, err
	}
	return seal(nil, entry)
}

// Apply writes entries in one transaction, with the position that they lead to. It passes over those that it has had,
// and over any that was rehearsed without an earlier one: every server does the same, and its proposer no longer leads.
func (s *Store) Apply(entries []Entry) (touched Touched, err error) {
	position, err := s.Position()
	if err != nil {
		return touched, err
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Index <= position })
	var operations []operation
	before := position
	for _, e := range entries {
		record, err := readEntry(e.Data)
		switch {
		case err != nil:
			return touched, fmt.Errorf("%w: entry %d %w", ErrUnusableEntry, e.Index, err)
		case record.After > position:
			return touched, fmt.Errorf("%w: %s lacks the entries from %d to %d; move %s away and join the servers again",
				ErrUnusableEntry, s.path, position+1, record.After, filepath.Dir(s.path))
		case record.After == position:
			operations, position = append(operations, record.Operations...), e.Index
		}
	}
	if position == before {
		return touched, nil
	}
	for _, op := range operations {
		touched.Config = touched.Config || op.Bucket == configBucket
		touched.Accounting = touched.Accounting || Box(op.Bucket) == Accounting
		touched.History = touched.History || Box(op.Bucket) == History
	}
	return touched, s.update(func(s *Store, tx *bolt.Tx) error {
		s.tendPages(tx, len(operations))
		for _, op := range operations {
			if err := (writer{Tx: tx}).perform(op); err != nil {
				return err
			}
		}
		return setPosition(tx, position)
	})
}

func readEntry(data []byte) (record entryRecord, err error) {
	content, err := unseal(nil, data)
	if err != nil {
		return record, errors.New("does not match its checksum")
	}
	// A field that has another type in a newer format fails, but the others are read.
	err = codec.Unmarshal(content, &record)
	if record.Version > entryVersion || record.Database > Version {
		return record, fmt.Errorf("has format %d for database format %d, and this pbsgate reads up to %d and %d; "+
			"run the newer pbsgate that the other servers run", record.Version, record.Database, entryVersion, Version)
	}
	if err != nil {
		return record, fmt.Errorf("cannot be read: %w", err)
	}
	return record, nil
}

// Secede prepares a copy for going on without the other servers, and without their log, whose place is taken by one
// that begins at position. It may lack their latest jobs, so it skips job numbers as a restored server does. It returns
// a term above the known one, and above any that the others can have reached.
func (s *Store) Secede(retired []string, position, known uint64) (term uint64, err error) {
	var next int64
	if _, err := s.get(metaBucket, []byte(nextJobKey), &next); err != nil {
		return 0, err
	}
	next += restoreGap
	term = termAbove(known)
	return term, s.update(func(s *Store, tx *bolt.Tx) error {
		return errors.Join(s.writeChange(writer{Tx: tx}, &Change{NextJob: &next, Retired: retired}),
			setTermFloor(tx, term), setPosition(tx, position))
	})
}

// termAbove is for a server that goes on from an old state, while nodes remember the terms that came after it. No state
// tells how many those were, and the same backup may be restored twice. But elections are rarer than seconds, so the
// clock is ahead of them all.
func termAbove(known uint64) uint64 { return max(known+termGap, uint64(max(time.Now().Unix(), 0))) }

func setTermFloor(tx *bolt.Tx, term uint64) error {
	return put(writer{Tx: tx}.table(metaBucket), []byte(termFloorKey), term)
}

// TermFloor returns the term above which a group that is founded on this database begins. It is 0 unless the database
// was restored, or has gone on alone.
func (s *Store) TermFloor() (term uint64, err error) {
	_, err = s.get(metaBucket, []byte(termFloorKey), &term)
	return term, err
}
