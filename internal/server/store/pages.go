package store

import (
	"os"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

const (
	// rowsBetweenDrops bounds the part of the file that stays mapped.
	rowsBetweenDrops = 2000
	// maxListedPages is the longest list of free pages that commits write. After many jobs have gone, a longer one would
	// slow every commit. It is left out until Close, and after a crash bbolt works it out from the pages in use.
	maxListedPages = 4096
)

// tendPages starts a transaction that writes the given number of rows.
func (s *Store) tendPages(tx *bolt.Tx, rows int) {
	s.file.NoFreelistSync = s.file.Stats().FreePageN > maxListedPages
	s.recentRows += rows
	if s.recentRows >= rowsBetweenDrops {
		s.recentRows = 0
		dropPages(tx)
	}
}

// dropPages takes the file's pages out of the process's memory. They stay in the kernel's cache, and come back on use.
func dropPages(tx *bolt.Tx) {
	// Nothing but memory depends on it.
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
}

// readAhead asks the disk for all of a file at once. bbolt turns the kernel's own read-ahead off, so a file that is not
// cached would otherwise come a page at a time.
func readAhead(path string, size int64) {
	// The kernel may cut a longer request short.
	const step = 128 << 10
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	for offset := int64(0); offset < size; offset += step {
		_ = unix.Fadvise(int(file.Fd()), offset, step, unix.FADV_WILLNEED) // Nothing but speed depends on it.
	}
}

func (s *Store) saveFreePages() error {
	tx, err := s.file.Begin(true)
	if err != nil {
		return nil //nolint:nilerr // It is closed already.
	}
	if !s.file.NoFreelistSync {
		return tx.Rollback()
	}
	s.file.NoFreelistSync = false
	return tx.Commit()
}
