package cgroup

import (
	"errors"
	"slices"
	"syscall"
)

// mostLeftOver bounds the file cache of earlier jobs that a job may find in its group, and be charged for.
const mostLeftOver = 1 << 20

// Retire ends a job's use of the group, which may be nil. It destroys the group, or returns it to serve the next job:
// that runs short jobs about 7% faster. Version 2 can neither rename a group nor clear its counters.
func (g *Group) Retire() (spare *Group, err error) {
	if g == nil || g.Unified || g.limits == nil || (g.limits.Memory > 0 && g.OutOfMemory()) ||
		g.files.number(g.Memory, "memory.usage_in_bytes") > mostLeftOver || len(g.Members()) > 0 {
		return nil, g.Destroy()
	}
	return g, nil
}

// succeed turns a spare group into this one, and reports whether it did.
func (g *Group) succeed(spare *Group) bool {
	from, to := spare.dirs(), g.dirs()
	if (g.CPUSet == "") != (spare.CPUSet == "") || !slices.Equal(g.Withheld, spare.Withheld) {
		return false
	}
	err := spare.files.writeZero(spare.Memory, "memory.max_usage_in_bytes")
	err = errors.Join(err, spare.files.writeZero(spare.CPUTime, "cpuacct.usage"))
	for i := 0; i < len(from) && err == nil; i++ {
		err = syscall.Rename(from[i], to[i])
	}
	if err == nil && !slices.Equal(g.CPUs, spare.CPUs) {
		err = g.pin()
	}
	if err != nil {
		// Create makes anew what has been renamed, or says what is wrong.
		_ = g.remove()
		return false
	}
	g.held, g.files, g.limits = spare.held, spare.files, spare.limits
	return true
}
