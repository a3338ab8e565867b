package spool

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pbsgate/pbsgate/internal/base/account"
)

const runDirNameLength = 12

// RunDir is a supervisor's folder, with its socket and the files of the attempt that it runs.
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

// OwnsTmpDir exists if a sister has made the job's TMPDIR, and not found the lead's on a disk that they share.
func (d RunDir) OwnsTmpDir() string { return d.File("owns-tmpdir") }

// Socket is where the supervisor listens.
func (d RunDir) Socket() string { return d.File("control") }

// Clear removes all but the socket.
func (d RunDir) Clear() error {
	err := removeEntries(string(d), func(name string) bool { return d.File(name) != d.Socket() })
	if errors.Is(err, fs.ErrNotExist) {
		// The daemon has been quicker, and removed the run folder.
		return nil
	}
	return err
}

// Remove removes the run folder with all that is in it.
func (d RunDir) Remove() error { return os.RemoveAll(string(d)) }

// Give makes a file in a run folder for a job's owner.
func Give(path, content string, mode fs.FileMode, owner account.User) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err == nil && os.Geteuid() == 0 {
		err = file.Chown(int(owner.UID), int(owner.Groups[0].GID))
	}
	return errors.Join(err, file.Chmod(mode), file.Close())
}
