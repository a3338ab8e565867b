package parallel

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

var libraries = []string{"openmpi", "mpich"}

// dropWarning passes on all but a harmless warning of Open MPI's, which comes whenever its remote shell has begun to
// run before mpirun is scheduled again.
const dropWarning = `grep -v 'Warning: setpgid(.*) failed in parent'`

// sortRanks is the end of a pipeline from mpirun.
const sortRanks = `2>&1 </dev/null | ` + dropWarning + ` | sort`

// need skips the test without the program, except where all tests must run.
func (s site) need(program string) {
	s.T.Helper()
	if _, err := exec.LookPath(program); err != nil {
		if os.Getenv("CI") == "true" || os.Getenv("PBSGATE_TEST_SLURM") == "1" {
			s.T.Fatal(err)
		}
		s.T.Skip(err)
	}
}

// compile builds the program ranks.LIBRARY in the work folder.
func (s site) compile(library string) {
	s.T.Helper()
	s.need("mpicc." + library)
	s.CopyIn("testdata/ranks.c", "ranks.c")
	s.Must(fmt.Sprintf("mpicc.%[1]s -o ranks.%[1]s ranks.c", library))
}

// wantRanks returns the sorted lines of that many ranks, placed in the node file's order and bound to no core.
func (s site) wantRanks(nodeFile string, count int) string {
	hosts := strings.Fields(nodeFile)
	var text strings.Builder
	for rank, node := range hosts[:count] {
		if s.Slurm == nil {
			node = strconv.Itoa(slices.Index(slices.Compact(slices.Clone(hosts)), node))
		}
		fmt.Fprintf(&text, "rank %d node %s sum %d cores %d\n", rank, node, count*(count-1)/2, runtime.NumCPU())
	}
	return text.String()
}

func (s site) checkMPI(library, resources string, ranks int) {
	s.T.Helper()
	s.compile(library)
	forms := []struct {
		options string
		ranks   int
	}{{"", ranks}, {fmt.Sprint("-np ", ranks-1), ranks - 1}, {`-machinefile "$PBS_NODEFILE"`, ranks}}
	script := `cp "$PBS_NODEFILE" nodes`
	for i, form := range forms {
		script += fmt.Sprintf("\ntimeout 60 mpirun.%[1]s %s ./ranks.%[1]s %[3]s >ranks%[4]d", library, form.options,
			sortRanks, i)
	}
	s.output(script, "-l", resources)
	nodes := s.Read("nodes")
	if hosts := strings.Fields(nodes); len(hosts) != ranks || len(slices.Compact(hosts)) != 2 {
		s.T.Fatalf("%s gave the node file %q, want %d lines on two hosts", resources, nodes, ranks)
	}
	for i, form := range forms {
		s.Equal(resources+": mpirun "+form.options, s.wantRanks(nodes, form.ranks), s.Read(fmt.Sprint("ranks", i)))
	}
}

func testMPI(t *testing.T, start func(*testing.T) site) {
	for _, library := range libraries {
		check := func(resources string, ranks int) func(site) {
			return func(s site) { s.checkMPI(library, resources, ranks) }
		}
		runChecks(t, start, map[string]func(site){
			library + "/like nodes":             check("nodes=2:ppn=2", 4),
			library + "/cores anywhere":         check("procs=5", 5),
			library + "/fewer ranks than cores": check("select=2:ncpus=3:mpiprocs=2", 4),
			library + "/unlike nodes":           check("nodes=1:ppn=1+1:ppn=2", 3),
		})
	}
}

func TestMPIRanksFollowTheNodeFile(t *testing.T)      { testMPI(t, native) }
func TestSlurmMPIRanksFollowTheNodeFile(t *testing.T) { testMPI(t, slurm) }

func TestMPIOnAPersonalCluster(t *testing.T) {
	s := native(t)
	const own = `export PBSGATE_HOME="$PWD/own"; `
	t.Cleanup(func() { s.Must(own + "pbsgate down") })
	s.Write("own.nodes", unresolvedNodes)
	s.Must(own + "pbsgate up --nodes-file own.nodes")
	for _, library := range libraries {
		s.compile(library)
		s.Write("job", fmt.Sprintf("cd \"$PBS_O_WORKDIR\"; timeout 60 mpirun.%[1]s ./ranks.%[1]s %[2]s", library, sortRanks))
		s.Must(own + "qsub -W block=true -l nodes=2:ppn=2 -o out job")
		s.Equal(library, s.wantRanks("m1 m1 m2 m2", 4), s.Read("out"))
	}
}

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
			spreads := map[string]string{"nodes=1:ppn=3": "3", "nodes=2:ppn=2": "2 2", "nodes=1:ppn=1+1:ppn=3": "1 3"}
			for resources, want := range spreads {
				// Ranks on one node have the same parent.
				s.output(setup+"timeout 60 mpirun sh -c 'echo $PPID' "+sortRanks+" >parents", "-l", resources)
				s.Equal(resources+": ranks on each node of "+s.Read("parents"), want,
					s.Must("uniq -c parents | awk '{ print $1 }' | sort | xargs"))
			}
		},
		"qsig reaches each rank once": func(s site) { s.checkQsig("mpirun", setup) },
		"ranks get the kill delay":    func(s site) { s.checkKillDelay("mpirun", setup) },
	}
}

func TestOtherMPI(t *testing.T)      { testOtherMPI(t, native) }
func TestSlurmOtherMPI(t *testing.T) { testOtherMPI(t, slurm) }
