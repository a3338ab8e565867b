package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// leastMemory leaves room to start a shell.
	leastMemory  = 16 << 20
	destroyPause = 2 * time.Millisecond
	// destroyLimit is how long to wait for processes that are stuck in the kernel.
	destroyLimit = 30 * time.Second
)

// Group is one job's cgroup. It is stored in the spool and passed to the supervisor.
type Group struct {
	Unified bool
	// These are its folders, which are all one in version 2. CPUSet is empty if it may use every CPU.
	Memory, CPUTime, CPUSet string
	CPUs                    []int
	// Withheld has the numbers of the devices that it may not use. Devices is its folder for that, in version 1 only.
	Withheld []uint64
	Devices  string

	// held tells other daemons that the group is in use, even while it is empty.
	held  *os.File
	files *openFiles
	// limits is nil until the group is whole.
	limits *Limits
}

// Limits are in bytes. Swap is allowed on top of Memory. With no Memory there is no limit.
type Limits struct{ Memory, Swap int64 }

// Usage is what a group has used.
type Usage struct {
	CPUTime time.Duration
	// Memory is the peak or, on kernels that keep none, the present size. It includes the file cache.
	Memory int64
}

func (g *Group) child(name string) Group {
	c := Group{Unified: g.Unified, Memory: filepath.Join(g.Memory, name), CPUTime: filepath.Join(g.CPUTime, name)}
	if g.CPUSet != "" {
		c.CPUSet = filepath.Join(g.CPUSet, name)
	}
	return c
}

// dirs returns each folder once, with Memory first.
func (g *Group) dirs() []string {
	var dirs []string
	for _, dir := range []string{g.Memory, g.CPUTime, g.CPUSet, g.Devices} {
		if dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Create makes the group. It uses up spare, which is nil or what [Group.Retire] has returned.
func (g *Group) Create(limits Limits, spare *Group) error {
	if spare != nil && *spare.limits == limits && g.succeed(spare) {
		return nil
	}
	if err := spare.Destroy(); err != nil {
		return err
	}
	g.files = &openFiles{}
	parent, err := lock(filepath.Dir(g.Memory), unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer parent.Close()
	for _, dir := range g.dirs() {
		if err := errors.Join(os.MkdirAll(dir, passable), os.Chmod(dir, passable)); err != nil {
			return err
		}
	}
	g.held, err = lock(g.Memory, unix.LOCK_SH)
	if err != nil {
		return err
	}
	err = errors.Join(g.pin(), g.limit(limits), g.denyDevices())
	if err == nil {
		g.limits = &limits
	}
	return err
}

func (g *Group) pin() error {
	if g.CPUSet == "" {
		return nil
	}
	if !g.Unified {
		if err := write(g.CPUSet, "cpuset.mems", read(filepath.Dir(g.CPUSet), "cpuset.mems")); err != nil {
			return err
		}
	}
	return write(g.CPUSet, "cpuset.cpus", formatList(g.CPUs))
}

func (g *Group) limit(l Limits) error {
	if l.Memory <= 0 {
		return nil
	}
	memory := max(l.Memory, leastMemory)
	memoryFile, swapFile, swap := "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", memory+l.Swap
	if g.Unified {
		memoryFile, swapFile, swap = "memory.max", "memory.swap.max", l.Swap
	}
	if err := write(g.Memory, memoryFile, strconv.FormatInt(memory, 10)); err != nil {
		return err
	}
	// A kernel that does not account for swap lacks the file.
	if err := write(g.Memory, swapFile, strconv.FormatInt(swap, 10)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Start is [syscall.ForkExec] for a process that is in the group from its first instruction. A nil group leaves it
// where it is.
func (g *Group) Start(program string, argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	switch {
	case g == nil:
		return syscall.ForkExec(program, argv, attr)
	case g.Unified:
		return startInUnified(g.Memory, program, argv, attr)
	case g.files == nil:
		return 0, errors.New("the job has no cgroup")
	}
	// In version 1 a child inherits the cgroups of the thread that forks it.
	onSpareThread(func() (reusable bool) {
		for _, dir := range g.dirs() {
			err = errors.Join(err, g.files.writeZero(dir, "tasks"))
		}
		if err == nil {
			pid, err = syscall.ForkExec(program, argv, attr)
		}
		return !slices.ContainsFunc(g.dirs(), func(dir string) bool { return g.files.writeZero(dir, "../tasks") != nil })
	})
	return pid, err
}

func startInUnified(dir, program string, argv []string, attr *syscall.ProcAttr) (int, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return 0, err
	}
	defer folder.Close()
	attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, int(folder.Fd())
	return syscall.ForkExec(program, argv, attr)
}

// onSpareThread runs work on a thread that ends with it, unless work has left that fit for other use. It is never the
// main thread, to which memory is charged.
func onSpareThread(work func() (reusable bool)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			onSpareThread(work)
		} else if !work() {
			return
		}
		runtime.UnlockOSThread()
	}()
	<-done
}

// Adopt moves a running process into the group.
func (g *Group) Adopt(pid int) error {
	for _, dir := range g.dirs() {
		if err := write(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

// Members returns the group's processes. A nil group has none.
func (g *Group) Members() []int {
	if g == nil {
		return nil
	}
	var pids []int
	for _, word := range words(g.Memory, "cgroup.procs") {
		// A process of another namespace shows as 0, and this one shows while a thread of it is in Start.
		if pid, _ := strconv.Atoi(word); pid > 0 && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Usage measures a group. One that has not been created has used nothing.
func (g *Group) Usage() Usage {
	if g.files == nil {
		return Usage{}
	}
	number := g.files.number
	if g.Unified {
		cpuTime := time.Duration(counter(g.CPUTime, "cpu.stat", "usage_usec")) * time.Microsecond
		return Usage{cpuTime, max(number(g.Memory, "memory.peak"), number(g.Memory, "memory.current"))}
	}
	return Usage{time.Duration(number(g.CPUTime, "cpuacct.usage")), number(g.Memory, "memory.max_usage_in_bytes")}
}

// OutOfMemory reports whether the kernel has killed one of the group's processes for want of memory.
func (g *Group) OutOfMemory() bool {
	if g.Unified {
		return counter(g.Memory, "memory.events", "oom_kill") > 0
	}
	return counter(g.Memory, "memory.oom_control", "oom_kill") > 0
}

// Destroy kills what is in the group and removes it. The group may be nil, or gone already.
func (g *Group) Destroy() error {
	if g == nil {
		return nil
	}
	defer g.held.Close()
	g.files.close()
	deadline := time.Now().Add(destroyLimit)
	for {
		if err := g.remove(); !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline) {
			return err
		}
		if !g.Unified || write(g.Memory, "cgroup.kill", "1") != nil {
			for _, pid := range g.Members() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		time.Sleep(destroyPause)
	}
}

func (g *Group) remove() error {
	for _, dir := range slices.Backward(g.dirs()) {
		if err := syscall.Rmdir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return &fs.PathError{Op: "remove", Path: dir, Err: err}
		}
	}
	return nil
}
