package supervisor

import (
	"os"
	"syscall"
)

// startTask starts a task of pbsdsh or mpirun as part of the job, so that it counts towards the job and dies with it.
func (s *supervisor) startTask(argv, environment []string, stdio [3]*os.File) (int, <-chan syscall.WaitStatus, error) {
	started, err := s.children.start(command{argv: argv, dir: s.User.Home, environment: environment, stdio: stdio, task: true})
	if err == nil {
		s.limit(started.pid)
	}
	return started.pid, started.ended, err
}
