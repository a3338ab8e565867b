package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/moby/sys/mountinfo"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// folder stands in for a hierarchy. It has the files that the kernel would make, but enforces nothing.
func folder(t *testing.T, files map[string]string) string {
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		testbed.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testbed.Check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return root
}

func TestVersion2Files(t *testing.T) {
	want := map[string]string{
		"cgroup.subtree_control":           "memory\n+cpuset",
		"pbsgate/cgroup.subtree_control":   "+memory\n+cpuset",
		"pbsgate/supervisors/cgroup.procs": "42",
		"pbsgate/j/cpuset.cpus":            "3,8",
		"pbsgate/j/memory.max":             "104857600",
		"pbsgate/j/memory.swap.max":        "4096",
	}
	files := map[string]string{
		"cgroup.controllers":       "cpuset cpu memory\n",
		"cpuset.cpus.effective":    "2-4,8\n",
		"pbsgate/j/cpu.stat":       "usage_usec 1500000\nuser_usec 7\n",
		"pbsgate/j/memory.peak":    "900\n",
		"pbsgate/j/memory.current": "5\n",
		"pbsgate/j/memory.events":  "max 9\noom 0\noom_kill 1\n",
	}
	for name := range want {
		files[name] = ""
	}
	files["cgroup.subtree_control"] = "memory\n"
	root := folder(t, files)
	h, err := open(mounts{"": root}, "0::/system.slice/pbsgate-node.service\n")
	testbed.Check(t, err)
	testbed.Check(t, h.Shelter(42))
	g := h.Group("j", []int{1, 3}, 4)
	testbed.Check(t, g.Create(Limits{Memory: 100 << 20, Swap: 4096}, nil))
	got := map[string]string{}
	for name := range want {
		got[name] = read(root, name)
	}
	testbed.Equal(t, "the files", want, got)
	testbed.Equal(t, "the usage", Usage{CPUTime: 1500 * time.Millisecond, Memory: 900}, g.Usage())
	testbed.Equal(t, "whether the kernel's kill is noticed", true, g.OutOfMemory())
	if wide := h.Group("j", []int{1}, 5); wide.CPUSet != "" {
		t.Errorf("a node with more cores than CPUs pins its job to %v", wide.CPUs)
	}
}

// This needs no controller, so it also runs where those are in version 1.
func TestRealVersion2GroupHoldsAndKillsItsProcess(t *testing.T) {
	table, err := mountinfo.GetMounts(nil)
	testbed.Check(t, err)
	root := hierarchies(table)[""]
	dir := filepath.Join(root, "pbsgate-test"+strconv.Itoa(os.Getpid()))
	if root == "" || os.Mkdir(dir, passable) != nil {
		t.Skip("needs root and a version 2 hierarchy")
	}
	g := &Group{Unified: true, Memory: dir, CPUTime: dir}
	t.Cleanup(func() { testbed.Check(t, g.Destroy()) })
	testbed.Check(t, probeStart(dir))
	pid, err := g.Start("/bin/sleep", []string{"sleep", "60"}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{}})
	testbed.Check(t, err)
	testbed.Equal(t, "the members", []int{pid}, g.Members())
	testbed.Check(t, g.Destroy())
	var status syscall.WaitStatus
	_, err = syscall.Wait4(pid, &status, 0, nil)
	if _, gone := os.Stat(dir); err != nil || gone == nil || status.Signal() != syscall.SIGKILL {
		t.Errorf("the process ended with %v (%v), and its group gives %v", status, err, gone)
	}
}

func TestHierarchyWithoutMemoryIsRefused(t *testing.T) {
	if _, err := open(mounts{"": folder(t, map[string]string{"cgroup.controllers": "pids\n"})}, "0::/\n"); err == nil {
		t.Error("it was accepted")
	}
}

func TestOnlyGroupsThatNobodyHoldsAreOrphans(t *testing.T) {
	h, err := open(mounts{"memory": t.TempDir(), "cpuacct": t.TempDir()}, "")
	testbed.Check(t, err)
	held, orphan := h.Group("held", nil, 1), h.Group("orphan", nil, 1)
	testbed.Check(t, held.Create(Limits{}, nil))
	testbed.Check(t, orphan.Create(Limits{}, nil))
	testbed.Check(t, orphan.held.Close())
	h.RemoveOrphans()
	left, err := filepath.Glob(filepath.Join(h.parent.CPUTime, "*"))
	testbed.Check(t, err)
	testbed.Equal(t, "the groups", []string{held.CPUTime}, left)
	testbed.Check(t, held.Destroy())
}

func TestRealVersion1GroupServesTheNextJobWithTheSameLimits(t *testing.T) {
	h, err := Open("")
	if err != nil || h.Version() != 1 {
		t.Skip("needs root and version 1 hierarchies")
	}
	run := func(name string, limits Limits, spare *Group) (g *Group, inode uint64) {
		g = h.Group(fmt.Sprint("test", os.Getpid(), name), nil, 1)
		testbed.Check(t, g.Create(limits, spare))
		if used := g.Usage().CPUTime; used != 0 {
			t.Errorf("the %s group starts with %v of CPU time", name, used)
		}
		pid, err := g.Start("/bin/true", []string{"true"}, &syscall.ProcAttr{})
		testbed.Check(t, err)
		_, err = syscall.Wait4(pid, nil, 0, nil)
		var info syscall.Stat_t
		testbed.Check(t, errors.Join(err, syscall.Stat(g.Memory, &info)))
		if limit := read(g.Memory, "memory.limit_in_bytes"); g.Usage().CPUTime == 0 || limit != fmt.Sprint(limits.Memory) {
			t.Errorf("the %s group has used %v, with the limit %s", name, g.Usage(), limit)
		}
		return g, info.Ino
	}
	first, firstInode := run("first", Limits{Memory: 64 << 20}, nil)
	second, secondInode := run("second", Limits{Memory: 64 << 20}, first)
	third, thirdInode := run("third", Limits{Memory: 32 << 20}, second)
	testbed.Check(t, third.Destroy())
	left, _ := filepath.Glob(filepath.Join(h.parent.CPUTime, fmt.Sprint("test", os.Getpid(), "*")))
	if firstInode != secondInode || secondInode == thirdInode || len(left) > 0 {
		t.Errorf("the groups were %d, %d and %d, and %q are left", firstInode, secondInode, thirdInode, left)
	}
}
