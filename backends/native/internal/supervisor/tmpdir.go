package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// scratchPatience is how long the disk of the job's TMPDIR may take to answer.
const scratchPatience = time.Minute

// tmpDirName has the same last part on all of the job's nodes.
func (s *supervisor) tmpDirName() string {
	return jobenv.TmpDir(s.Settings.TmpDir, s.spec, backends.Key(s.Start.Key))
}

// makeTmpDir works as the owner, and makes no folder above. So it needs no root on a shared file system, and fails
// where the site's disk is not mounted, instead of filling the one below.
func (s *supervisor) makeTmpDir() error {
	name := s.tmpDirName()
	made, err := account.Within(s.User, scratchPatience, func() (bool, error) {
		err := os.Mkdir(name, 0o700)
		if errors.Is(err, fs.ErrExist) && s.Start.Sister && s.isOwnersFolder(name) {
			// Another of the job's nodes shares the disk, and has made it.
			return false, nil
		}
		return err == nil, err
	})
	if made {
		s.tmpDir = name
	}
	if made && s.Start.Sister {
		err = os.WriteFile(s.RunDir.OwnsTmpDir(), nil, 0o600)
	}
	if err == nil {
		return nil
	}
	blame := link.NodesFault
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EDQUOT) {
		// Other users may have no such trouble.
		blame = link.Doubtful
	}
	return blame.For(fmt.Errorf("cannot make the job's TMPDIR: %w", err))
}

func (s *supervisor) isOwnersFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir() && info.Sys().(*syscall.Stat_t).Uid == s.User.UID
}

func (s *supervisor) removeTmpDir() {
	// Removing an empty folder follows no link, and is the usual case.
	if s.tmpDir != "" && syscall.Rmdir(s.tmpDir) != nil {
		s.runAround(`chmod -R u+rwx -- "$1"; rm -rf -- "$1"`, nil, s.tmpDir)
	}
}

// withOwnTmpDir moves the variables that lead into the calling node's TMPDIR to this node's, which may be on another
// disk.
func (s *supervisor) withOwnTmpDir(environment []string) []string {
	theirs, ours := jobenv.Value(environment, "TMPDIR"), s.tmpDirName()
	if filepath.Base(theirs) != filepath.Base(ours) {
		return environment
	}
	moved := slices.Clone(environment)
	for i, entry := range moved {
		name, value, _ := strings.Cut(entry, "=")
		if rest, inside := strings.CutPrefix(value, theirs); inside {
			moved[i] = name + "=" + ours + rest
		}
	}
	return moved
}
