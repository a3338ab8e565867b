package replica

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

const (
	// logVersion is the format of the log and of the votes beside it. A newer one is refused.
	logVersion = 1
	logName    = "log"
	// maxKept bounds the entries that are kept for servers that are behind, however small they are.
	maxKept = 20_000
)

var (
	headerBucket, entriesBucket = []byte("header"), []byte("entries")
	headerKey                   = []byte("header")
)

// header is what the log has beside its entries. Its first number keeps its meaning in every format.
type header struct {
	Version int           `cbor:"1,keyasint"`
	ID      raft.ServerID `cbor:"2,keyasint"`
	Mark    mark          `cbor:"3,keyasint"`
	// Instance is set in the founder's log, for a founding that is cut short.
	Instance string `cbor:"4,keyasint,omitempty"`
	// Seceding is set while [GoOnAlone] is at work, and the database may fit no log.
	Seceding bool `cbor:"5,keyasint,omitempty"`
}

type logRecord struct {
	_    struct{} `cbor:",toarray"`
	Term uint64
	Type raft.LogType
	Data []byte
}

// logFile is a [raft.LogStore]. Its entries have no gaps, and each has a checksum.
type logFile struct {
	dir       home.Dir
	file      *bolt.DB
	disk      *disk
	keptBytes int
	// holds counts those for whom no entry may be dropped.
	holds atomic.Int32

	// heading is held while head is changed.
	heading sync.Mutex
	head    atomic.Pointer[header]
}

// createFolder puts the folder in place only once it is whole.
func createFolder(dir home.Dir, head header) error {
	folder := store.ReplicaFolder(dir)
	fresh := folder + ".new"
	if err := errors.Join(os.RemoveAll(fresh), os.MkdirAll(fresh, 0o700)); err != nil {
		return err
	}
	file, err := bolt.Open(filepath.Join(fresh, logName), 0o600, nil)
	if err != nil {
		return err
	}
	err = file.Update(func(tx *bolt.Tx) error {
		_, headerErr := tx.CreateBucket(headerBucket)
		_, entriesErr := tx.CreateBucket(entriesBucket)
		if err := errors.Join(headerErr, entriesErr); err != nil {
			return err
		}
		return putHeader(tx, head)
	})
	if err := errors.Join(err, file.Close(), createVotes(fresh), home.SyncFolder(fresh)); err != nil {
		return err
	}
	return errors.Join(os.Rename(fresh, folder), home.SyncFolder(dir.Private()))
}

// openPart opens a file of the folder, and calls read, which may meet a damaged one.
func openPart(dir home.Dir, name string, mapped int, read func(*bolt.Tx) error) (*bolt.DB, error) {
	path := filepath.Join(store.ReplicaFolder(dir), name)
	err := store.InspectFile(path, read)
	switch _, isNewer := errors.AsType[newerFormat](err); {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s is in use by a server that runs; stop it first", path)
	case isNewer:
		return nil, fmt.Errorf("%s %w", path, err)
	case errors.Is(err, os.ErrPermission):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%s is damaged (%w); %s", path, err, rejoin(dir))
	}
	return bolt.Open(path, 0o600, &bolt.Options{
		Timeout: time.Second, FreelistType: bolt.FreelistMapType, NoFreelistSync: true, InitialMmapSize: mapped,
	})
}

// newerFormat is the error for something that a later release has written.
type newerFormat struct{ has, known int }

func (n newerFormat) Error() string {
	return fmt.Sprintf("has format %d, and this pbsgate reads up to %d; run the newer pbsgate that wrote it", n.has,
		n.known)
}

func openLog(dir home.Dir, keptBytes int, d *disk) (_ *logFile, err error) {
	l := &logFile{dir: dir, disk: d, keptBytes: keptBytes}
	l.file, err = openPart(dir, logName, 4*keptBytes, func(tx *bolt.Tx) error {
		var head header
		// A field that has another type in a newer format fails, but the others are read.
		err := store.Unseal(headerKey, tx.Bucket(headerBucket).Get(headerKey), &head)
		if head.Version > logVersion {
			return newerFormat{head.Version, logVersion}
		}
		l.head.Store(&head)
		return errors.Join(err, checkEntries(tx, head.Mark.Index))
	})
	if err != nil {
		return nil, err
	}
	// The file grows by little at a time, so that a disk with little room can take it.
	l.file.AllocSize = 1 << 20
	return l, nil
}

func checkEntries(tx *bolt.Tx, marked uint64) error {
	var previous uint64
	return tx.Bucket(entriesBucket).ForEach(func(key, data []byte) error {
		index := binary.BigEndian.Uint64(key)
		if index > max(previous, marked)+1 {
			return fmt.Errorf("entry %d is missing", index-1)
		}
		previous = index
		return store.Unseal(key, data, new(logRecord))
	})
}

func indexKey(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }

func putSealed(b *bolt.Bucket, key []byte, record any) error {
	data, err := store.Seal(key, record)
	if err != nil {
		return err
	}
	return b.Put(key, data)
}

func putHeader(tx *bolt.Tx, head header) error {
	head.Version = logVersion
	return putSealed(tx.Bucket(headerBucket), headerKey, head)
}

func (l *logFile) header() header { return *l.head.Load() }

// revise changes the header, and the entries with it.
func (l *logFile) revise(change func(head *header, entries *bolt.Bucket) error) error {
	l.heading.Lock()
	defer l.heading.Unlock()
	head := l.header()
	err := l.file.Update(func(tx *bolt.Tx) error {
		if err := change(&head, tx.Bucket(entriesBucket)); err != nil {
			return err
		}
		return putHeader(tx, head)
	})
	if err == nil {
		l.head.Store(&head)
	}
	return err
}

// FirstIndex implements [raft.LogStore].
func (l *logFile) FirstIndex() (uint64, error) { return l.edge((*bolt.Cursor).First) }

// LastIndex implements [raft.LogStore].
func (l *logFile) LastIndex() (uint64, error) { return l.edge((*bolt.Cursor).Last) }

func (l *logFile) edge(move func(*bolt.Cursor) (key, data []byte)) (index uint64, err error) {
	err = l.file.View(func(tx *bolt.Tx) error {
		if key, _ := move(tx.Bucket(entriesBucket).Cursor()); key != nil {
			index = binary.BigEndian.Uint64(key)
		}
		return nil
	})
	return index, err
}

// GetLog implements [raft.LogStore].
func (l *logFile) GetLog(index uint64, entry *raft.Log) error {
	return l.file.View(func(tx *bolt.Tx) error {
		key := indexKey(index)
		data := tx.Bucket(entriesBucket).Get(key)
		if data == nil {
			return raft.ErrLogNotFound
		}
		var record logRecord
		if err := store.Unseal(key, data, &record); err != nil {
			return fmt.Errorf("%w: %s is damaged (%w); %s", store.ErrUnusableEntry, l.file.Path(), err, rejoin(l.dir))
		}
		*entry = raft.Log{Index: index, Term: record.Term, Type: record.Type, Data: record.Data}
		return nil
	})
}

// afterMark calls visit for each entry that follows the mark.
func (l *logFile) afterMark(visit func(*raft.Log)) error {
	last, err := l.LastIndex()
	for index := l.header().Mark.Index + 1; index <= last && err == nil; index++ {
		var entry raft.Log
		if err = l.GetLog(index, &entry); err == nil {
			visit(&entry)
		}
	}
	return err
}

// hasChanges reports whether an entry after the mark may be one for the database.
func (l *logFile) hasChanges() (found bool) {
	err := l.afterMark(func(entry *raft.Log) { found = found || entry.Type == raft.LogCommand })
	return found || err != nil
}

// StoreLog implements [raft.LogStore].
func (l *logFile) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements [raft.LogStore]. The entries are on disk when it returns.
func (l *logFile) StoreLogs(entries []*raft.Log) error {
	return l.disk.write(&l.disk.log, func() error {
		return l.file.Update(func(tx *bolt.Tx) error {
			b := tx.Bucket(entriesBucket)
			b.FillPercent = 1
			for _, e := range entries {
				if err := putSealed(b, indexKey(e.Index), logRecord{Term: e.Term, Type: e.Type, Data: e.Data}); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// DeleteRange implements [raft.LogStore]. Raft drops either the end of the log, which another leader has overruled, or
// its start, which the database has. Of the start some is kept, for servers that are behind.
func (l *logFile) DeleteRange(first, last uint64) error {
	isStart := last <= l.header().Mark.Index
	if isStart && l.holds.Load() > 0 {
		return nil
	}
	return l.file.Update(func(tx *bolt.Tx) error {
		b := tx.Bucket(entriesBucket)
		if isStart {
			last = min(last, lastSurplus(b, l.keptBytes))
			store.DropPages(tx)
		}
		return deleteEntries(b, first, last)
	})
}

// lastSurplus returns the newest entry that need not be kept, or 0.
func lastSurplus(entries *bolt.Bucket, keptBytes int) uint64 {
	cursor, count := entries.Cursor(), 0
	for key, data := cursor.Last(); key != nil; key, data = cursor.Prev() {
		keptBytes -= len(data)
		count++
		if keptBytes < 0 || count > maxKept {
			return binary.BigEndian.Uint64(key)
		}
	}
	return 0
}

func deleteEntries(entries *bolt.Bucket, first, last uint64) error {
	var keys [][]byte
	cursor, end := entries.Cursor(), indexKey(last)
	for key, _ := cursor.Seek(indexKey(first)); key != nil && bytes.Compare(key, end) <= 0; key, _ = cursor.Next() {
		keys = append(keys, key)
	}
	for _, key := range keys {
		if err := entries.Delete(key); err != nil {
			return err
		}
	}
	return nil
}
