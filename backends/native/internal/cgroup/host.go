// Package cgroup confines, measures and kills jobs with the kernel's control groups, of version 2 or 1.
// All that it makes is in a folder "pbsgate" at the top of a hierarchy or of a [Unit], and so outside the daemon's own
// cgroup.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	top         = "pbsgate"
	supervisors = "supervisors"
	// passable lets a job read its own limits, and nobody but root lock the folder.
	passable = 0o711
)

// Host is where a machine's jobs get their cgroups.
type Host struct {
	// parent holds the groups of all jobs.
	parent Group
	// cpus are the machine's, and empty if there is no cpuset controller.
	cpus []int
	// devices is the parent in version 1's hierarchy of that name, if there is one. Only a node with GPUs makes it.
	devices string
	// shelters are the cgroups that supervisors move to.
	shelters []string
}

// mounts are the hierarchies by controller. That of version 2 has the empty name, as in /proc/self/cgroup.
type mounts map[string]string

// Open prepares the machine's cgroups, or says why they cannot be used.
func Open(unit Unit) (*Host, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the daemon does not run as root")
	}
	m, err := unit.mounts()
	if err != nil {
		return nil, err
	}
	h, err := open(m, read("/proc/self", "cgroup"))
	if err == nil && h.parent.Unified {
		err = probeStart(filepath.Join(h.parent.Memory, supervisors))
	}
	if err != nil {
		return nil, err
	}
	h.RemoveOrphans()
	return h, nil
}

func hierarchies(table []*mountinfo.Info) mounts {
	m := mounts{}
	for _, mount := range slices.Backward(table) {
		switch mount.FSType {
		case "cgroup2":
			m[""] = mount.Mountpoint
		case "cgroup":
			for option := range strings.SplitSeq(mount.VFSOptions, ",") {
				m[option] = mount.Mountpoint
			}
		}
	}
	return m
}

func open(m mounts, own string) (*Host, error) {
	h := &Host{}
	var err error
	switch {
	case m["memory"] != "" && m["cpuacct"] != "":
		err = h.prepareSplit(m)
	case m[""] != "" && slices.Contains(words(m[""], "cgroup.controllers"), "memory"):
		err = h.prepareUnified(m[""])
	default:
		err = errors.New("no cgroup hierarchy has the memory controller")
	}
	if err != nil {
		return nil, err
	}
	// These are the hierarchies in which systemd looks for the processes of a unit that it stops.
	for line := range strings.Lines(own) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && (fields[1] == "" || fields[1] == "name=systemd") && fields[2] != "/" && m[fields[1]] != "" {
			shelter := filepath.Join(m[fields[1]], top, supervisors)
			if err := os.MkdirAll(shelter, passable); err != nil {
				return nil, err
			}
			h.shelters = append(h.shelters, shelter)
		}
	}
	return h, nil
}

func (h *Host) prepareUnified(root string) error {
	dir := filepath.Join(root, top)
	enable := func(controller string) error {
		for _, level := range []string{root, dir} {
			if !slices.Contains(words(level, "cgroup.subtree_control"), controller) {
				if err := write(level, "cgroup.subtree_control", "+"+controller); err != nil {
					return err
				}
			}
		}
		return nil
	}
	h.parent = Group{Unified: true, Memory: dir, CPUTime: dir, CPUSet: dir}
	if err := errors.Join(os.MkdirAll(filepath.Join(dir, supervisors), passable), enable("memory")); err != nil {
		return err
	}
	if enable("cpuset") == nil {
		h.cpus = parseList(read(root, "cpuset.cpus.effective"))
	}
	return nil
}

func (h *Host) prepareSplit(m mounts) error {
	h.parent = Group{Memory: filepath.Join(m["memory"], top), CPUTime: filepath.Join(m["cpuacct"], top)}
	for _, dir := range h.parent.dirs() {
		if err := errors.Join(os.MkdirAll(dir, passable), unix.Access(dir, unix.W_OK)); err != nil {
			return fmt.Errorf("cannot write to %s: %w", dir, err)
		}
	}
	if root := m["devices"]; root != "" {
		h.devices = filepath.Join(root, top)
	}
	if root := m["cpuset"]; root != "" {
		dir, cpus := filepath.Join(root, top), read(root, "cpuset.cpus")
		mems := read(root, "cpuset.mems")
		if os.MkdirAll(dir, passable) == nil && write(dir, "cpuset.cpus", cpus) == nil &&
			write(dir, "cpuset.mems", mems) == nil {
			h.parent.CPUSet, h.cpus = dir, parseList(cpus)
		}
	}
	return nil
}

// probeStart fails where no process can be started in a cgroup: before Linux 5.7, or under some system call filters.
func probeStart(dir string) error {
	// The kernel gets as far as looking for the program only if it has made the process.
	_, err := startInUnified(dir, filepath.Join(dir, "none"), nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{}})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("cannot start a process in %s: %w", dir, err)
}

// RemoveOrphans removes the empty groups that no supervisor holds, such as those of one that was killed.
func (h *Host) RemoveOrphans() {
	parent, err := lock(h.parent.Memory, unix.LOCK_EX)
	if err != nil {
		return
	}
	defer parent.Close()
	entries, _ := parent.ReadDir(0)
	for _, entry := range entries {
		if !entry.IsDir() || entry.Name() == supervisors {
			continue
		}
		g := h.parent.child(entry.Name())
		if h.devices != "" {
			g.Devices = filepath.Join(h.devices, entry.Name())
		}
		if held, err := lock(g.Memory, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = g.remove()
			_ = held.Close()
		}
	}
}

// Version returns 1 or 2.
func (h *Host) Version() int {
	if h.parent.Unified {
		return 2
	}
	return 1
}

// Shelter moves a supervisor out of the daemon's cgroup, so that it outlives a restart of the daemon's unit.
func (h *Host) Shelter(pid int) error {
	for _, dir := range h.shelters {
		if err := write(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return nil
}

// Group describes a job's cgroup, without making it. Cores are the job's, out of a node of np. They choose its CPUs
// if the machine has that many.
func (h *Host) Group(name string, cores []int, np int) *Group {
	g := h.parent.child(name)
	if np <= len(h.cpus) && len(cores) > 0 && slices.Max(cores) < np {
		for _, core := range cores {
			g.CPUs = append(g.CPUs, h.cpus[core])
		}
	} else {
		g.CPUSet = ""
	}
	return &g
}
