// Package daemon is what the server and the node daemon share as processes: a locked file with the process id, a
// log, and their dealings with systemd.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// heldVariable has the descriptor of the pid file, for a process that has called [PIDFile.Restart].
const heldVariable = "PBSGATE_PID_DESCRIPTOR"

// PIDFile is a file that this process has locked.
type PIDFile struct{ file *os.File }

// Claim is [Hold] for a process that will not restart. It returns [PIDFile.Release].
func Claim(pidFile string) (release func(), err error) {
	held, err := Hold(pidFile)
	if err != nil {
		return nil, err
	}
	return held.Release, nil
}

// Hold locks the file for as long as the process lives and keeps the result, and writes the process id to it. The
// kernel drops the lock however the process ends, so a stale file misleads nobody.
func Hold(pidFile string) (*PIDFile, error) {
	file, err := openPIDFile(pidFile)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return nil, fmt.Errorf("%s is locked: another daemon is running there", pidFile)
	}
	err = writePID(file)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		// The lock is what counts, so a full disk only delays the text. An earlier daemon's must not stay meanwhile.
		err = file.Truncate(0)
		go func() {
			for writePID(file) != nil {
				time.Sleep(time.Second)
			}
		}()
	}
	return &PIDFile{file}, err
}

// writePID does not empty the file first. That would give up its block, which a full disk may not give back.
func writePID(file *os.File) error {
	written, err := file.WriteAt([]byte(strconv.Itoa(os.Getpid())+"\n"), 0)
	if err != nil {
		return err
	}
	return file.Truncate(int64(written))
}

func openPIDFile(path string) (*os.File, error) {
	fd, err := strconv.Atoi(os.Getenv(heldVariable))
	if err != nil {
		return os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	}
	unix.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), path), os.Unsetenv(heldVariable)
}

// Release removes the file.
func (p *PIDFile) Release() { _ = os.Remove(p.file.Name()) }

// Restart replaces the process by a new run of its command line, which keeps the process id and the lock.
func (p *PIDFile) Restart() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if _, err := unix.FcntlInt(p.file.Fd(), unix.F_SETFD, 0); err != nil {
		return err
	}
	variables := append(os.Environ(), fmt.Sprintf("%s=%d", heldVariable, p.file.Fd()))
	return fmt.Errorf("cannot run %s anew: %w", program, unix.Exec(program, os.Args, variables))
}

// Find returns the id of the process that has claimed the file, or zero. It must not be that process that asks.
func Find(pidFile string) int {
	file, err := os.Open(pidFile)
	if err != nil {
		return 0
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return 0
	}
	return int(lock.Pid)
}

// SealDescriptors keeps whatever this process inherited beyond its three streams from reaching its children.
func SealDescriptors() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
}

// Pause reports whether ctx is still going after the time has passed.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
