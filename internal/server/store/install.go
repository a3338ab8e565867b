package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
)

// A server that is new, or too far behind for the log, is sent a backup of the leader. Its database, history and
// accounting log fit only each other. So they are unpacked and checked in one folder, which is then renamed: before
// that a crash changes nothing, and after it the next start puts the rest in place.

const unpackingPrefix = "unpacking-"

func installingFolder(dir home.Dir) home.Dir {
	return home.Dir(filepath.Join(ReplicaFolder(dir), "installing"))
}

// Arrival is a backup of another server that has been unpacked, and found sound.
type Arrival struct {
	Manifest
	// Position is that of its database.
	Position   uint64
	dir, stage home.Dir
}

// Receive unpacks a backup of another server. Call [Arrival.Discard] in the end.
func Receive(r io.Reader, dir home.Dir) (_ *Arrival, err error) {
	folder, err := os.MkdirTemp(ReplicaFolder(dir), unpackingPrefix)
	if err != nil {
		return nil, err
	}
	stage := home.Dir(folder)
	a := &Arrival{dir: dir, stage: stage}
	defer func() {
		if err != nil {
			a.Discard()
		}
	}()
	var s *Store
	s, a.Manifest, err = unpackBackup(r, stage)
	if err != nil {
		return nil, err
	}
	a.Position, err = s.Position()
	return a, errors.Join(err, s.beginPendingLog(stage), s.Close(),
		home.SyncFolder(stage.Accounting()), home.SyncFolder(stage.Private()), home.SyncFolder(string(stage)))
}

// beginPendingLog makes sure of a file for the day of the oldest record in the outbox. This server may have written
// that record before the leader did, and must then give up its own file.
func (s *Store) beginPendingLog(stage home.Dir) error {
	oldest, err := s.Messages(Accounting, 0, 1)
	if err != nil || len(oldest) == 0 {
		return err
	}
	path := filepath.Join(stage.Accounting(), accounting.FileName(Entries(oldest)[0].Time))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Discard removes what has not been installed.
func (a *Arrival) Discard() {
	_ = os.RemoveAll(string(a.stage)) // It only takes room.
}

// Install replaces the database, the history and the accounting log. Nothing may be writing to them, nor compacting.
// After an error the store must be closed: opening it again finishes the work.
func (s *Store) Install(a *Arrival) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := os.Rename(string(a.stage), string(installingFolder(a.dir))); err != nil {
		return err
	}
	if err := errors.Join(home.SyncFolder(ReplicaFolder(a.dir)), finishInstalling(a.dir)); err != nil {
		return err
	}
	file, err := s.openFile(writingOptions())
	if err != nil {
		return err
	}
	s.replacing.Lock()
	s.file, file = file, s.file
	s.replacing.Unlock()
	return file.Close()
}

// removeUnpacked removes what a crash has left of arrivals.
func removeUnpacked(dir home.Dir) {
	entries, _ := os.ReadDir(ReplicaFolder(dir)) // Without the folder there are none.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), unpackingPrefix) {
			_ = os.RemoveAll(filepath.Join(ReplicaFolder(dir), entry.Name())) // It only takes room.
		}
	}
}

// finishInstalling can be cut short and repeated at any point.
func finishInstalling(dir home.Dir) error {
	stage := installingFolder(dir)
	if isFile(stage.Database()) {
		if err := errors.Join(installLogs(stage, dir), installHistory(stage, dir)); err != nil {
			return err
		}
		if err := moveFile(stage.Database(), dir.Database()); err != nil {
			return err
		}
	}
	return os.RemoveAll(string(stage))
}

// installLogs keeps the files of earlier days that the leader's site has put away. It removes those of later days: the
// leader's outbox has their records.
func installLogs(stage, dir home.Dir) error {
	arrived, err := os.ReadDir(stage.Accounting())
	if err != nil || len(arrived) == 0 {
		return err
	}
	if err := os.MkdirAll(dir.Accounting(), 0o755); err != nil {
		return err
	}
	own, err := os.ReadDir(dir.Accounting())
	if err != nil {
		return err
	}
	// The last one is moved last, so a second try removes no more than the first.
	last := arrived[len(arrived)-1].Name()
	for _, log := range slices.DeleteFunc(own, func(log fs.DirEntry) bool { return log.Name() <= last }) {
		if accounting.IsFileName(log.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(dir.Accounting(), log.Name())))
		}
	}
	for _, log := range arrived {
		if err == nil {
			err = moveFile(filepath.Join(stage.Accounting(), log.Name()), filepath.Join(dir.Accounting(), log.Name()))
		}
	}
	return err
}

func installHistory(stage, dir home.Dir) error {
	if !isFile(stage.History()) {
		return nil
	}
	if err := removeJournal(dir); err != nil {
		return err
	}
	return moveFile(stage.History(), dir.History())
}

// moveFile returns when the move is on disk. It follows a link at the target, which may lead to another file system.
func moveFile(from, to string) error {
	if target, err := filepath.EvalSymlinks(to); err == nil {
		to = target
	}
	err := os.Rename(from, to)
	if errors.Is(err, syscall.EXDEV) {
		err = copyFile(from, to)
	}
	if err != nil {
		return err
	}
	return home.SyncFolder(filepath.Dir(to))
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	fresh, err := os.OpenFile(to+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(fresh, source)
	if err := errors.Join(err, copyAccess(from, fresh.Name()), fresh.Sync(), fresh.Close()); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), to)
}
