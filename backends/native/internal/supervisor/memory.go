package supervisor

import (
	"fmt"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/translate"
)

// boundless keeps sums of sizes from overflowing.
const boundless = 1 << 61

// memoryShare returns one host's part of a job's memory, and the resource that sets it.
func memoryShare(r *translate.Request, slot backends.Slot) (limits cgroup.Limits, resource string) {
	cores := float64(len(slot.Cores))
	limits.Memory, resource = slot.Memory, "mem"
	if r.ProcessMemory > 0 && float64(r.ProcessMemory)*cores >= float64(slot.Memory) {
		resource = "pmem"
	}
	withSwap := max(virtualShare(r, slot), int64(min(float64(r.ProcessVirtualMemory)*cores, boundless)))
	switch {
	case withSwap == 0:
	case limits.Memory > 0 && withSwap >= limits.Memory:
		limits.Swap = withSwap - limits.Memory
	case r.VirtualMemory > 0:
		limits.Memory, resource = withSwap, "vmem"
	default:
		limits.Memory, resource = withSwap, "pvmem"
	}
	return limits, resource
}

// replaceMemoryLimit puts a limit for the whole job, or with zero none, in place of what the job has reserved. The
// hosts share it by their cores, and none has less than was reserved on it.
func (s *supervisor) replaceMemoryLimit(limit int64) {
	r := &s.spec.Request
	r.Memory, r.ProcessMemory = 0, 0
	for i := range s.Start.Slots {
		slot := &s.Start.Slots[i]
		if limit == 0 {
			slot.Memory = 0
			continue
		}
		part := min(float64(len(slot.Cores))/float64(max(r.Processors(), 1)), 1)
		slot.Memory = max(slot.Memory, int64(min(float64(limit)*part, boundless)))
		r.Memory = min(r.Memory+slot.Memory, boundless)
	}
}

// virtualShare returns one host's part of vmem. Where vmem counts for each node, a host with few cores still has it
// all.
func virtualShare(r *translate.Request, slot backends.Slot) int64 {
	parts := min(float64(len(slot.Cores))/float64(max(r.Processors(), 1)), 1)
	return min(max(int64(min(float64(r.VirtualMemory)*parts, boundless)), r.ChunkVirtualMemory), boundless)
}

// releaseCgroup passes on no group that a site's script may have changed.
func (s *supervisor) releaseCgroup() {
	s.children.release()
	var err error
	if s.ranSiteScript || s.spare != nil {
		err = s.Cgroup.Destroy()
	} else {
		s.spare, err = s.Cgroup.Retire()
	}
	if err != nil {
		s.warning().Err(err).Msg("A job's cgroup cannot be removed. Look for processes that are stuck in it.")
	}
}

// checkOutOfMemory ends the whole job once the kernel has killed a part of it.
func (s *supervisor) checkOutOfMemory() {
	if s.Cgroup == nil {
		return
	}
	limits, resource := memoryShare(&s.spec.Request, s.slot())
	if limits.Memory > 0 && s.Cgroup.OutOfMemory() {
		s.exceed(backends.ExitMemory,
			fmt.Sprintf("%s job total %d kb exceeded limit %d kb", resource, s.Cgroup.Usage().Memory>>10, limits.Memory>>10))
	}
}
