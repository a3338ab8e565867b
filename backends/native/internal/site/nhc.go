package site

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// LineageWord is among a supervisor's arguments. NHC takes a user's process for a rogue unless an ancestor has it.
const LineageWord = "pbs_mom"

const (
	// ownersDir is where NHC looks for the users who have a job, however it was started. It also concludes from the
	// folder that the node belongs to a PBS.
	ownersDir = "/var/spool/torque/mom_priv/jobs"
	// ownerPrefix tells our files from those of a Torque that is still installed.
	ownerPrefix = "pbsgate-"
	// listTries allows for another process that tidies up at the same moment.
	listTries = 5
)

// ListOwner tells NHC that the user has a job here, until unlist is called or this process ends. Only root can.
func ListOwner(user string) (unlist func(), err error) {
	if os.Geteuid() != 0 {
		return func() {}, nil
	}
	// NHC overlooks a name that is part of one that it has read already, so the shorter ones must sort first.
	path := filepath.Join(ownersDir, fmt.Sprintf("%s%03d-%s.JB", ownerPrefix, len(user), rand.Text()))
	line := "PBS_O_LOGNAME=" + strings.ReplaceAll(user, `\`, `\\`) + "\n"
	for range listTries {
		var file *os.File
		file, err = createLocked(path, line)
		if err == nil {
			return func() { _ = errors.Join(os.Remove(path), file.Close()) }, nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.Join(makeOwnersDir(), err)
		}
	}
	return func() {}, err
}

// createLocked makes a file whose lock shows that it is in use.
func createLocked(path, content string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = file.WriteString(content)
	err = errors.Join(err, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	// It may have been taken for a stale one before it was locked.
	_, gone := os.Stat(path)
	if err := errors.Join(err, gone); err != nil {
		_ = errors.Join(os.Remove(path), file.Close())
		return nil, err
	}
	return file, nil
}

// makeOwnersDir lets everyone into Torque's home whatever the umask, since libtorque reads its server's name there.
func makeOwnersDir() error {
	torque := filepath.Dir(filepath.Dir(ownersDir))
	_, absent := os.Stat(torque)
	if err := os.MkdirAll(ownersDir, 0o755); err != nil || absent == nil {
		return err
	}
	return os.Chmod(torque, 0o755)
}

// UnlistStaleOwners removes the files of supervisors that were killed.
func UnlistStaleOwners() {
	paths, _ := filepath.Glob(filepath.Join(ownersDir, ownerPrefix+"*.JB"))
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = os.Remove(path)
		}
		_ = file.Close()
	}
}

// RemoveOwnersDir removes the folders if nothing else is in them, since they would mislead NHC on a node that moves to
// Slurm.
func RemoveOwnersDir() {
	UnlistStaleOwners()
	private := filepath.Dir(ownersDir)
	torque := filepath.Dir(private)
	for _, dir := range []string{private, torque} {
		if entries, _ := os.ReadDir(dir); len(entries) != 1 {
			return
		}
	}
	for _, dir := range []string{ownersDir, private, torque} {
		if syscall.Rmdir(dir) != nil {
			return
		}
	}
}
