package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// DefaultPath is a job's PATH until its profile sets one.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// commandsProgram is the optional, smaller program that has only the commands.
const commandsProgram = "pbsgate-commands"

// commandsOf returns the program that the commands of a pbsgate should be links to.
func commandsOf(program string) string {
	smaller := filepath.Join(filepath.Dir(program), commandsProgram)
	if filepath.Base(program) == "pbsgate" && Exists(smaller) {
		return smaller
	}
	return program
}

// InstallShims links each of the named commands in dir to this program, by its bare name if it is in dir too. Unless
// force is set, it changes nothing if a command there is another program's.
func InstallShims(dir string, names []string, force bool) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return err
		}
	}
	target := commandsOf(program)
	if sameFile(filepath.Dir(program), dir) {
		target = filepath.Base(target)
	}
	var missing []string
	for _, name := range names {
		link := filepath.Join(dir, name)
		old, err := os.Readlink(link)
		ours := filepath.Base(old) == filepath.Base(program) || filepath.Base(old) == commandsProgram
		switch {
		case old == target:
		case force || ours || errors.Is(err, fs.ErrNotExist):
			missing = append(missing, link)
		default:
			return fmt.Errorf("%s is another program; choose another folder, or replace it with --force", link)
		}
	}
	for _, link := range missing {
		fresh := fmt.Sprintf("%s.%d", link, os.Getpid())
		if err := errors.Join(os.Symlink(target, fresh), os.Rename(fresh, link)); err != nil {
			return err
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// OnDefaultPath reports whether a job finds this program's commands without help. The package's links, which lead to
// a qsub elsewhere, do not count: they are made even where an old Torque comes first on the PATH.
func OnDefaultPath(program string) bool {
	return slices.ContainsFunc(filepath.SplitList(DefaultPath), func(dir string) bool {
		qsub := filepath.Join(dir, "qsub")
		target, _ := os.Readlink(qsub)
		return filepath.Base(target) != "qsub" && (sameFile(qsub, program) || sameFile(qsub, commandsOf(program)))
	})
}
