package bench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// slurmSettings have Slurm start jobs as soon as it can, take large arrays and queues, and log little.
const slurmSettings = `SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MaxJobCount=200000
MaxArraySize=100001
SlurmctldDebug=error
DebugFlags=NO_CONF_HASH
`

// slurmObstacle says why no Slurm can be started, or nothing.
func slurmObstacle() string {
	for _, program := range []string{"sbin/munged", "sbin/slurmctld", "sbin/slurmd", "sbin/slurmrestd", "bin/sbatch"} {
		if _, err := os.Stat("/usr/" + program); err != nil {
			return "/usr/" + program + " is not installed"
		}
	}
	if !testbed.CanMount() {
		return "starting one needs root, with the right to make namespaces"
	}
	return ""
}

// newSlurmSite returns a gateway to a Slurm with 8 cores. The user can run the commands of both.
func newSlurmSite(b *testing.B) *site {
	b.Setenv("PBSGATE_TEST_SLURM", "1")
	s := newSite(b, testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{Conf: slurmSettings}})
	conf := s.Slurm.Must("echo $SLURM_CONF")
	s.prelude = "export SLURM_CONF=" + shellword.Join(conf) + "\n"

	s.Slurm.StopController()
	s.moveToDisk(filepath.Join(filepath.Dir(conf), "state"), "slurm")
	s.Slurm.StartController()
	// This waits until the nodes have found the new controller.
	s.sh("timeout 60 srun -Q -N2 true")
	return s
}

func (s *site) controllerPIDFile() string { return filepath.Join(s.disk, "slurm", "pid") }
