package gridengine

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/backends"
)

// failure is one of Grid Engine's reasons why a run did not end by itself. The zero value is none.
type failure struct {
	code int
	text string
}

var (
	failedBefore     = failure{1, "assumedly before job"}
	failedLost       = failure{19, "before writing exit_status"}
	failedRequeued   = failure{25, "rescheduling"}
	failedFile       = failure{26, "opening input/output file"}
	failedFolder     = failure{28, "changing into working directory"}
	failedItself     = failure{30, "application error returned"}
	failedLimit      = failure{37, "qmaster enforced h_rt, h_cpu, or h_vmem limit"}
	failedWithSignal = failure{100, "assumedly after job"}
)

// ending is how a run ended, in Grid Engine's terms.
type ending struct {
	failure
	status int
	signal syscall.Signal
}

const (
	// signalled is added to a signal's number in an exit status.
	signalled = 128
	// noStatus stands for that of a run which has none. Tools would take 0 for a success.
	noStatus = 255
)

func endOf(exitStatus int) ending {
	killed := func(f failure, signal syscall.Signal) ending { return ending{f, signalled + int(signal), signal} }
	switch exitStatus {
	case backends.ExitWalltime, backends.ExitMemory, backends.ExitCPUTime:
		return killed(failedLimit, syscall.SIGKILL)
	case backends.ExitNoOutput, backends.ExitNoInput:
		return ending{failure: failedFile}
	case backends.ExitNoStartDir:
		return ending{failure: failedFolder}
	case backends.ExitLost:
		return ending{failure: failedLost, status: noStatus}
	}
	switch {
	case exitStatus < 0:
		return ending{failure: failedBefore, status: noStatus}
	case exitStatus > backends.ExitSignalled:
		return killed(failedWithSignal, syscall.Signal(exitStatus-backends.ExitSignalled))
	case exitStatus > signalled && unix.SignalName(syscall.Signal(exitStatus-signalled)) != "":
		return killed(failedWithSignal, syscall.Signal(exitStatus-signalled))
	}
	return ending{status: exitStatus}
}
