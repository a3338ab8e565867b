package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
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
	signals := map[string]syscall.Signal{}
	for _, server := range serverFolders(dir) {
		signals[server.PIDFile()] = syscall.SIGTERM
	}
	var unattended []string
	for _, node := range nodes {
		pidFile := dir.NodePIDFile(node.Name())
		signals[pidFile] = EvictSignal
		if keepJobs {
			signals[pidFile] = syscall.SIGTERM
		} else if daemon.Find(pidFile) == 0 && native.NodeIsBusy(dir.Node(node.Name())) {
			unattended = append(unattended, node.Name())
		}
	}
	wasUp, err = stop(signals)
	for _, folder := range append(serverFolders(dir), dir) {
		// Commands would otherwise wait for an election.
		err = errors.Join(err, client.NoteServers(folder, api.Leadership{}))
	}
	if err != nil || len(unattended) == 0 {
		return wasUp, err
	}
	return true, evict(dir, unattended)
}

// evict ends the jobs of nodes whose daemons are not running, by starting those for the purpose.
func evict(dir home.Dir, nodes []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	s := &starter{Options: Options{Home: dir}, died: make(chan error, len(nodes))}
	signals := map[string]syscall.Signal{}
	var failures error
	for _, name := range nodes {
		err := s.startNode(LocalNode{Name: name}, nil)
		if err == nil {
			err = s.await(ctx, "node "+name, func() (bool, error) { return daemon.Find(dir.NodePIDFile(name)) != 0, nil })
		}
		signals[dir.NodePIDFile(name)], failures = EvictSignal, errors.Join(failures, err)
	}
	_, err := stop(signals)
	return errors.Join(failures, err)
}

// stop signals the process in each pid file and waits for all to end. It reports whether there was any.
func stop(signals map[string]syscall.Signal) (wasUp bool, err error) {
	for pidFile, signal := range signals {
		if pid := daemon.Find(pidFile); pid != 0 {
			wasUp = true
			if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
				return true, fmt.Errorf("cannot stop process %d: %w", pid, err)
			}
			// One that was frozen takes the signal only now.
			_ = syscall.Kill(pid, syscall.SIGCONT)
		}
	}
	signalled, deadline := time.Now(), time.Now().Add(stopLimit)
	for pidFile, signal := range signals {
		for pid := daemon.Find(pidFile); pid != 0; pid = daemon.Find(pidFile) {
			if time.Now().After(deadline) {
				return true, fmt.Errorf("the process in %s has not stopped; see the log beside it", pidFile)
			}
			if signal == syscall.SIGTERM && time.Since(signalled) > time.Second {
				// A server that starts anew, having lost the lead, forgets a signal that came at that moment.
				_, signalled = syscall.Kill(pid, signal), time.Now()
			}
			time.Sleep(pollInterval)
		}
	}
	return wasUp, nil
}
