package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/server/store"
	"github.com/pbsgate/pbsgate/internal/tools/cluster"
)

type backupCommand struct {
	File string `arg:""`
}

// Run replaces an earlier backup only with one that it has read back.
func (c *backupCommand) Run(ctx context.Context) error {
	if info, err := os.Lstat(c.File); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; give the name of the archive to write", c.File)
	}
	file, err := os.CreateTemp(filepath.Dir(c.File), "."+filepath.Base(c.File)+".")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", c.File, errors.Unwrap(err))
	}
	defer os.Remove(file.Name()) //nolint:errcheck // After a success it is gone.
	defer file.Close()
	server := client.New(home.ForClient())
	defer server.Close()
	if err := server.Backup(ctx, file); err != nil {
		return err
	}
	_, seekErr := file.Seek(0, io.SeekStart)
	manifest, err := store.CheckBackup(file)
	if err := errors.Join(seekErr, err, file.Sync()); err != nil {
		return fmt.Errorf("the backup was not kept: %w", err)
	}
	if err := os.Rename(file.Name(), c.File); err != nil {
		return err
	}
	fmt.Printf("Saved the server %s in %s.\n", manifest.Server, c.File)
	if !manifest.HasHistory {
		fmt.Fprintln(os.Stderr, "pbsgate: the history could not be copied, and the server's log says why. "+
			"After a restore, the server makes a new one from the accounting logs.")
	}
	return nil
}

type restoreCommand struct {
	File  string `arg:""`
	Force bool
}

func (c *restoreCommand) Run() error {
	syscall.Umask(daemonUmask)
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	dir := home.ForServer()
	if home.Exists(dir.Membership()) {
		return fmt.Errorf("%s belongs to a host that has joined another server; restore on the server's host", dir)
	}
	if err := dir.Create(); err != nil {
		return err
	}
	if dir.IsFront() {
		if err := c.disband(dir, file); err != nil {
			return err
		}
	}
	release, err := daemon.Claim(dir.PIDFile())
	if err != nil {
		return fmt.Errorf("%w; stop the server first", err)
	}
	defer release()
	if _, err := os.Stat(dir.Database()); err == nil && !c.Force {
		return fmt.Errorf("%s exists; --force replaces it, and keeps it aside", dir.Database())
	}
	done, err := store.Restore(file, dir)
	if err != nil {
		return fmt.Errorf("%s was not restored: %w", c.File, err)
	}
	fmt.Printf(`Restored the server %s in %s, as it was at %s.
Jobs and arrays that had not ended: %d. They are held, as they may have run since; qrls lets one go.
Jobs that were running: %d. Each is followed if its node or Slurm still knows it, and otherwise ends as lost.
Jobs submitted since are unknown. Their nodes kill them; on Slurm they run on.
Job numbers go on from %d.
Hosts revoked since are trusted again: see pbsgate hosts list.
`, done.Server, dir, done.Taken.Format(time.DateTime), done.Held, done.Running, done.NextJob)
	switch {
	case !done.KnowsOffline:
		fmt.Println("Offline marks made since cannot be kept, as there is no readable database to take them from: " +
			"mark those nodes again with pbsnodes -o.")
	case len(done.Offline) > 0:
		fmt.Printf("Nodes taken offline since stay offline: %s.\n", strings.Join(done.Offline, ", "))
	}
	if done.Aside != "" {
		fmt.Printf("The files that were replaced are in %s.\n", done.Aside)
	}
	return nil
}

// disband puts a folder's local servers aside, once the archive that is to replace them is known to be sound.
func (c *restoreCommand) disband(dir home.Dir, archive io.ReadSeeker) error {
	if !c.Force {
		return fmt.Errorf("%s holds several servers; --force replaces them by one, and keeps them aside", dir)
	}
	if _, err := store.CheckBackup(archive); err != nil {
		return fmt.Errorf("%s was not restored: %w", c.File, err)
	}
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return err
	}
	aside, err := cluster.Disband(dir)
	if err != nil {
		return err
	}
	fmt.Printf("The servers that were replaced are in %s.\n", aside)
	return nil
}
