package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const localServers = "servers.d"

// LocalServers holds a state folder for each server, if several run on this machine. The cluster's own folder is then
// their front: its socket, pid file, log and accounting are links to those of one of them.
func (d Dir) LocalServers() string { return d.join(localServers) }

// LocalServer is the folder of one of them.
func (d Dir) LocalServer(name string) Dir { return Dir(d.join(localServers, name)) }

// IsFront reports whether the folder's servers have folders of their own.
func (d Dir) IsFront() bool { return Exists(d.LocalServers()) }

// Front returns the folder in which commands look for this folder's server. It is d, unless that is a local server's.
func (d Dir) Front() Dir {
	if parent := filepath.Dir(string(d)); filepath.Base(parent) == localServers {
		return Dir(filepath.Dir(parent))
	}
	return d
}

// IsLocalServer reports whether the folder is behind a front.
func (d Dir) IsLocalServer() bool { return d.Front() != d }

// fronted returns the files that a front has as links. The socket is last, so that whoever reaches it finds the rest.
func fronted() []func(Dir) string {
	return []func(Dir) string{Dir.Accounting, Dir.ServerLog, Dir.PIDFile, Dir.Socket}
}

// HasFront reports whether the front's links all lead to this folder.
func (d Dir) HasFront() bool {
	return !slices.ContainsFunc(fronted(), func(file func(Dir) string) bool { return !d.hasLink(file) })
}

// HasFrontSocket reports whether the front's socket is this folder's.
func (d Dir) HasFrontSocket() bool { return d.hasLink(Dir.Socket) }

func (d Dir) hasLink(file func(Dir) string) bool {
	target, _ := os.Readlink(file(d.Front()))
	return target == d.targetFor(file)
}

// targetFor is relative, so that the cluster's folder can be moved or copied.
func (d Dir) targetFor(file func(Dir) string) string {
	target, _ := filepath.Rel(filepath.Dir(file(d.Front())), file(d)) // Both paths are absolute.
	return target
}

// TakeFront turns the front's links to this local server's folder.
func (d Dir) TakeFront() error { return d.takeLinks(fronted()...) }

// TakeFrontSocket turns only the link by which commands find a server.
func (d Dir) TakeFrontSocket() error { return d.takeLinks(Dir.Socket) }

// takeLinks turns each link in one step.
func (d Dir) takeLinks(files ...func(Dir) string) error {
	var failures error
	for _, file := range files {
		link := file(d.Front())
		fresh := fmt.Sprintf("%s.%s", link, filepath.Base(string(d)))
		_ = os.Remove(fresh) // Only a crash leaves one.
		failures = errors.Join(failures, os.Symlink(d.targetFor(file), fresh), os.Rename(fresh, link))
	}
	return failures
}

// MakeFront turns a folder that has no server into a front.
func (d Dir) MakeFront() error {
	if d.IsFront() {
		return nil
	}
	info, err := os.Stat(string(d))
	if err != nil {
		return err
	}
	if err := os.Remove(d.Accounting()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; move it away, or set %s to a new folder", err, Variable)
	}
	return errors.Join(os.Mkdir(d.LocalServers(), info.Mode().Perm()), os.Chmod(d.LocalServers(), info.Mode().Perm()))
}

// ClearFront removes a front's links.
func (d Dir) ClearFront() error {
	for _, file := range fronted() {
		if info, err := os.Lstat(file(d)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			if err := os.Remove(file(d)); err != nil {
				return err
			}
		}
	}
	return nil
}
