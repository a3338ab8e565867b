package supervisor

import (
	"errors"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

// spareTime is how long spares wait for the next attempt.
const spareTime = 250 * time.Millisecond

// spares are what an attempt leaves for the next to use again, which is cheaper than making them anew.
type spares struct {
	runDir spool.RunDir
	// nodeFile and gpuFile are named after the job that had them last. The run folder also has its script and environment.
	nodeFile, gpuFile string
	group             *cgroup.Group
}

// keepFiles clears the run folder of all but the files that every job with a plan has.
func (s *spares) keepFiles(runDir spool.RunDir, plan *jobenv.Plan) error {
	s.runDir, s.nodeFile, s.gpuFile = runDir, "", ""
	if plan == nil {
		return runDir.Clear()
	}
	s.nodeFile, s.gpuFile = plan.NodeFile, plan.GPUFile
	return runDir.Clear(s.nodeFile, s.gpuFile, runDir.File(jobenv.ScriptFile), runDir.File(jobenv.EnvironmentFile))
}

// renameFiles gives the files the names that the next job needs. Any that is then missing is made anew.
func (s *spares) renameFiles(plan *jobenv.Plan) {
	if s.nodeFile != "" {
		_, _ = syscall.Rename(s.nodeFile, plan.NodeFile), syscall.Rename(s.gpuFile, plan.GPUFile)
	}
}

func (s *spares) takeGroup() *cgroup.Group {
	group := s.group
	s.group = nil
	return group
}

func (s *spares) discard() error {
	err := s.takeGroup().Destroy()
	if s.nodeFile != "" {
		err = errors.Join(err, s.keepFiles(s.runDir, nil))
	}
	return err
}
