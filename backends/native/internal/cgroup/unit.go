package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
)

const (
	// SupervisorName is the name that a supervisor's process gives itself.
	SupervisorName = "job-supervisor"
	endPause       = 50 * time.Millisecond
)

// tracking are the hierarchies by which systemd knows a unit's processes.
var tracking = []string{"", "name=systemd"}

// Unit is the path of a cgroup that systemd has delegated to the jobs. It is empty if there is none.
type Unit string

// within moves the tops of systemd's hierarchies to the unit. The controllers of version 1 keep theirs: systemd does
// not manage cpuset there.
func (m mounts) within(u Unit) mounts {
	for _, name := range tracking {
		if m[name] != "" {
			m[name] = filepath.Join(m[name], string(u))
		}
	}
	return m
}

func (u Unit) mounts() (mounts, error) {
	table, err := mountinfo.GetMounts(nil)
	return hierarchies(table).within(u), err
}

// Vacate moves this process from the unit's cgroup to one below it, since version 2 passes no controllers down from a
// cgroup that has processes.
func (u Unit) Vacate() error { return u.move(os.Getpid(), "keeper") }

// Shelter is [Host.Shelter] for a node that cannot confine its jobs.
func (u Unit) Shelter(pid int) error { return u.move(pid, filepath.Join(top, supervisors)) }

func (u Unit) move(pid int, below string) error {
	m, err := u.mounts()
	for _, name := range tracking {
		if m[name] != "" {
			dir := filepath.Join(m[name], below)
			err = errors.Join(err, os.MkdirAll(dir, passable), write(dir, "cgroup.procs", strconv.Itoa(pid)))
		}
	}
	return err
}

// EndJobs sends SIGTERM to the unit's supervisors, and returns when all have gone. Each gives its job the kill delay,
// runs the epilogues and delivers the output.
func (u Unit) EndJobs() error {
	m, err := u.mounts()
	if err != nil {
		return err
	}
	told := map[int]bool{}
	for pids := m.supervisors(); len(pids) > 0; pids = m.supervisors() {
		for _, pid := range pids {
			if !told[pid] {
				told[pid] = true
				_ = syscall.Kill(pid, syscall.SIGTERM) // It may have just gone.
			}
		}
		time.Sleep(endPause)
	}
	return nil
}

// supervisors leaves out what shares their cgroup: the site's scripts and, under version 1, the jobs.
func (m mounts) supervisors() (pids []int) {
	for _, name := range tracking {
		if m[name] == "" {
			continue
		}
		shelter := Group{Memory: filepath.Join(m[name], top, supervisors)}
		for _, pid := range shelter.Members() {
			dir := fmt.Sprintf("/proc/%d", pid)
			if read(dir, "comm") == SupervisorName && strings.Contains(read(dir, "status"), "\nUid:\t0\t") {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
