package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const (
	// lookPatience is how long a folder that hangs can delay a job's start, and pathPatience any later step.
	lookPatience = time.Second
	pathPatience = 5 * time.Second
	ownFlags     = os.O_RDWR | os.O_APPEND
)

// File is where a stream is written.
type File struct {
	Handle *os.File
	// Path is the name that it was made under.
	Path string
	// Spooled is set for a file in the run folder.
	Spooled bool
	// HadFolder is set if the destination's folder has been there at some time during the job.
	HadFolder bool
}

// Close closes the file, if there is one.
func (f File) Close() error {
	if f.Handle == nil {
		return nil
	}
	return f.Handle.Close()
}

// asOwner does work in the owner's folders, which may hang.
func asOwner(owner account.User, work func() error) error {
	_, err := account.Within(owner, pathPatience, func() (none struct{}, _ error) { return none, work() })
	return err
}

// target returns the file that a local destination stands for.
func target(to jobenv.Destination) string {
	file := to.Path
	if info, err := os.Stat(file); strings.HasSuffix(file, "/") || (err == nil && info.IsDir()) {
		file = strings.TrimSuffix(file, "/") + "/" + to.Name
	}
	if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
		if resolved, err := filepath.EvalSymlinks(file); err == nil {
			return resolved
		}
	}
	return file
}

// folderOf leaves ".." for the kernel, since what comes before it may be a link.
func folderOf(file string) string {
	folder, _ := path.Split(strings.TrimRight(file, "/"))
	return folder
}

func (p *Pump) folderExists() bool {
	exists, _ := account.Within(p.User, lookPatience, func() (bool, error) {
		_, err := os.Stat(folderOf(target(p.Stream.To)))
		return err == nil, nil
	})
	return exists
}

func (p *Pump) openInPlace() (File, error) {
	to := p.Stream.To
	flag := os.O_WRONLY | os.O_APPEND | os.O_CREATE
	if !to.Append {
		flag |= os.O_TRUNC
	}
	handle, err := p.User.OpenFile(to.Path, flag, 0o600)
	if err != nil {
		return File{}, err
	}
	if info, err := handle.Stat(); err == nil && info.Mode().IsRegular() &&
		info.Sys().(*syscall.Stat_t).Uid == p.User.UID {
		// A file system that refuses this leaves the file private, which is safe.
		_ = handle.Chmod(0o666 &^ to.Umask)
	}
	return File{Handle: handle, Path: to.Path}, nil
}

func (p *Pump) open(hadFolder bool) (file File, err error) {
	if p.Stream.To.IsLocal() {
		file, _ = account.Within(p.User, pathPatience, p.openHidden)
	}
	file.HadFolder = file.HadFolder || hadFolder
	if file.Handle == nil {
		file, err = p.openSpooled(file.HadFolder)
	}
	if err == nil {
		p.Opened(file)
	}
	return file, err
}

// openHidden takes the nearest folder above a destination's that is missing, as the job may still make that.
func (p *Pump) openHidden() (File, error) {
	own := folderOf(target(p.Stream.To))
	for folder := own; folder != "/" && folder != ""; folder = folderOf(folder) {
		name := folder + p.Stream.Hidden()
		handle, err := os.OpenFile(name, ownFlags|os.O_CREATE|os.O_EXCL, 0o600)
		if !errors.Is(err, fs.ErrNotExist) {
			return File{Handle: handle, Path: name, HadFolder: folder == own}, err
		}
	}
	return File{}, fs.ErrNotExist
}

func (p *Pump) openSpooled(hadFolder bool) (File, error) {
	file := File{Path: p.RunDir.File(p.Stream.To.Unique), Spooled: true, HadFolder: hadFolder}
	err := spool.Give(file.Path, "", 0o600, p.User)
	if err == nil {
		file.Handle, err = os.OpenFile(file.Path, ownFlags, 0)
	}
	return file, err
}

// Discard removes the file, under whatever name it has by now.
func (f File) Discard(owner account.User) {
	if f.Handle == nil {
		return
	}
	if f.Spooled {
		// What cannot be removed goes with the run folder.
		_, _ = f.Close(), os.Remove(f.Path)
		return
	}
	// Nothing is lost if it stays.
	_ = asOwner(owner, func() error {
		name := f.name()
		if info, err := f.Handle.Stat(); err != nil || !info.Mode().IsRegular() {
			return f.Close()
		}
		return errors.Join(f.Close(), os.Remove(name))
	})
}

// name returns the file's path, which changes if the job moves its folder, or nothing if it has been removed.
func (f File) name() string {
	own, err := f.Handle.Stat()
	if err != nil {
		return ""
	}
	moved, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", f.Handle.Fd()))
	for _, name := range []string{f.Path, moved} {
		if info, err := os.Lstat(name); err == nil && os.SameFile(own, info) {
			return name
		}
	}
	return ""
}
