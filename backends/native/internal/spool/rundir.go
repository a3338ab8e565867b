package spool

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const runDirNameLength = 12

// RunDir is a supervisor's folder, with its socket and the files of the attempt that it runs. It serves one attempt
// after another, since making and removing files is much of what a short job costs.
type RunDir string

// NewRunDir makes a run folder.
func (s Spool) NewRunDir() (RunDir, error) {
	d := s.RunDir(rand.Text()[:runDirNameLength])
	return d, makePassable(string(d))
}

// RunDir returns the run folder that [Traces] name.
func (s Spool) RunDir(name string) RunDir { return RunDir(filepath.Join(s.runDirs(), name)) }

func (d RunDir) name() string { return filepath.Base(string(d)) }

// File returns the path of a file in the run folder.
func (d RunDir) File(name string) string { return filepath.Join(string(d), name) }

// Draft is where a supervisor notes the file of a stream, in case that it is killed.
func (d RunDir) Draft(stream string) string { return d.File(stream + ".draft") }

// Socket is where the supervisor listens.
func (d RunDir) Socket() string { return d.File("control") }

// Clear removes all but the socket and the files with the given paths.
func (d RunDir) Clear(spared ...string) error {
	err := removeEntries(string(d), func(name string) bool {
		path := d.File(name)
		return path != d.Socket() && !slices.Contains(spared, path)
	})
	if errors.Is(err, fs.ErrNotExist) {
		// The daemon has been quicker, and removed the run folder.
		return nil
	}
	return err
}

// Remove removes the run folder with all that is in it.
func (d RunDir) Remove() error { return os.RemoveAll(string(d)) }

// Owner is whose a file is.
type Owner struct{ UID, GID uint32 }

// Give writes a file in a run folder for a job's owner. A file that an earlier job has left there is written over only
// if it has that owner and mode already, and no other name, so that nobody else can see what is written.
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
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err == nil && os.Geteuid() == 0 {
		err = file.Chown(int(owner.UID), int(owner.GID))
	}
	return errors.Join(err, file.Chmod(mode), file.Close())
}

// overwrite does not empty the file first, which would make ext4 write it to disk at once.
func overwrite(path, content string, oldSize int64) error {
	if content == "" && oldSize == 0 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err == nil && int64(len(content)) < oldSize {
		err = file.Truncate(int64(len(content)))
	}
	return errors.Join(err, file.Close())
}
