package parallel

import (
	"os"
	"os/exec"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// addNetwork gives the private machine an address besides loopback, which Open MPI 5's daemons need.
func addNetwork(t *testing.T) {
	if !testbed.CanMount() {
		t.Skip("needs a network of its own: run the tests as root")
	}
	run := func(script string) {
		if output, err := exec.Command("/bin/sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; "+script).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", script, err, output)
		}
	}
	run("ip link add mpi0 type veth peer name mpi1")
	t.Cleanup(func() { run("ip link delete mpi0") })
	run("ip address add 192.0.2.1/24 dev mpi0; ip link set mpi0 up; ip link set mpi1 up")
}

// testOtherMPI checks the installations that variables name. It starts no MPI program, so it needs no compiler.
func testOtherMPI(t *testing.T, start func(*testing.T) site) {
	for _, variable := range []string{"PBSGATE_TEST_OPENMPI5", "PBSGATE_TEST_INTELMPI"} {
		t.Run(variable, func(t *testing.T) {
			root := os.Getenv(variable)
			if root == "" {
				t.Skip("the variable names no folder")
			}
			addNetwork(t)
			runChecks(t, start, otherMPIChecks("export I_MPI_ROOT="+shellword.Quote(root)+"; PATH=$I_MPI_ROOT/bin:$PATH\n"))
		})
	}
}

func otherMPIChecks(setup string) map[string]func(site) {
	return map[string]func(site){
		"ranks follow the node file": func(s site) {
			for resources, want := range map[string]string{"nodes=1:ppn=3": "3", "nodes=2:ppn=2": "2 2", "nodes=1:ppn=1+1:ppn=3": "1 3"} {
				// Ranks on one node have the same parent.
				s.output(setup+"timeout 60 mpirun sh -c 'echo $PPID' "+sortRanks+" >parents", "-l", resources)
				s.Equal(resources+": ranks on each node of "+s.Read("parents"), want,
					s.Must("uniq -c parents | awk '{ print $1 }' | sort | xargs"))
			}
		},
		"qsig reaches each rank once": func(s site) {
			id := s.startTasks("mpirun", setup+"trap : USR1")
			s.Must("qsig -s USR1 " + id)
			s.checkSaved(id, "USR1")
			s.checkEnd(id, "0", "")
		},
		"ranks get the kill delay": func(s site) {
			id := s.startTasks("mpirun", setup, "-K", "60")
			s.Must("qdel " + id)
			s.checkSaved(id, "TERM")
		},
	}
}

func TestOtherMPI(t *testing.T)      { testOtherMPI(t, native) }
func TestSlurmOtherMPI(t *testing.T) { testOtherMPI(t, slurm) }
