package task

import "os"

// ManagerName is the name of the process that serves TM.
const ManagerName = "pbsgate-tm"

// Relays are the names, as /proc gives them, of the processes that only start tasks and carry their streams. A signal
// for a job goes to each task directly and passes these by. They would send it a second time, or die of it and take
// their tasks with them, or answer SIGTERM by killing them before the kill delay is over.
var Relays = []string{
	"pbsdsh", "pbs_tmrsh", ManagerName,
	"mpirun", "mpirun.openmpi", "mpirun.mpich", "mpiexec", "mpiexec.openmpi", "mpiexec.mpich",
	"orterun", "orted", "prterun", "prte", "prted",
	"mpiexec.hydra", "hydra_pmi_proxy", "hydra_bstrap_pr",
}

// NameProcess sets the name by which /proc knows this process.
func NameProcess(name string) {
	// Without /proc, nothing looks for the name.
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0)
}
