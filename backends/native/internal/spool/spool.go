// Package spool is a node's record of its attempts: one folder each, named after the attempt, from before it starts
// until the server has stored its end. Only the daemon's user can add or remove anything in it.
package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/codec"
	"github.com/pbsgate/pbsgate/internal/jobenv"
)

// Version is the format that this build writes. It refuses a newer one.
const Version = 1

const (
	nameFormat  = "%d.%d.%d"
	draftSuffix = ".draft"
	// recordFile holds the traces and then the result, which so needs no new block of a disk that has filled up.
	recordFile = "record"
	// passable lets a job reach its own files, whose names it knows.
	passable = 0o711
)

// Spool is a node's folder.
type Spool string

// Open checks the spool's version, or makes a new spool.
func Open(dir string) (Spool, error) {
	s, stamp := Spool(dir), filepath.Join(dir, "version")
	text, err := os.ReadFile(stamp)
	if len(text) > 0 {
		err = checkVersion(stamp, strings.TrimSpace(string(text)))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	for _, folder := range []string{s.jobs(), s.Undelivered(), s.Sockets()} {
		if err := errors.Join(os.MkdirAll(folder, passable), os.Chmod(folder, passable)); err != nil {
			return s, err
		}
	}
	if len(text) > 0 {
		return s, nil
	}
	return s, os.WriteFile(stamp, []byte(strconv.Itoa(Version)+"\n"), 0o644)
}

func checkVersion(stamp, text string) error {
	version, err := strconv.Atoi(text)
	switch {
	case err != nil:
		return fmt.Errorf("%s is damaged (%.20q is not a format version); restore it, or move its folder away to start empty", stamp, text)
	case version > Version:
		return fmt.Errorf("%s has format %d, and this pbsgate reads up to %d; run the newer pbsgate that wrote it", filepath.Dir(stamp), version, Version)
	}
	return nil
}

func (s Spool) jobs() string { return filepath.Join(string(s), "jobs") }

// Undelivered is where output is kept that could not be delivered.
func (s Spool) Undelivered() string { return filepath.Join(string(s), "undelivered") }

// Sockets is where the supervisors listen. An attempt's folder has a link to the socket of its own.
func (s Spool) Sockets() string { return filepath.Join(string(s), "supervisors") }

// Keys lists the attempts in the spool.
func (s Spool) Keys() ([]backends.Key, error) {
	entries, err := os.ReadDir(s.jobs())
	var keys []backends.Key
	for _, entry := range entries {
		var k backends.Key
		if _, err := fmt.Sscanf(entry.Name(), nameFormat, &k.Job, &k.Index, &k.Try); err == nil && !strings.HasSuffix(entry.Name(), draftSuffix) {
			keys = append(keys, k)
		}
	}
	return keys, err
}

// Tidy removes what an earlier daemon has left that belongs to no attempt.
func (s Spool) Tidy() error {
	var problems []error
	for dir, suffix := range map[string]string{s.jobs(): draftSuffix, s.Sockets(): ""} {
		entries, err := os.ReadDir(dir)
		problems = append(problems, err)
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), suffix) {
				problems = append(problems, os.RemoveAll(filepath.Join(dir, entry.Name())))
			}
		}
	}
	return errors.Join(problems...)
}

// IsFull reports whether the spool's file system lacks the room for a small job.
func (s Spool) IsFull() bool {
	probe := filepath.Join(s.jobs(), rand.Text()+draftSuffix)
	err := os.WriteFile(probe, make([]byte, 64<<10), 0o600)
	_ = os.Remove(probe) // Else the next daemon tidies up.
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Busy reports whether an attempt in the spool has no result yet.
func (s Spool) Busy() bool {
	keys, _ := s.Keys()
	return slices.ContainsFunc(keys, func(k backends.Key) bool {
		_, err := s.Folder(k).Result()
		return err != nil
	})
}

// Folder is one attempt's folder.
type Folder string

// Folder returns the folder of an attempt.
func (s Spool) Folder(k backends.Key) Folder {
	return Folder(filepath.Join(s.jobs(), fmt.Sprintf(nameFormat, k.Job, k.Index, k.Try)))
}

// CreateFile opens a new file for writing. Unlike [os.OpenFile], it spends no system calls on trying to poll it.
func CreateFile(path string, flag int, mode fs.FileMode) (*os.File, error) {
	fd, err := syscall.Open(path, flag|os.O_WRONLY|os.O_CREATE|syscall.O_CLOEXEC, uint32(mode))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Create makes the folder, with its traces and a link to its supervisor's socket. It syncs the folder's name to disk,
// so that not even a power cut lets the attempt start twice.
func (f Folder) Create(t Traces, socket string) error {
	t.Boot = bootID()
	// The folder gets its name last, so that it is never found half made.
	draft := Folder(string(f) + draftSuffix)
	err := os.Mkdir(string(draft), passable)
	if err == nil {
		err = errors.Join(os.Chmod(string(draft), passable), draft.record(t, false), os.Link(socket, draft.Socket()))
	}
	if err == nil {
		err = syscall.Rename(string(draft), string(f))
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(string(draft)))
	}
	parent, err := os.Open(filepath.Dir(string(f)))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// File returns the path of a file in the folder.
func (f Folder) File(name string) string { return filepath.Join(string(f), name) }

// Socket is where the attempt's supervisor listens.
func (f Folder) Socket() string { return f.File("control") }

// Traces say how to find what an attempt leaves behind, should its supervisor be killed.
type Traces struct {
	// Cookie is in the environment of its processes.
	Cookie string
	TmpDir string
	// Cgroup is nil on a node without cgroups.
	Cgroup *cgroup.Group
	// Boot names the run of the machine in which the folder was made.
	Boot string
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
})

// Forestall reports whether the script is sure not to have run, and makes sure that it never will. It makes the file
// that a supervisor must make first. After a reboot, that file's absence proves nothing.
func (f Folder) Forestall(t Traces) bool {
	if t.Boot == "" || t.Boot != bootID() {
		return false
	}
	// A link, unlike a script, tells the next daemon the same, should this one be killed before it has reported.
	const mark = "forestalled"
	_ = os.Symlink(mark, f.File(jobenv.ScriptFile))
	target, _ := os.Readlink(f.File(jobenv.ScriptFile))
	return target == mark
}

// Remove takes the folder's name away first, so that it is never found half removed.
func (f Folder) Remove() error {
	draft := string(f) + draftSuffix
	switch err := syscall.Rename(string(f), draft); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		// A full disk may lack the room for a longer name.
		return os.RemoveAll(string(f))
	}
	return os.RemoveAll(draft)
}

// Traces returns what [Folder.Create] noted.
func (f Folder) Traces() (t Traces, err error) {
	err = f.read(&t)
	return t, err
}

func (f Folder) read(parts ...any) error {
	file, err := os.Open(f.File(recordFile))
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := codec.NewDecoder(file); err == nil && len(parts) > 0; parts = parts[1:] {
		err = decoder.Decode(parts[0])
	}
	return err
}

func (f Folder) record(part any, durable bool) error {
	file, err := CreateFile(f.File(recordFile), os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err = codec.NewEncoder(file).Encode(part); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// WriteResult stores the attempt's last report.
func (f Folder) WriteResult(r link.Report) error { return f.record(r, true) }

// Result returns the attempt's last report. One that was cut short does not decode.
func (f Folder) Result() (r link.Report, err error) {
	err = f.read(&Traces{}, &r)
	return r, err
}

// Keep moves a file of the attempt to the undelivered ones, and returns a note that says so.
func (s Spool) Keep(file, name, host string) string {
	kept := filepath.Join(s.Undelivered(), name)
	for n := 1; ; n++ {
		err := os.Link(file, kept)
		switch {
		case err == nil:
			return fmt.Sprintf("it is kept as %s:%s\n", host, kept)
		case !errors.Is(err, fs.ErrExist):
			return fmt.Sprintf("it could not be kept either: %v\n", err)
		}
		kept = filepath.Join(s.Undelivered(), name+"."+strconv.Itoa(n))
	}
}
