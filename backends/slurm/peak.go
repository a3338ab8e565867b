package slurm

import (
	"fmt"
	"io"
	"syscall"
)

// PeakCommand is the subcommand that calls [PrintPeak].
const PeakCommand = "job-peak"

// PrintPeak prints, in KiB, the most memory that any process has had which this one has waited for. The kernel keeps
// that across exec, so the wrapper's shell turns into this program once the script has ended. sh cannot ask, and its
// samples miss what is short.
func PrintPeak(w io.Writer) error {
	var children syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, children.Maxrss)
	return err
}
