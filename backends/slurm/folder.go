package slurm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/account"
)

const (
	maxFileBytes = 1 << 20
	// folderPatience is how long a user's folder may take to answer.
	folderPatience = 2 * time.Second
	// folderThreads bounds the threads that one user's folder can leave hanging.
	folderThreads = 4

	// These are in a running job's folder.
	lettersFile = "letters"
	usageFile   = "usage"
)

var errHung = errors.New("the owner's folder does not answer")

// spoolOf returns the folder of a user's jobs on Slurm's nodes.
func (b *Backend) spoolOf(user account.User) string {
	if b.opts.SpoolDir != "" {
		return path.Join(b.opts.SpoolDir, user.Name)
	}
	return path.Join(user.Home, ".pbsgate")
}

func jobFolder(spool, name string) string  { return path.Join(spool, "jobs", name) }
func resultFile(spool, name string) string { return path.Join(spool, "results", name) }

// inSpool does work in the spool folder of an attempt's owner, with their rights. This host need not have that folder.
// After a moment it fails with errHung, and leaves the work running.
func inSpool[Result any](
	ctx context.Context, b *Backend, a *attempt, work func(spool, name string) (Result, error),
) (Result, error) {
	var result, none Result
	user, err := b.accounts.Submitter(a.Spec.User, a.Spec.UID)
	if err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, folderPatience)
	defer cancel()
	stored, _ := b.folders.LoadOrStore(user.UID, make(chan struct{}, folderThreads))
	threads := stored.(chan struct{})
	select {
	case threads <- struct{}{}:
	case <-ctx.Done():
		return none, errHung
	}
	spool, name := b.spoolOf(user), a.name()
	done := make(chan error, 1)
	go func() {
		defer func() { <-threads }()
		done <- user.Do(func() (err error) {
			result, err = work(spool, name)
			return err
		})
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, errHung
	}
}

// openPlain opens a file that is there. Its owner may have put anything in its place.
func openPlain(name string, flag int) (*os.File, os.FileInfo, error) {
	file, err := os.OpenFile(name, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is no plain file", name)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

func readPlain(name string) (text string, written time.Time, err error) {
	file, info, err := openPlain(name, os.O_RDONLY)
	if err != nil {
		return "", time.Time{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	return string(content), info.ModTime(), err
}

// readResult reads the wrapper's file. Its only error is errHung: with any other, there is no result to be had here.
func (b *Backend) readResult(ctx context.Context, a *attempt) (*result, error) {
	r, err := inSpool(ctx, b, a, func(spool, name string) (*result, error) {
		text, written, err := readPlain(resultFile(spool, name))
		r := parseResult(text)
		if r != nil {
			r.written = written
		}
		return r, err
	})
	if errors.Is(err, errHung) {
		return nil, err
	}
	return r, nil
}

// readUsage returns nil if the wrapper's file cannot be read.
func (b *Backend) readUsage(ctx context.Context, a *attempt) *usage {
	text, _ := inSpool(ctx, b, a, func(spool, name string) (string, error) {
		text, _, err := readPlain(path.Join(jobFolder(spool, name), usageFile))
		return text, err
	})
	return parseUsage(text)
}

// fileLetters adds to the wrapper's file. The wrapper makes it, so it is there only if this host shares the folder.
func (b *Backend) fileLetters(ctx context.Context, a *attempt, letters ...letter) error {
	text := ""
	for _, l := range letters {
		text += l.String() + "\n"
	}
	_, err := inSpool(ctx, b, a, func(spool, name string) (int, error) {
		file, _, err := openPlain(path.Join(jobFolder(spool, name), lettersFile), os.O_WRONLY|os.O_APPEND)
		if err != nil {
			return 0, err
		}
		written, err := file.WriteString(text)
		return written, errors.Join(err, file.Close())
	})
	return err
}

// removeFiles also removes the folder of a wrapper that was killed.
func (b *Backend) removeFiles(ctx context.Context, a *attempt) {
	if a.Inherited {
		return
	}
	// Later wrappers remove what is left.
	_, _ = inSpool(ctx, b, a, func(spool, name string) (struct{}, error) {
		return struct{}{}, errors.Join(os.Remove(resultFile(spool, name)), os.RemoveAll(jobFolder(spool, name)))
	})
}
