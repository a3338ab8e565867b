package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	bolt "go.etcd.io/bbolt"
)

// bbolt reuses free pages, but never shortens its file. A compaction copies a snapshot to a new file while the old one
// stays in use, repeats there the writes that have come since, and renames it into place. Writers wait only for the
// last few of those and the rename. Until then, the copy can be thrown away at any moment.

const (
	copySuffix = ".compacting"
	// leastWaste is the least that is worth a compaction.
	leastWaste = 16 << 20
	// batchBytes is how much is copied between syncs. More would hold up the syncs of commits.
	batchBytes = 1 << 20
	// fewWrites is how many writes may be repeated while writers wait, and maxRounds how often to try to get there.
	fewWrites = 16
	maxRounds = 100

	checkInterval = 2 * time.Second
	// The pause after a failure doubles up to longestPause.
	longestPause = 10 * time.Minute
)

// Space is the size of the database in bytes, and how much of that is free for new records.
type Space struct{ Total, Free int64 }

// Space reads no pages.
func (s *Store) Space() (space Space, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		stats := tx.DB().Stats()
		space = Space{tx.Size(), int64(stats.FreePageN+stats.PendingPageN) * int64(os.Getpagesize())}
		return nil
	})
	return space, err
}

// KeepCompact compacts the database whenever half of it is free, until ctx ends.
func (s *Store) KeepCompact(ctx context.Context, log zerolog.Logger) {
	for pause := checkInterval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		before, err := s.Space()
		if err != nil || before.Free < max(leastWaste, before.Total/2) {
			pause = checkInterval
			continue
		}
		stall, err := s.compact(ctx, before.Total-before.Free)
		if err == nil {
			pause = checkInterval
			after, _ := s.Space()
			log.Info().Int64("bytes_before", before.Total).Int64("bytes", after.Total).Stringer("writers_waited", stall).
				Msg("The database has given back its free space.")
		} else if ctx.Err() == nil {
			pause = min(2*pause, longestPause)
			log.Warn().Err(err).Stringer("next_try_in", pause).
				Msg("The database cannot give back its free space for now, and goes on using it.")
		}
	}
}

// journal holds the writes that the copy lacks. The write lock guards it.
type journal struct {
	writes []write
	// txID is what the database's is if nothing has been written past the journal.
	txID    int
	abandon context.CancelCauseFunc
}

func (j *journal) add(w write, err error) {
	if err != nil {
		// The copy may have taken the room that the write needed.
		j.abandon(fmt.Errorf("a write failed meanwhile: %w", err))
		return
	}
	j.writes = append(j.writes, w)
	j.txID++
}

// compact returns how long writers had to wait. It waits for those who still read the old file, such as a backup.
func (s *Store) compact(ctx context.Context, usedBytes int64) (stall time.Duration, err error) {
	defer s.guard(&err)()
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	path, err := filepath.EvalSymlinks(s.path)
	if err != nil {
		return 0, err
	}
	if err := checkRoom(path, 2*usedBytes+4*batchBytes); err != nil {
		return 0, err
	}
	origin, err := s.Origin()
	if err != nil {
		return 0, err
	}
	spare := &Store{path: path + copySuffix}
	s.removeCopy()
	defer s.removeCopy()
	spare.file, err = spare.openFile(writingOptions())
	if err != nil {
		return 0, err
	}
	// In the end, spare has whichever file is not in use.
	defer func() { _ = spare.file.Close() }()
	if err := copyAccess(path, spare.path); err != nil {
		return 0, err
	}
	spare.file.AllocSize = batchBytes
	defer s.endJournal()
	if err := s.copyTo(ctx, spare, abandon); err != nil {
		return 0, err
	}
	if err := spare.setOrigin(origin); err != nil {
		return 0, err
	}
	if err := s.catchUp(ctx, spare); err != nil {
		return 0, err
	}
	began := time.Now()
	err = s.tradeFiles(ctx, spare, path)
	return time.Since(began), err
}

// removeCopy removes what a failure or a crash has left, if anything.
func (s *Store) removeCopy() {
	if path, err := filepath.EvalSymlinks(s.path); err == nil {
		_ = os.Remove(path + copySuffix)
	}
}

func checkRoom(path string, needed int64) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(path, &disk); err != nil {
		return err
	}
	if free := int64(disk.Bavail) * disk.Bsize; free < needed {
		return fmt.Errorf("that takes %d MiB of room beside %s, and there are %d", needed>>20, path, free>>20)
	}
	return nil
}

// copyAccess gives a file the owner, group and mode of another.
func copyAccess(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return errors.Join(os.Chown(to, int(owner.Uid), int(owner.Gid)), os.Chmod(to, info.Mode()))
}

// startJournal returns the snapshot that the journal goes on from.
func (s *Store) startJournal(abandon context.CancelCauseFunc) (*bolt.Tx, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	snapshot, err := s.beginReading()
	if err == nil {
		s.journal = &journal{txID: snapshot.ID(), abandon: abandon}
	}
	return snapshot, err
}

func (s *Store) endJournal() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.journal = nil
}

// takeWrites empties the journal.
func (s *Store) takeWrites() []write {
	s.writing.Lock()
	defer s.writing.Unlock()
	writes := s.journal.writes
	s.journal.writes = nil
	return writes
}

func (s *Store) copyTo(ctx context.Context, spare *Store, abandon context.CancelCauseFunc) error {
	snapshot, err := s.startJournal(abandon)
	if err != nil {
		return err
	}
	defer snapshot.Rollback() //nolint:errcheck // It wrote nothing.
	return snapshot.ForEach(func(name []byte, from *bolt.Bucket) error {
		return spare.copyBucket(ctx, from,
			func(tx *bolt.Tx) (*bolt.Bucket, error) { return tx.CreateBucketIfNotExists(name) })
	})
}

// copyBucket keeps the records' checksums and the bucket's count, so it hides no damage.
func (s *Store) copyBucket(ctx context.Context, from *bolt.Bucket, find func(*bolt.Tx) (*bolt.Bucket, error)) error {
	cursor := from.Cursor()
	key, data := cursor.First()
	var inner [][]byte
	copyBatch := func(tx *bolt.Tx) error {
		to, err := find(tx)
		if err != nil {
			return err
		}
		to.FillPercent = 0.9
		for size := 0; key != nil && size < batchBytes; key, data = cursor.Next() {
			size += len(key) + len(data)
			if data == nil {
				inner = append(inner, key)
			} else if err := to.Put(key, data); err != nil {
				return err
			}
		}
		dropPages(tx)
		return errors.Join(to.SetSequence(from.Sequence()), context.Cause(ctx))
	}
	for more := true; more; more = key != nil {
		if err := s.file.Update(copyBatch); err != nil {
			return err
		}
		dropPages(from.Tx())
	}
	for _, name := range inner {
		err := s.copyBucket(ctx, from.Bucket(name), func(tx *bolt.Tx) (*bolt.Bucket, error) {
			outer, err := find(tx)
			if err != nil {
				return nil, err
			}
			return outer.CreateBucketIfNotExists(name)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// catchUp repeats writes on the copy until few come in the time that it takes.
func (s *Store) catchUp(ctx context.Context, spare *Store) error {
	for range maxRounds {
		writes := s.takeWrites()
		if err := spare.repeat(ctx, writes); err != nil || len(writes) <= fewWrites {
			return err
		}
	}
	return errors.New("it changes faster than it can be copied")
}

// repeat syncs only once, and so gains on the writers.
func (s *Store) repeat(ctx context.Context, writes []write) error {
	s.file.NoSync = true
	defer func() { s.file.NoSync = false }()
	for _, w := range writes {
		if err := errors.Join(s.update(w), context.Cause(ctx)); err != nil {
			return err
		}
	}
	return errors.Join(s.file.Sync(), context.Cause(ctx))
}

// tradeFiles completes the copy and puts it at path. If it succeeds, spare is left with the old file.
func (s *Store) tradeFiles(ctx context.Context, spare *Store, path string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := spare.repeat(ctx, s.journal.writes); err != nil {
		return err
	}
	err := s.view(func(tx *bolt.Tx) error {
		if tx.ID() != s.journal.txID {
			return errors.New("the copy has missed a write")
		}
		return os.Rename(spare.path, path)
	})
	if err != nil {
		return err
	}
	spare.file.AllocSize = s.file.AllocSize
	s.replacing.Lock()
	s.file, spare.file = spare.file, s.file
	s.replacing.Unlock()
	s.journal, s.renamedTo = nil, path
	// If this fails, each write tries again first.
	_ = s.syncRename()
	return nil
}
