// Package plainfile opens files that never make a reader wait. Package os tries to poll each file that it opens, which
// takes more system calls than a short job's use of the file.
package plainfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Open is [os.OpenFile] without the polling.
func Open(path string, flag int, mode fs.FileMode) (*os.File, error) {
	for {
		fd, err := syscall.Open(path, flag|syscall.O_CLOEXEC, uint32(mode))
		if err == nil {
			return os.NewFile(uintptr(fd), path), nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: path, Err: err}
		}
	}
}

// Sync puts a file's content, or the names in a folder, on disk.
func Sync(path string) error {
	file, err := Open(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
