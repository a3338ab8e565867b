package parallel

import (
	"strings"
	"testing"
)

// runExample returns when the example has ended with status 0.
func (s site) runExample(name, options string) {
	s.T.Helper()
	s.CopyIn("../../examples/"+name, name)
	s.Must("qsub -W block=true " + options + " " + name)
}

var exampleChecks = map[string]func(site){
	"many short jobs": func(s site) {
		s.runExample("many-short.pbs", "-t 10-12")
		s.Equal("the results", "10: 2 5\n11: 11\n12: 2 2 3", s.Must("cat factors/*"))
	},
	"whole nodes": func(s site) {
		s.runExample("whole-node.pbs", "-t 1-2 -l nodes=1:ppn=4,mem=256mb -v LINES_TO_SORT=1000")
		s.Equal("the results",
			"part 1: 1000 lines on 4 cores, the last is 1000\npart 2: 1000 lines on 4 cores, the last is 2000",
			s.Must("cat whole-node.o*"))
	},
	"MPI across the cluster": func(s site) {
		s.need("mpicc.openmpi")
		s.CopyIn("../../examples/pi.c", "pi.c")
		s.runExample("mpi.pbs", "-l nodes=2:ppn=2")
		s.Equal("the result", "4 ranks: pi is 3.141593", strings.TrimSpace(s.Must(dropWarning+" mpi.o*")))
	},
}

func TestExamples(t *testing.T)      { runChecks(t, native, exampleChecks) }
func TestSlurmExamples(t *testing.T) { runChecks(t, slurm, exampleChecks) }
