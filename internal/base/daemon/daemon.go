// Package daemon is what the server and the node daemon share as processes: a locked file with the process id, a
// log, and their dealings with systemd.
package daemon

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Claim locks the file for as long as the process lives, and writes the process id to it. The kernel drops the lock
// however the process ends, so a stale file misleads nobody. The function returned removes the file.
func Claim(pidFile string) (release func(), err error) {
	file, err := os.OpenFile(pidFile, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return nil, fmt.Errorf("%s is locked: another daemon is running there", pidFile)
	}
	// Emptying the file first would give up its block, which a full disk may not give back.
	written, err := file.WriteString(strconv.Itoa(os.Getpid()) + "\n")
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(int64(written)); err != nil {
		return nil, err
	}
	// The closure also keeps the file from being collected, which would close it.
	return func() { _ = os.Remove(file.Name()) }, nil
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
