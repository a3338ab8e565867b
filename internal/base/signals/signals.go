// Package signals reads signal names as users write them.
package signals

import (
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// null is the name of signal 0, which only tests whether the job is there.
const null = "NULL"

// Parse reads a number, or a name in any case with or without "SIG".
func Parse(text string) (syscall.Signal, bool) {
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if name == null || text == "0" {
		return 0, true
	}
	if number, err := strconv.ParseUint(text, 10, 8); err == nil {
		return syscall.Signal(number), unix.SignalName(syscall.Signal(number)) != ""
	}
	signal := unix.SignalNum("SIG" + name)
	return signal, signal != 0
}

// Name returns the signal's name without "SIG".
func Name(signal syscall.Signal) string {
	if signal == 0 {
		return null
	}
	return strings.TrimPrefix(unix.SignalName(signal), "SIG")
}
