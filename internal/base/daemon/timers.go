package daemon

import (
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	usualSlack = 50 * time.Microsecond
	looseSlack = time.Millisecond
)

// LoosenTimers lets the kernel end the sleeps of this process, and of its children, up to a millisecond late. Go's
// monitor thread otherwise wakes every 70 µs while any goroutine runs, which costs a tenth of a daemon's time.
func LoosenTimers() {
	// Only speed depends on it. It fails in a build with cgo.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(looseSlack), 0)
}

// UsualTimers gives the calling goroutine, and the processes that it starts, the kernel's usual timers until restore
// is called.
func UsualTimers() (restore func()) {
	runtime.LockOSThread()
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(usualSlack), 0, 0, 0)
	return func() {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(looseSlack), 0, 0, 0)
		runtime.UnlockOSThread()
	}
}
