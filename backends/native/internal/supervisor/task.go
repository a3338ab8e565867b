package supervisor

import (
	"os"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// startTask starts a task of pbsdsh or mpirun as part of the job, so that it counts towards the job and dies with it.
func (s *supervisor) startTask(argv, environment []string, stdio [3]*os.File) (int, <-chan syscall.WaitStatus, error) {
	// The task's variables come from another host, whose daemon may answer at another path.
	environment = s.withReadableGPUFile(s.withOwnGPUs(jobenv.Merge(environment, home.Variable+"="+s.Home)))
	started, err := s.children.start(
		command{argv: argv, dir: s.User.Home, environment: environment, stdio: stdio, task: true})
	if err == nil {
		s.limit(started.pid)
	}
	return started.pid, started.ended, err
}
