package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/daemon"
	"github.com/pbsgate/pbsgate/internal/home"
)

// stopLimit leaves jobs time to deliver their output.
const stopLimit = 2 * time.Minute

// Down stops the cluster's daemons, and reports whether any was running. Jobs on the local nodes are ended, to be
// run again after the next start if they may be, unless keepJobs leaves them running.
func Down(dir home.Dir, keepJobs bool) (wasUp bool, err error) {
	unlock, err := lock(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer unlock()
	nodes, err := os.ReadDir(dir.Nodes())
	if err != nil {
		return false, err
	}
	signals := map[string]syscall.Signal{dir.PIDFile(): syscall.SIGTERM}
	for _, node := range nodes {
		if signals[dir.NodePIDFile(node.Name())] = EvictSignal; keepJobs {
			signals[dir.NodePIDFile(node.Name())] = syscall.SIGTERM
		}
	}
	for pidFile, signal := range signals {
		if pid := daemon.Find(pidFile); pid != 0 {
			wasUp = true
			if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
				return true, fmt.Errorf("cannot stop process %d: %w", pid, err)
			}
		}
	}
	deadline := time.Now().Add(stopLimit)
	for pidFile := range signals {
		for ; daemon.Find(pidFile) != 0; time.Sleep(pollInterval) {
			if time.Now().After(deadline) {
				return true, fmt.Errorf("the process in %s has not stopped; see the log beside it", pidFile)
			}
		}
	}
	return wasUp, nil
}
