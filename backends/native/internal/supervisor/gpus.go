package supervisor

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/job/gpus"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// withOwnGPUs shows a process the job's GPUs on this node and no others, unless neither the node nor the job has any.
func (s *supervisor) withOwnGPUs(environment []string) []string {
	jobHasAny := slices.ContainsFunc(s.Start.Slots.Unpack(), func(slot backends.Slot) bool { return len(slot.GPUs) > 0 })
	if !jobHasAny && !s.GPUs.Known && s.Start.NodeGPUs <= 0 {
		return environment
	}
	return jobenv.Merge(environment, gpus.Variable+"="+s.GPUs.Visible(s.Start.Slots.On(s.Host).GPUs))
}

func (s *supervisor) gpuFile() string { return jobenv.GPUFile(string(s.RunDir), s.spec) }

// withReadableGPUFile names this node's copy for a task that cannot read its caller's. The caller's is better where
// it can be had, since pbsdsh finds the job's other files beside it.
func (s *supervisor) withReadableGPUFile(environment []string) []string {
	const prefix = "PBS_GPUFILE="
	i := slices.IndexFunc(environment, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
	if i < 0 || s.Start.OneMachine {
		return environment
	}
	if file, err := s.User.OpenFile(environment[i][len(prefix):], os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY,
		0); err == nil {
		_ = file.Close()
		return environment
	}
	return jobenv.Merge(environment, prefix+s.gpuFile())
}
