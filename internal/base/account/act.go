package account

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/home"
)

// openTimeout bounds an open on a file system that does not answer.
const openTimeout = 30 * time.Second

// Credential returns what a child needs in order to run as the user. It is nil if this process has no privilege and
// is that user already.
func (u User) Credential() (*syscall.Credential, error) {
	switch {
	case u.Name == "" || len(u.Groups) == 0:
		return nil, errors.New("no user is set to run as")
	case os.Geteuid() == 0:
		credential := &syscall.Credential{Uid: u.UID, Gid: u.Groups[0].GID}
		for _, g := range u.Groups {
			credential.Groups = append(credential.Groups, g.GID)
		}
		return credential, nil
	case os.Geteuid() != int(u.UID):
		return nil, fmt.Errorf("only root can act as %s", u.Name)
	}
	return nil, nil
}

// Command returns a program that will run as the user, in the root folder and a session of its own. Its only variables
// are HOME and a job's first PATH.
func (u User) Command(ctx context.Context, argv []string) (*exec.Cmd, error) {
	credential, err := u.Credential()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + home.DefaultPath, "HOME=" + u.Home}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: credential}
	return cmd, nil
}

// Do runs work with the user's rights and quota, and no others. These do not pass to goroutines that work starts.
func (u User) Do(work func() error) error {
	credential, err := u.Credential()
	if err != nil {
		return err
	}
	if credential == nil {
		return work()
	}
	done := make(chan error, 1)
	go func() {
		// The thread is never unlocked, so it ends with this goroutine and takes the user's identity with it.
		runtime.LockOSThread()
		if err := becomeOnThread(credential); err != nil {
			done <- err
			return
		}
		done <- work()
	}()
	return <-done
}

// Within is [User.Do] for work in a folder that may not answer. After the limit it fails with
// [os.ErrDeadlineExceeded], and leaves the work running.
func Within[Result any](u User, limit time.Duration, work func() (Result, error)) (Result, error) {
	var result, none Result
	done := make(chan error, 1)
	go func() {
		done <- u.Do(func() (err error) {
			result, err = work()
			return err
		})
	}()
	select {
	case err := <-done:
		return result, err
	case <-time.After(limit):
		return none, os.ErrDeadlineExceeded
	}
}

// OpenFile is [os.OpenFile] with the user's rights and no others. It does not wait for the other end of a FIFO.
func (u User) OpenFile(path string, flag int, mode fs.FileMode) (*os.File, error) {
	file, err := Within(u, openTimeout, func() (*os.File, error) {
		return os.OpenFile(path, flag|syscall.O_NONBLOCK|syscall.O_NOCTTY, mode)
	})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return file, err
}

// becomeOnThread changes the calling thread's effective ids, which also drops its capabilities. It makes the system
// calls itself because the library's versions change every thread. The real ids stay, so the user cannot signal it.
func becomeOnThread(c *syscall.Credential) error {
	const unchanged = ^uintptr(0)
	_, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(c.Groups)), uintptr(unsafe.Pointer(&c.Groups[0])), 0)
	if errno == 0 {
		_, _, errno = unix.RawSyscall(unix.SYS_SETRESGID, unchanged, uintptr(c.Gid), unchanged)
	}
	if errno == 0 {
		_, _, errno = unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(c.Uid), unchanged)
	}
	if errno != 0 {
		return fmt.Errorf("cannot take on uid %d: %w", c.Uid, errno)
	}
	return nil
}
