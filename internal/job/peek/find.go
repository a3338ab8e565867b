package peek

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// All in this file runs with the owner's rights, and may hang.

// destination returns the file that a delivery writes, which follows a link there.
func (t *Target) destination() string {
	file := t.To.Path
	if info, err := os.Stat(file); strings.HasSuffix(file, "/") || (err == nil && info.IsDir()) {
		file = strings.TrimSuffix(file, "/") + "/" + t.To.Name
	}
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return resolved
	}
	return file
}

// underway returns the paths that the stream may have while it is written, or kept.
func (t *Target) underway(spooled []string) []string {
	if t.InPlace {
		return []string{t.destination()}
	}
	var paths []string
	if t.To.IsLocal() {
		// The hidden file is in the nearest folder that was there when the first byte came.
		for folder := folderOf(t.destination()); folder != "/" && folder != ""; folder = folderOf(folder) {
			paths = append(paths, folder+"."+t.To.Unique)
		}
	}
	if t.Spool.Folder != "" {
		paths = append(paths, path.Join(t.Spool.Folder, t.To.Unique))
	}
	return append(paths, spooled...)
}

// folderOf leaves ".." for the kernel, since what comes before it may be a link.
func folderOf(file string) string {
	folder, _ := path.Split(strings.TrimRight(file, "/"))
	return folder
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// find returns nil if there is no file.
func (t *Target) find(q Question, spooled []string) (*os.File, error) {
	var paths []string
	if q.Underway {
		paths = t.underway(spooled)
	}
	if q.Delivered || (t.To.IsLocal() && exists(t.Spool.Result)) {
		// A late delivery that finds its place taken goes beside it.
		to := t.destination()
		paths = append(paths, to+"."+t.To.Unique, to)
	}
	for _, name := range paths {
		info, err := os.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrPermission) && name == paths[len(paths)-1] && (q.Delivered || t.InPlace):
			return nil, err
		case err != nil:
			continue
		case info.Mode()&fs.ModeSymlink != 0 && path.Dir(name) == t.Spool.Folder:
			// Slurm's wrapper leaves a link to the hidden file here.
			continue
		}
		if file, err := t.open(name, info); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return nil, nil
}

// open looks before it opens, since opening a FIFO or a device does something, and again after, since the name may
// have changed hands. The file must be the owner's: through /proc/self, this process could open what they could not.
func (t *Target) open(name string, seen fs.FileInfo) (*os.File, error) {
	check := func(info fs.FileInfo) error {
		if !info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Uid != t.UID {
			return fmt.Errorf("%s is not a plain file of %s's", name, t.Owner)
		}
		return nil
	}
	if err := check(seen); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil {
		err = check(info)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// choose returns the file to read, and closes the other. It looks by name each time, since NFS shows what another host
// has written only to those who open the file anew.
func (t *Target) choose(held *os.File, q Question, spooled []string) (*os.File, error) {
	found, err := t.find(q, spooled)
	if held == nil {
		return found, err
	}
	if old, staleErr := held.Stat(); staleErr == nil && !isFile(found, old) {
		// What has the name now may be a copy, or another job's.
		closeFile(found)
		return held, nil
	}
	closeFile(held)
	return found, err
}

func isFile(file *os.File, other fs.FileInfo) bool {
	if file == nil {
		return false
	}
	info, err := file.Stat()
	return err == nil && os.SameFile(info, other)
}

// closeFile can lose nothing, as the files are only read.
func closeFile(file *os.File) {
	if file != nil {
		_ = file.Close()
	}
}

// isOutOfSight reports whether this host has neither the job's spool nor its destination's folder.
func (t *Target) isOutOfSight() bool {
	return t.Spool.Shared != "" && !exists(t.Spool.Shared) && (!t.To.IsLocal() || !exists(folderOf(t.To.Path)))
}

func (t *Target) read(file *os.File, q Question) (Answer, error) {
	if file == nil {
		return Answer{Blind: t.isOutOfSight()}, nil
	}
	info, err := file.Stat()
	if err != nil {
		return Answer{}, err
	}
	a := Answer{Found: true, Offset: q.Offset, Size: info.Size()}
	if q.Lines != nil {
		a.Offset, err = startOfLastLines(file, a.Size, *q.Lines)
		if err != nil {
			return Answer{}, err
		}
	} else if t.InPlace && a.Offset > a.Size {
		// The job has begun the file anew.
		a.Offset = 0
	}
	a.Data, err = readAt(file, a.Offset, min(max(a.Size-a.Offset, 0), maxDataBytes))
	return a, err
}

// readAt returns less if the file has shrunk.
func readAt(file io.ReaderAt, offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	n, err := file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// startOfLastLines counts as tail does: a last line need not end with a newline.
func startOfLastLines(file io.ReaderAt, size int64, lines int) (int64, error) {
	if lines == 0 {
		return size, nil
	}
	floor := max(size-maxTailBytes, 0)
	for end := size - 1; end > floor; {
		start := max(end-maxDataBytes, floor)
		block, err := readAt(file, start, end-start)
		if err != nil {
			return 0, err
		}
		for i := bytes.LastIndexByte(block, '\n'); i >= 0; i = bytes.LastIndexByte(block[:i], '\n') {
			lines--
			if lines == 0 {
				return start + int64(i) + 1, nil
			}
		}
		end = start
	}
	return floor, nil
}
