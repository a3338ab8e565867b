package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/procs"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/task"
)

const (
	sweepPause = 2 * time.Millisecond
	// sweepLimit is how long to wait for processes that are stuck in the kernel.
	sweepLimit = 30 * time.Second
)

// children starts and reaps all of the supervisor's descendants. As a subreaper it inherits every orphan, so no
// process of the job gets out of sight, setsid or not.
type children struct {
	credential *syscall.Credential
	// terminated is set once the kill delay has begun.
	terminated atomic.Bool

	// mu guards all below, and keeps a child from being reaped before it is known.
	mu      sync.Mutex
	waiting map[int]chan syscall.WaitStatus
	// feeds are the pipes that the script and the tasks were given as their input.
	feeds map[pipeID]bool
	// cpuTime and peak are those of the processes that have been reaped.
	cpuTime time.Duration
	peak    int64
	// closed refuses new tasks.
	closed bool
	// group takes new processes of the job's. It is nil without cgroups, and after the job's end.
	group *cgroup.Group
}

// reap collects the children that have ended, and reports whether any is left.
func (c *children) reap() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
		if pid <= 0 {
			return !errors.Is(err, syscall.ECHILD)
		}
		c.cpuTime += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		c.peak = max(c.peak, usage.Maxrss<<10)
		if waiter := c.waiting[pid]; waiter != nil {
			waiter <- status
			delete(c.waiting, pid)
		}
	}
}

// command is a process to start as the job's owner, in a session of its own.
type command struct {
	argv []string
	// name replaces argv[0] as what the process is called.
	name        string
	dir         string
	environment []string
	stdio       [3]*os.File
	// moreFiles become the descriptors from 3 on.
	moreFiles []*os.File
	task      bool
	// privileged runs it as the daemon's user, outside the job's cgroup.
	privileged bool
}

// child is a process that has been started.
type child struct {
	pid   int
	ended <-chan syscall.WaitStatus
}

func (c *children) start(cmd command) (child, error) {
	program := lookPath(cmd.argv[0], cmd.environment)
	argv := cmd.argv
	if cmd.name != "" {
		argv = append([]string{cmd.name}, argv[1:]...)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed && cmd.task {
		return child{}, errors.New("the job is ending")
	}
	group, credential := c.group, c.credential
	if cmd.privileged {
		group, credential = nil, nil
	}
	sys := &syscall.SysProcAttr{Setsid: true, Credential: credential}
	files := []uintptr{cmd.stdio[0].Fd(), cmd.stdio[1].Fd(), cmd.stdio[2].Fd()}
	for _, file := range cmd.moreFiles {
		files = append(files, file.Fd())
	}
	pid, err := group.Start(program, argv, &syscall.ProcAttr{Dir: cmd.dir, Env: cmd.environment, Files: files, Sys: sys})
	if err != nil {
		return child{}, fmt.Errorf("cannot run %s in %s: %w", cmd.argv[0], cmd.dir, err)
	}
	ended := make(chan syscall.WaitStatus, 1)
	c.waiting[pid] = ended
	if feed, isPipe := pipeOf(cmd.stdio[0]); isPipe {
		c.feeds[feed] = true
	}
	return child{pid, ended}, nil
}

// started reports whether a live process came from [children.start], and is no orphan.
func (c *children) started(pid int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.waiting[pid] != nil
}

func (c *children) fed(pipe pipeID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.feeds[pipe]
}

// lookPath finds a shell that -S gave by name alone.
func lookPath(program string, environment []string) string {
	if strings.Contains(program, "/") {
		return program
	}
	for _, dir := range filepath.SplitList(jobenv.Value(environment, "PATH")) {
		if candidate := filepath.Join(dir, program); unix.Access(candidate, unix.X_OK) == nil {
			return candidate
		}
	}
	return program
}

// signal reaches every process of the job once, parents first, so that a script does not go on to its next command.
// It passes the relays by, unless it kills, stops or continues.
func (c *children) signal(sig syscall.Signal) {
	// While nothing is reaped, no id of a child can pass to a stranger.
	c.mu.Lock()
	defer c.mu.Unlock()
	members, reached := c.group.Members(), map[int]bool{}
	forAll := sig == syscall.SIGKILL || sig == syscall.SIGSTOP || sig == syscall.SIGCONT
	for _, p := range procs.Descendants() {
		reached[p.PID] = true
		if forAll || !slices.Contains(task.Relays, p.Name) {
			_ = syscall.Kill(p.PID, sig)
		}
	}
	for _, pid := range members {
		if !reached[pid] && (forAll || !isLoginServer(pid)) {
			_ = syscall.Kill(pid, sig)
		}
	}
}

// kill ends those of the processes that are still the job's.
func (c *children) kill(processes []procs.Process) {
	if len(processes) == 0 {
		return
	}
	chosen := map[int]bool{}
	for _, p := range processes {
		chosen[p.PID] = true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range procs.Descendants() {
		if chosen[p.PID] {
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
	}
}

// release keeps later processes out of the cgroup, so that a job which has used up its memory still gets its output.
func (c *children) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.group = nil
}

// sweep kills until nothing is left, and takes no more tasks.
func (c *children) sweep() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	deadline := time.Now().Add(sweepLimit)
	for c.reap() && time.Now().Before(deadline) {
		c.signal(syscall.SIGKILL)
		time.Sleep(sweepPause)
	}
}

// sample returns the live processes, and the CPU time and largest size of those that are gone.
func (c *children) sample() (live []procs.Process, cpuTime time.Duration, peak int64) {
	anyLeft := c.reap()
	c.mu.Lock()
	defer c.mu.Unlock()
	if anyLeft {
		live = procs.Descendants()
	}
	return live, c.cpuTime, c.peak
}
