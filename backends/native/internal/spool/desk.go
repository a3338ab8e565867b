package spool

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/pbsgate/pbsgate/backends/native/internal/plainfile"
)

const deskNameLength = 12

// Desk is a supervisor's folder, with its socket and the files of the attempt that it runs. It serves one attempt
// after another, since making and removing files is much of what a short job costs.
type Desk string

// NewDesk makes a desk.
func (s Spool) NewDesk() (Desk, error) {
	d := s.Desk(rand.Text()[:deskNameLength])
	return d, makePassable(string(d))
}

// Desk returns the desk that [Traces] name.
func (s Spool) Desk(name string) Desk { return Desk(filepath.Join(s.desks(), name)) }

func (d Desk) name() string { return filepath.Base(string(d)) }

// File returns the path of a file on the desk.
func (d Desk) File(name string) string { return filepath.Join(string(d), name) }

// Draft is where a supervisor notes the file of a stream, in case that it is killed.
func (d Desk) Draft(stream string) string { return d.File(stream + ".draft") }

// Socket is where the supervisor listens.
func (d Desk) Socket() string { return d.File("control") }

// Clear removes all but the socket and the files with the given paths.
func (d Desk) Clear(spared ...string) error {
	err := removeEntries(string(d), func(name string) bool {
		path := d.File(name)
		return path != d.Socket() && !slices.Contains(spared, path)
	})
	if errors.Is(err, fs.ErrNotExist) {
		// The daemon has been quicker, and removed the desk.
		return nil
	}
	return err
}

// Remove removes the desk with all that is on it.
func (d Desk) Remove() error { return os.RemoveAll(string(d)) }

// Owner is whose a file is.
type Owner struct{ UID, GID uint32 }

// Give writes a file on a desk for a job's owner. A file that an earlier job has left there is written over only if it
// has that owner and mode already, and no other name, so that nobody else can see what is written.
func Give(path, content string, mode fs.FileMode, owner Owner) error {
	var old syscall.Stat_t
	if syscall.Lstat(path, &old) == nil {
		same := old.Mode == syscall.S_IFREG|uint32(mode) && old.Nlink == 1 && owner == Owner{old.Uid, old.Gid}
		if same && overwrite(path, content, old.Size) == nil {
			return nil
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	file, err := plainfile.Open(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(content); err == nil && os.Geteuid() == 0 {
		err = file.Chown(int(owner.UID), int(owner.GID))
	}
	return errors.Join(err, file.Chmod(mode), file.Close())
}

// overwrite does not empty the file first, which would make ext4 write it to disk at once.
func overwrite(path, content string, oldSize int64) error {
	if content == "" && oldSize == 0 {
		return nil
	}
	file, err := plainfile.Open(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(content); err == nil && int64(len(content)) < oldSize {
		err = file.Truncate(int64(len(content)))
	}
	return errors.Join(err, file.Close())
}
