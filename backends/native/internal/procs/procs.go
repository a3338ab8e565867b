// Package procs finds and measures processes through /proc.
package procs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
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
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name, in brackets, may hold anything. Field 3 of proc(5) is the first after it.
	nameEnd := bytes.LastIndexByte(stat, ')')
	fields := strings.Fields(string(stat[nameEnd+1:]))
	if err != nil || len(fields) < 22 {
		return Process{}, false
	}
	field := func(number int) int64 {
		n, _ := strconv.ParseInt(fields[number-3], 10, 64)
		return n
	}
	return Process{
		PID: pid, Parent: int(field(4)), Name: string(stat[bytes.IndexByte(stat, '(')+1 : nameEnd]),
		CPUTime: time.Duration(field(14)+field(15)) * tick, ChildTime: time.Duration(field(16)+field(17)) * tick,
		Virtual: field(23), Resident: field(24) * int64(os.Getpagesize()),
	}, true
}

func numbers(words []string) []int {
	var list []int
	for _, word := range words {
		if n, err := strconv.Atoi(filepath.Base(word)); err == nil {
			list = append(list, n)
		}
	}
	return list
}

func all() []int {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	return numbers(paths)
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
		children = append(children, numbers(strings.Fields(string(text)))...)
	}
	return children
}

// childrenByScan serves kernels built without the children files, at the price of reading every process.
func childrenByScan() func(int) []int {
	children := map[int][]int{}
	for _, pid := range all() {
		if p, alive := read(pid); alive {
			children[p.Parent] = append(children[p.Parent], pid)
		}
	}
	return func(pid int) []int { return children[pid] }
}

// Share returns the memory and swap that a process uses, with shared pages divided among their users.
func Share(pid int) (memory, swap int64) {
	sizes := Sizes(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	return sizes["Pss"], sizes["SwapPss"]
}

// Sizes reads a file of "Name: N kB" lines, such as /proc/meminfo, into bytes by name.
func Sizes(path string) map[string]int64 {
	text, _ := os.ReadFile(path)
	sizes := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 3 {
			kilobytes, _ := strconv.ParseInt(fields[1], 10, 64)
			sizes[strings.TrimSuffix(fields[0], ":")] = kilobytes << 10
		}
	}
	return sizes
}

// WithVariable returns the processes that started with the given NAME=value entry.
func WithVariable(entry string) []int {
	var found []int
	for _, pid := range all() {
		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if bytes.Contains(append([]byte{0}, environment...), []byte("\x00"+entry+"\x00")) {
			found = append(found, pid)
		}
	}
	return found
}
