package store

import (
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/pbsgate/pbsgate/internal/base/home"
)

// write is the work of one transaction. A compaction does it once more, later and on its copy, so it may touch only its
// arguments, and read only what no longer changes.
type write func(*Store, *bolt.Tx) error

func (s *Store) update(w write) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	err := s.syncRename()
	if err == nil {
		err = s.file.Update(func(tx *bolt.Tx) error { return w(s, tx) })
	}
	if s.journal != nil {
		s.journal.add(w, err)
	}
	return err
}

// syncRename keeps a power cut from bringing back the file that a compaction has replaced. It needs the write lock.
func (s *Store) syncRename() error {
	if s.renamedTo == "" {
		return nil
	}
	if err := home.SyncFolder(filepath.Dir(s.renamedTo)); err != nil {
		return err
	}
	s.renamedTo = ""
	return nil
}

// beginReading returns a transaction that stays good even if the file is replaced.
func (s *Store) beginReading() (*bolt.Tx, error) {
	s.replacing.RLock()
	defer s.replacing.RUnlock()
	return s.file.Begin(false)
}

func (s *Store) view(read func(*bolt.Tx) error) error {
	tx, err := s.beginReading()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It wrote nothing.
	return read(tx)
}
