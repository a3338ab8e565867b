// Package procs finds and measures processes through /proc.
package procs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// tick is the unit of CPU time in /proc, on every architecture that Go supports.
const tick = 10 * time.Millisecond

// Process is one sample of a process. Sizes are in bytes.
type Process struct {
	PID, Parent int
	// Name is the first 15 bytes of the program's.
	Name string
	// CPUTime is the process's own, and ChildTime that of the children that it has waited for.
	CPUTime, ChildTime time.Duration
	Resident, Virtual  int64
}

func read(pid int) (Process, bool) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Process{}, false
	}
	stat, err := proc.Stat()
	return Process{
		PID: pid, Parent: stat.PPID, Name: stat.Comm, Virtual: int64(stat.VSize), Resident: int64(stat.ResidentMemory()),
		CPUTime: time.Duration(stat.UTime+stat.STime) * tick, ChildTime: time.Duration(stat.CUTime+stat.CSTime) * tick,
	}, err == nil
}

// Name returns that of a process, or nothing if it has ended.
func Name(pid int) string {
	p, _ := read(pid)
	return p.Name
}

// Descendants returns the processes below this one, parents first.
func Descendants() []Process {
	children := childrenByKernel
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		children = childrenByScan()
	}
	var found []Process
	for queue := children(os.Getpid()); len(queue) > 0; queue = queue[1:] {
		if p, alive := read(queue[0]); alive {
			found, queue = append(found, p), append(queue, children(p.PID)...)
		}
	}
	return found
}

func childrenByKernel(pid int) []int {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	var children []int
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for word := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(word)
			children = append(children, child)
		}
	}
	return children
}

// childrenByScan serves kernels built without the children files, at the price of reading every process.
func childrenByScan() func(int) []int {
	children := map[int][]int{}
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil {
			children[stat.PPID] = append(children[stat.PPID], proc.PID)
		}
	}
	return func(pid int) []int { return children[pid] }
}

// Share returns the memory and swap that a process uses, with shared pages divided among their users.
func Share(pid int) (memory, swap int64) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0
	}
	sizes, _ := proc.ProcSMapsRollup() // A process that has just ended uses nothing.
	return int64(sizes.Pss), int64(sizes.SwapPss)
}

// Capacity is what the machine has, in bytes, and its load. What /proc does not say is zero.
type Capacity struct {
	Memory, FreeMemory int64
	Load               float64
}

// Machine measures the machine.
func Machine() (c Capacity) {
	proc, _ := procfs.NewDefaultFS()
	if sizes, _ := proc.Meminfo(); sizes.MemTotalBytes != nil && sizes.MemAvailableBytes != nil {
		c.Memory, c.FreeMemory = int64(*sizes.MemTotalBytes), int64(*sizes.MemAvailableBytes)
	}
	if load, err := proc.LoadAvg(); err == nil {
		c.Load = load.Load1
	}
	return c
}

// WithVariable returns the processes that started with the given NAME=value entry.
func WithVariable(entry string) []int {
	var found []int
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if environment, _ := proc.Environ(); slices.Contains(environment, entry) {
			found = append(found, proc.PID)
		}
	}
	return found
}
