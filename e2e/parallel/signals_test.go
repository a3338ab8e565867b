package parallel

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

// savingTask notes each USR1 and TERM in a file of its own. It works on for two seconds after the first, in which a
// second would show, and then notes that it has saved its work.
const savingTask = `#!/bin/bash
cd "$PBS_O_WORKDIR"
log=$(mktemp task.XXXXXX)
trap 'echo USR1 >>$log' USR1
trap 'echo TERM >>$log' TERM
touch up.$log
until [ -s $log ]; do sleep 0.05; done
for i in $(seq 20); do sleep 0.1; done
echo saved >>$log
`

// launchers start the program $task on each of two nodes.
var launchers = map[string]string{
	"pbsdsh":    `pbsdsh "$task"`,
	"pbs_tmrsh": `for host in $(cat "$PBS_NODEFILE"); do pbs_tmrsh -n "$host" "$task" & done; until wait; do :; done`,
	"openmpi":   `mpirun.openmpi "$task"`,
	"mpich":     `mpirun.mpich "$task"`,
	"srun":      `srun "$task"`,
}

// startTasks returns when both tasks run. The launcher is one of [launchers], or a program. The script begins with
// line.
func (s site) startTasks(launcher, line string, options ...string) (id string) {
	s.T.Helper()
	switch launcher {
	case "openmpi", "mpich":
		s.need("mpicc." + launcher)
	case "srun":
		if s.Slurm == nil {
			s.T.Skip("there is no srun")
		}
	}
	s.Write("task", savingTask)
	script := line + "\ntask=$PBS_O_WORKDIR/task\n" + cmp.Or(launchers[launcher], launcher+` "$task"`)
	id = s.Submit(script, append(options, "-l", "nodes=2", "-j", "oe", "-o", "out")...)
	s.Until(`[ "$(ls up.* | wc -l)" = 2 ]`)
	s.Await("R", id)
	return id
}

func (s site) checkSaved(id, signal string) {
	s.T.Helper()
	s.Await("C", id)
	s.Equal("what the tasks noted, after the output "+s.Read("out"), fmt.Sprintf("%[1]s saved %[1]s saved", signal),
		s.Must("cat task.* | xargs"))
}

func (s site) checkQsig(launcher, setup string) {
	id := s.startTasks(launcher, setup+"trap : USR1")
	s.Must("qsig -s USR1 " + id)
	s.checkSaved(id, "USR1")
	s.checkEnd(id, "0", "")
}

// checkKillDelay has a script that dies at once.
func (s site) checkKillDelay(launcher, setup string) {
	id := s.startTasks(launcher, setup, "-K", "60")
	s.Must("qdel " + id)
	s.checkSaved(id, "TERM")
}

func signalChecks() map[string]func(site) {
	checks := map[string]func(site){
		"suspended time is not walltime": checkSuspendedTime,
		"the warning before the walltime reaches every node": func(s site) {
			id := s.startTasks("pbsdsh", "trap : USR1", "-l", "walltime=600,signal=USR1@300")
			s.Manage("qalter -l walltime=300 " + id)
			s.checkSaved(id, "USR1")
		},
		"the end of the walltime leaves every node the kill delay": func(s site) {
			id := s.startTasks("pbsdsh", "", "-K", "60", "-l", "walltime=600")
			s.Manage("qalter -l walltime=1 " + id)
			s.checkSaved(id, "TERM")
			s.Equal("the exit status", "-11", s.Attr(id, "exit_status"))
		},
	}
	for launcher := range launchers {
		checks["qsig reaches each task once/"+launcher] = func(s site) { s.checkQsig(launcher, "") }
		checks["tasks get the kill delay/"+launcher] = func(s site) { s.checkKillDelay(launcher, "") }
	}
	return checks
}

func TestSignals(t *testing.T)      { runChecks(t, native, signalChecks()) }
func TestSlurmSignals(t *testing.T) { runChecks(t, slurm, signalChecks()) }

func (s site) suspendOrResume(verb, id string) {
	s.T.Helper()
	if s.Slurm == nil {
		s.Manage("qsig -s " + verb + " " + id)
	} else {
		s.Slurm.Must("scontrol " + verb + " $(squeue -h -o %i)")
	}
}

func checkSuspendedTime(s site) {
	const pause = 6 * time.Second
	submitted := time.Now()
	id := s.Submit(testbed.WaitsForGo, "-l", "walltime=600")
	check := func(when string) {
		s.T.Helper()
		used, _ := translate.Amount("walltime", s.Attr(id, "resources_used.walltime"))
		// Slurm counts in whole seconds.
		if most := time.Since(submitted) - pause + 2*time.Second; time.Duration(used)*time.Second > most {
			s.T.Errorf("%s the job has used %d s, want at most %v", when, used, most)
		}
	}
	s.Await("R", id)
	s.suspendOrResume("suspend", id)
	s.Await("S", id)
	time.Sleep(pause)
	check("while suspended")
	s.suspendOrResume("resume", id)
	s.Await("R", id)
	check("once resumed")
	s.Write("go", "")
	s.AwaitExit(id, "0")
	check("at its end")
}
