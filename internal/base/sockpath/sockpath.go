// Package sockpath reaches unix sockets at paths of any length. It does not import net, so that commands need not.
package sockpath

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxPath is the longest path that fits a socket address.
const maxPath = 107

// Short calls use with a name for path that fits a socket address. A long path is reached through a descriptor of its folder.
func Short[T any](path string, use func(name string) (T, error)) (result T, err error) {
	if len(path) > maxPath {
		dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return result, &fs.PathError{Op: "open", Path: filepath.Dir(path), Err: err}
		}
		defer unix.Close(dir)
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))
	}
	return use(path)
}

// Dial connects to the socket at path. The file has deadlines, and closing it ends a wait on it.
func Dial(path string) (*os.File, error) {
	return Short(path, func(name string) (*os.File, error) {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, os.NewSyscallError("socket", err)
		}
		// A unix socket connects or fails at once, also if its listener's queue is full.
		if err := unix.Connect(fd, &unix.SockaddrUnix{Name: name}); err != nil {
			_ = unix.Close(fd)
			return nil, os.NewSyscallError("connect", err)
		}
		return os.NewFile(uintptr(fd), path), nil
	})
}
