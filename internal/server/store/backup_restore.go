package store

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// restoreGap is how many job numbers a restored server skips, for those given out since the backup.
const restoreGap = 1_000_000

// Restored says what [Restore] did.
type Restored struct {
	Manifest
	// Held and Running count the unfinished jobs and arrays, by whether they had started.
	Held, Running int
	NextJob       int64
	// Offline lists the nodes that were taken out of service since the backup, and stay so. That is known only if the
	// database that was replaced could be read.
	Offline      []string
	KnowsOffline bool
	// Aside is the folder that keeps the files that were replaced, if any were.
	Aside string
}

// Restore puts a backup into dir, where no server may be running. It changes nothing there unless the whole backup is
// sound. Any unfinished job may have run since, so each gets a hold.
func Restore(r io.Reader, dir home.Dir) (*Restored, error) {
	folder, err := os.MkdirTemp(dir.Private(), "restoring-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // Nothing reads what may be left.
	stage := home.Dir(folder)
	next, floor, replaced := salvage(dir.Database())
	s, manifest, err := unpackBackup(r, stage)
	if err != nil {
		return nil, err
	}
	done := &Restored{Manifest: manifest, NextJob: next, KnowsOffline: replaced != nil}
	err = errors.Join(s.unshare(floor), done.holdJobs(s, replaced))
	if err == nil {
		err = s.emptyOutboxes(accounting.Log(stage.Accounting()))
	}
	if err == nil {
		// Its inode may be one that the original has had.
		err = s.setOrigin(rand.Text())
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return nil, err
	}
	return done, done.install(stage, dir)
}

// unpackBackup returns the backup's database, open.
func unpackBackup(r io.Reader, stage home.Dir) (*Store, Manifest, error) {
	if err := os.MkdirAll(stage.Accounting(), 0o700); err != nil {
		return nil, Manifest{}, err
	}
	manifest, err := readBackup(r, func(name string, content io.Reader) error { return unpack(stage, name, content) })
	if err != nil {
		return nil, manifest, err
	}
	if !isFile(stage.Database()) {
		return nil, manifest, errors.New("it holds no database")
	}
	s, err := open(stage.Database())
	return s, manifest, err
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// salvage returns the next job number, the floor of terms and the configuration of a database, as far as they can be
// read. It may well be missing or damaged before a restore.
func salvage(path string) (next int64, floor uint64, c *config.Config) {
	if !isFile(path) {
		return 0, 0, nil
	}
	s, err := open(path)
	if err != nil {
		return 0, 0, nil
	}
	defer s.Close()
	defer s.guard(&err)()
	_, _ = s.get(metaBucket, []byte(nextJobKey), &next)
	c, _ = s.Config()
	floor, _ = s.TermFloor()
	return next, floor, c
}

// keepOffline returns the backup's configuration with the offline marks, and their notes, of the one that it replaces.
func (r *Restored) keepOffline(c, replaced *config.Config) (_ *config.Config, err error) {
	for _, n := range replaced.Nodes {
		if !n.Offline || c.Node(n.Name) == nil {
			continue
		}
		if !c.Node(n.Name).Offline {
			r.Offline = append(r.Offline, n.Name)
		}
		changes := []api.Change{{Name: config.AttrState, Operator: "=", Value: "offline"}}
		if n.Note != "" {
			changes = append(changes, api.Change{Name: config.AttrNote, Operator: "=", Value: n.Note})
		}
		c, _, err = c.Apply(&api.Directive{Command: api.Set, Kind: api.Node, Name: n.Name, Changes: changes}, config.Owner, 0)
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func unpack(stage home.Dir, name string, content io.Reader) error {
	mode := fs.FileMode(0o644)
	if name == top.Database() || name == top.History() {
		mode = 0o600
	}
	file, err := os.OpenFile(filepath.Join(string(stage), name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

// holdJobs leaves attempts open, so that a backend that still knows one can say what became of it. Those that had not
// started are recalled before their backend runs, unless Slurm has them: the server that put them there may still be
// running. For those, and for running jobs, the hold counts only if the job is requeued.
func (r *Restored) holdJobs(s *Store, replaced *config.Config) error {
	if err := s.Upgrade(); err != nil {
		return err
	}
	change := Change{Jobs: map[pbs.ID]*pbs.Job{}, NextJob: &r.NextJob}
	saved, next, err := s.Load(func(job *pbs.Job) {
		if job.Completed != 0 {
			return
		}
		change.Jobs[job.ID], job.Holds = job, job.Holds.With(pbs.UserHold)
		inSlurm := job.IsOpen() && job.Attempt.Handle != ""
		if inSlurm {
			job.Attempt.Inherited = true
		}
		if job.IsRunning() {
			r.Running++
			return
		}
		if !job.ID.IsElement() {
			r.Held++
		}
		if inSlurm {
			if job.Attempt.Intent == pbs.Recall || job.Attempt.Intent == pbs.Park {
				job.Attempt.Intent = pbs.Proceed
			}
			return
		}
		const form = "Held after a restore: it may have run since the backup of %s. If not, run qrls."
		job.HoldBecause(fmt.Sprintf(form, r.Taken.Format(time.DateTime)))
		if job.IsOpen() && job.Attempt.Intent == pbs.Proceed {
			job.Attempt.Intent = pbs.Recall
		}
	})
	if err == nil && replaced != nil {
		change.ConfigBefore = saved
		change.Config, err = r.keepOffline(saved, replaced)
	}
	if err != nil {
		return err
	}
	r.NextJob = max(r.NextJob, next+restoreGap)
	return s.Commit(&change)
}

// emptyOutboxes completes the accounting files, and drops the mail, which went out after the backup.
func (s *Store) emptyOutboxes(log accounting.Log) error {
	for _, box := range []Box{Accounting, Mail} {
		messages, err := s.Messages(box, 0, math.MaxInt)
		if err == nil && box == Accounting {
			err = log.Append(Entries(messages), true)
		}
		if err == nil && len(messages) > 0 {
			err = s.Trim(box, messages[len(messages)-1].Number)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// install moves the database last, so that a restore that was cut short can be run again.
func (r *Restored) install(stage, dir home.Dir) error {
	logs, err := os.ReadDir(stage.Accounting())
	if err := errors.Join(err, os.MkdirAll(dir.Accounting(), 0o700)); err != nil {
		return err
	}
	if err := r.leaveGroup(dir); err != nil {
		return err
	}
	names := append(
		each(logs, func(log fs.DirEntry) string { return filepath.Join(top.Accounting(), log.Name()) }),
		settingsFiles()...)
	for _, name := range append(names, top.History(), top.Database()) {
		from, to := filepath.Join(string(stage), name), filepath.Join(string(dir), name)
		if !isFile(from) || (filepath.Dir(name) == top.Accounting() && continues(to, from)) {
			continue
		}
		if err := r.keepAside(dir, to); err != nil {
			return err
		}
		if name == top.History() {
			if err := r.moveJournalAside(dir); err != nil {
				return err
			}
		}
		if err := os.Rename(from, to); err != nil {
			return err
		}
	}
	return errors.Join(home.SyncFolder(dir.Accounting()), home.SyncFolder(dir.Private()), home.SyncFolder(string(dir)))
}

// removeJournal keeps SQLite from applying the latest changes of a history that is replaced to the new one.
func removeJournal(dir home.Dir) error {
	for _, path := range historyJournal(dir) {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (r *Restored) moveJournalAside(dir home.Dir) error {
	for _, path := range historyJournal(dir) {
		if err := r.keepAside(dir, path); err != nil {
			return err
		}
	}
	return removeJournal(dir)
}

func historyJournal(dir home.Dir) []string {
	return []string{dir.History() + "-wal", dir.History() + "-shm"}
}

// leaveGroup makes the folder of one of several servers that of a single one. The log goes last: it marks the folder.
func (r *Restored) leaveGroup(dir home.Dir) error {
	if _, err := os.Stat(ReplicaFolder(dir)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := r.makeAside(dir); err != nil {
		return err
	}
	for _, path := range []string{dir.Seat(), ReplicaFolder(dir)} {
		err := os.Rename(path, filepath.Join(r.Aside, filepath.Base(path)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// continues reports whether a log has all of an earlier copy, and so perhaps the records of jobs that have run since.
func continues(log, earlier string) bool {
	whole, wholeErr := os.ReadFile(log)
	start, startErr := os.ReadFile(earlier)
	return wholeErr == nil && startErr == nil && bytes.HasPrefix(whole, start)
}

// keepAside links rather than moves, so that the state folder is never without a database.
func (r *Restored) keepAside(dir home.Dir, path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := r.makeAside(dir); err != nil {
		return err
	}
	return errors.Join(os.Link(path, filepath.Join(r.Aside, filepath.Base(path))), home.SyncFolder(r.Aside))
}

func (r *Restored) makeAside(dir home.Dir) (err error) {
	if r.Aside == "" {
		r.Aside, err = os.MkdirTemp(dir.Private(), "before-restore-"+time.Now().Format("20060102-"))
	}
	return err
}
