package audit

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Why a file is passed over.
const (
	passedBinary     = "binary"
	passedHuge       = "larger than 16 MiB"
	passedUnreadable = "unreadable"
	passedSpecial    = "pipe, socket or device"
	passedLink       = "link to a folder, not followed"
	passedRepeat     = "another name of a file that was rated"
	passedUnrelated  = "nothing to do with Torque"
)

// entry is a regular file. It is named if the user gave its path, and not only its folder's.
type entry struct {
	path  string
	named bool
}

// walk sends the regular files. It opens nothing else, since a pipe would block and a device might act.
func walk(ctx context.Context, paths []string, found chan<- entry, pass func(path, why string)) error {
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil {
			return err
		}
	}
	var visit func(e entry, mode fs.FileMode)
	visit = func(e entry, mode fs.FileMode) {
		switch {
		case ctx.Err() != nil:
		case mode.IsRegular():
			found <- e
		case mode.IsDir():
			children, err := os.ReadDir(e.path)
			if err != nil {
				pass(e.path, passedUnreadable)
			}
			for _, child := range children {
				if !slices.Contains([]string{".git", ".svn", ".hg", ".snapshot"}, child.Name()) {
					visit(entry{path: filepath.Join(e.path, child.Name())}, child.Type())
				}
			}
		case mode&fs.ModeSymlink == 0:
			pass(e.path, passedSpecial)
		default:
			if info, err := os.Stat(e.path); err != nil {
				pass(e.path, passedUnreadable)
			} else if info.IsDir() && !e.named {
				pass(e.path, passedLink)
			} else {
				visit(e, info.Mode())
			}
		}
	}
	for _, path := range paths {
		// A path that the user names is followed wherever it leads.
		visit(entry{path: path, named: true}, fs.ModeSymlink)
	}
	return ctx.Err()
}
