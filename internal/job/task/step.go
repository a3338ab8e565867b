package task

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const timeFileVariable = "PBSGATE_TASK_TIME_FILE"

// nodeVariables are what Slurm says of the node, in place of what it said of the caller's. The wrapper knows a
// process that runs in a step by the last.
var nodeVariables = []string{"CUDA_VISIBLE_DEVICES", "SLURMD_NODENAME", timeFileVariable}

// ServeStep is the other end of [Open] on Slurm. It returns when the task and all that it left behind have ended,
// since Slurm kills what remains of a step, and daemons such as Open MPI's leave their parent.
func ServeStep() {
	// Slurm signals every process of the step, and this one has to outlive the task.
	signal.Notify(make(chan os.Signal, 1))
	var reaping sync.WaitGroup
	start := func(argv, environment []string, stdio [3]*os.File) (int, <-chan syscall.WaitStatus, error) {
		if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
			return 0, nil, fmt.Errorf("cannot become a subreaper: %w", err)
		}
		pid, err := syscall.ForkExec(argv[0], argv, &syscall.ProcAttr{
			Dir: os.Getenv("HOME"), Env: onThisNode(environment), Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
			Sys: &syscall.SysProcAttr{Setsid: true},
		})
		if err != nil {
			return 0, nil, err
		}
		ended := make(chan syscall.WaitStatus, 1)
		reaping.Go(func() { reap(pid, ended) })
		return pid, ended, nil
	}
	new(Kept).Serve(&lines{in: bufio.NewReader(os.Stdin), out: os.Stdout}, start, inKillDelay)
	reaping.Wait()
}

// inKillDelay looks for the file that the wrapper makes in the job's folder before it sends SIGTERM.
func inKillDelay() bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(os.Getenv(timeFileVariable)), "deadline"))
	return err == nil
}

func onThisNode(environment []string) []string {
	for _, name := range nodeVariables {
		if value := os.Getenv(name); value != "" {
			environment = jobenv.Merge(environment, name+"="+value)
		}
	}
	return environment
}

// reap collects every descendant, and records their CPU time before it tells of the task's end.
func reap(task int, ended chan<- syscall.WaitStatus) {
	// A file for each step, since appending is not atomic over NFS.
	timeFile := os.Getenv(timeFileVariable) + "." + rand.Text()
	var used time.Duration
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, 0, &usage)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return
		}
		used += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		// On a node that does not share the job's folder, the time goes uncounted.
		_ = os.WriteFile(timeFile, fmt.Appendln(nil, used.Milliseconds()), 0o600)
		if pid == task {
			ended <- status
		}
	}
}
