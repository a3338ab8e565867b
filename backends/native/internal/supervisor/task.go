package supervisor

import (
	"os"
	"slices"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/job/gpus"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// startTask starts a task of pbsdsh or mpirun as part of the job, so that it counts towards the job and dies with it.
func (s *supervisor) startTask(argv, environment []string, stdio [3]*os.File) (int, <-chan syscall.WaitStatus, error) {
	// The task's variables come from another host, whose daemon may answer at another path.
	environment = s.withReadableGPUFile(s.withOwnGPUs(jobenv.Merge(environment, home.Variable+"="+s.Home)))
	environment = s.withOwnTmpDir(environment)
	started, err := s.children.start(
		command{argv: argv, dir: s.User.Home, environment: environment, stdio: stdio, task: true})
	if err == nil {
		s.limit(started.pid)
	}
	return started.pid, started.ended, err
}

// withOwnGPUs shows a process the job's GPUs on this node and no others, unless neither the node nor the job has any.
func (s *supervisor) withOwnGPUs(environment []string) []string {
	jobHasAny := slices.ContainsFunc(s.Start.Slots.Unpack(), func(slot backends.Slot) bool { return len(slot.GPUs) > 0 })
	if !jobHasAny && !s.GPUs.Known && s.Start.NodeGPUs <= 0 {
		return environment
	}
	confined := s.Cgroup != nil && len(s.Cgroup.Withheld) > 0
	return jobenv.Merge(environment, gpus.Variable+"="+s.GPUs.Visible(s.slot().GPUs, confined))
}

func (s *supervisor) gpuFile() string { return jobenv.GPUFile(string(s.RunDir), s.spec) }

// withReadableGPUFile names this node's copy for a task that cannot read its caller's. The caller's is better where
// it can be had, since pbsdsh finds the job's other files beside it.
func (s *supervisor) withReadableGPUFile(environment []string) []string {
	path := jobenv.Value(environment, "PBS_GPUFILE")
	if path == "" || s.Start.OneMachine {
		return environment
	}
	if file, err := s.User.OpenFile(path, os.O_RDONLY, 0); err == nil {
		_ = file.Close()
		return environment
	}
	return jobenv.Merge(environment, "PBS_GPUFILE="+s.gpuFile())
}
