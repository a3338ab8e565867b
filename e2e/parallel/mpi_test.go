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
)

var libraries = []string{"openmpi", "mpich"}

// sortRanks is the end of a pipeline from mpirun. It keeps all but a harmless warning of Open MPI's, which comes
// whenever its remote shell has begun to run before mpirun is scheduled again.
const sortRanks = `2>&1 </dev/null | grep -v 'Warning: setpgid(.*) failed in parent' | sort`

func (s site) needMPI(library string) {
	s.T.Helper()
	s.need("mpicc." + library)
}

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
	s.needMPI(library)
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
		for _, tt := range []struct {
			name, resources string
			ranks           int
		}{
			{"like nodes", "nodes=2:ppn=2", 4},
			{"cores anywhere", "procs=5", 5},
			{"fewer ranks than cores", "select=2:ncpus=3:mpiprocs=2", 4},
			{"unlike nodes", "nodes=1:ppn=1+1:ppn=2", 3},
		} {
			t.Run(library+"/"+tt.name, func(t *testing.T) {
				t.Parallel()
				s := start(t)
				s.compile(library)
				s.checkMPI(library, tt.resources, tt.ranks)
			})
		}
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
