package replica

import (
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"
)

const (
	// leastRoom is what a leader wants free beyond the needs of a change.
	leastRoom = 2 << 20
	// failureMemory is how long a failed write counts against a server. It may not be asked to write again.
	failureMemory = 12 * time.Second
)

// disk knows whether this server can write. One that cannot does not stand for election, and gives the lead away.
type disk struct {
	folder string
	hung   time.Duration

	mu                    sync.Mutex
	log, database, backup writes
}

// writes are those to one file, which come one at a time.
type writes struct {
	// began is set while one is under way.
	began    time.Time
	failure  error
	failedAt time.Time
}

func (d *disk) write(w *writes, write func() error) error {
	d.mu.Lock()
	w.began = time.Now()
	d.mu.Unlock()
	err := write()
	d.note(w, err)
	return err
}

// note records the outcome of a write.
func (d *disk) note(w *writes, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	*w = writes{failure: err, failedAt: time.Now()}
}

func (d *disk) isHung() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range []writes{d.log, d.database} {
		if !w.began.IsZero() && time.Since(w.began) > d.hung {
			return true
		}
	}
	return false
}

// failure returns why the server has lately been unable to write, or nil.
func (d *disk) failure() error {
	if d.isHung() {
		return fmt.Errorf("a write in %s has taken more than %v", d.folder, d.hung)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range []writes{d.log, d.database, d.backup} {
		if w.failure != nil && time.Since(w.failedAt) < failureMemory {
			return w.failure
		}
	}
	return nil
}

// trouble also tells of a disk that is about to be full.
func (d *disk) trouble() string {
	err := d.failure()
	if err == nil {
		err = d.checkRoom(0)
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

// checkRoom says whether an entry is likely to fit, into both the log and the database.
func (d *disk) checkRoom(entryBytes int) error {
	var info syscall.Statfs_t
	if syscall.Statfs(d.folder, &info) != nil || info.Blocks == 0 {
		return nil //nolint:nilerr // The write itself will tell.
	}
	free := info.Bavail
	if os.Geteuid() == 0 {
		free = info.Bfree
	}
	if free*uint64(info.Bsize) < leastRoom+4*uint64(entryBytes) {
		return fmt.Errorf("%s: %w", d.folder, syscall.ENOSPC)
	}
	return nil
}
