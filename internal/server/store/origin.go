package store

import (
	"io/fs"
	"strconv"
	"syscall"

	bolt "go.etcd.io/bbolt"
)

const originKey = "origin"

// lineageRecord gives an origin to one file, and to no copy of it.
type lineageRecord struct {
	Inode  uint64 `cbor:"1,keyasint"`
	Origin string `cbor:"2,keyasint"`
}

// Origin tells the database from its copies. It is the number of the inode that the file had at first, which a
// compaction keeps. It must not be called during one.
func (s *Store) Origin() (origin string, err error) {
	defer s.guard(&err)()
	inode, err := s.inode()
	if err != nil {
		return "", err
	}
	var record lineageRecord
	switch found, err := s.get(metaBucket, []byte(originKey), &record); {
	case err != nil:
		return "", s.damaged(err)
	case !found:
		return strconv.FormatUint(inode, 10), nil
	case record.Inode != inode:
		// The bare number would not do: a copy may get the very inode that the original has given up.
		return "copy " + strconv.FormatUint(inode, 10), nil
	}
	return record.Origin, nil
}

func (s *Store) setOrigin(origin string) error {
	inode, err := s.inode()
	if err != nil {
		return err
	}
	return s.update(func(_ *Store, tx *bolt.Tx) error {
		return put(writer{Tx: tx}.table(metaBucket), []byte(originKey), lineageRecord{inode, origin})
	})
}

func (s *Store) inode() (uint64, error) {
	var file syscall.Stat_t
	if err := syscall.Stat(s.path, &file); err != nil {
		return 0, &fs.PathError{Op: "stat", Path: s.path, Err: err}
	}
	return file.Ino, nil
}
