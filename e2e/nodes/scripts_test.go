package nodes

import (
	"fmt"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

var oneNode = testbed.Options{Nodes: "n1 np=4"}

func TestSiteScriptsRunAroundTheJob(t *testing.T) {
	s := newSite(t, oneNode)
	s.install("prologue", "500", `echo "prologue $(id -u) $# $1 $2 $4 $6 $7 $(cat "$PBS_NODEFILE") ${MINE-unset}"`)
	s.install("prologue.user", "755", `echo "prologue.user $(id -u)"`)
	s.install("epilogue.user", "755", `echo "epilogue.user $(id -u)"; exit 1`)
	s.install("epilogue", "500", `echo "epilogue $(id -u) $# $1 $4 ${7%%=*} $8 $9 ${10}"; exit 2`)
	id := s.Submit(`echo job; echo forged >"$PBS_NODEFILE"; exit 5`, "-N", "a;b", "-A", "lab", "-v", "MINE=1", "-j", "oe", "-o", "out")
	s.awaitExit(id, "5")
	s.Equal("the output", fmt.Sprintf(`prologue %[1]d 8 %[3]s %[4]s a;b batch lab n1 unset
prologue.user %[2]d
job
epilogue.user %[2]d
epilogue %[1]d 11 %[3]s a;b cput batch lab 5
`, s.Manager.UID, s.User.UID, id, s.User.Name), s.Read("out"))
}

func TestFailedPrologueKeepsTheJobFromRunning(t *testing.T) {
	s := newSite(t, oneNode)
	s.configure("$prologalarm 1\n$logevent 255\n")
	s.Contains(s.nodeLog(), "mom_priv/config:2: $logevent has no effect")
	for _, tt := range []struct{ mode, script, state, status, comment string }{
		{"700", "exit 1", "C", "-2", "prologue exited with status 1"},
		{"700", "exit 2", "H", "", "prologue exited with status 2"},
		{"700", "sleep 600", "H", "", "prologue took more than 1 s"},
		{"720", "exit 0", "H", "", "nobody else can write"},
	} {
		s.install("prologue", tt.mode, tt.script)
		id := s.Submit(`touch "$PBS_O_WORKDIR/ran"`)
		s.Await(tt.state, id)
		s.Equal("the exit status after "+tt.script, tt.status, s.Attr(id, "exit_status"))
		s.Contains(s.Attr(id, "comment"), tt.comment)
	}
	s.Must("test ! -e ran")
}

func TestHealthCheckTakesANodeOutAndBack(t *testing.T) {
	s := newSite(t, oneNode)
	running := s.startGated("job")
	check := s.install("check", "700", "#!/bin/sh\n. "+s.install("verdict", "600", "exit 1"))
	s.configure("$node_check_script " + check + "\n$status_update_time 1\n$down_on_error 1\n$node_check_timeout 3\n")

	s.install("verdict", "600", "echo ERROR disk full")
	s.until("pbsnodes n1 | grep 'message=ERROR disk full$' && pbsnodes -l down | grep n1")
	waiting := s.Submit("true")
	s.install("verdict", "600", "sleep 600")
	s.until("pbsnodes n1 | grep 'message=ERROR: the health check took more than 3 s'")
	s.Equal("the states", "RQ", s.Attr(running, "job_state")+s.Attr(waiting, "job_state"))
	s.Must("touch job.go")
	s.awaitExit(running, "3")

	s.install("verdict", "600", "echo no ERROR")
	s.awaitExit(waiting, "0")
	s.install("verdict", "600", "pbsnodes -o -N 'NHC: no fan' n1")
	s.until("pbsnodes -n -l | grep 'n1 *offline *NHC: no fan'")
}

func TestHealthCheckAtAJobsStartAndEnd(t *testing.T) {
	s := newSite(t, oneNode)
	s.install("check", "700", "#!/bin/sh\n. "+s.install("verdict", "600", "echo ERROR at start"))
	s.configure("$node_check_script check\n$node_check_interval 0,jobstart,jobend\n$status_update_time 1\n")
	id := s.Submit(`cd "$PBS_O_WORKDIR"; touch started; until [ -e go ]; do sleep 0.1; done`)
	s.until("pbsnodes n1 | grep 'message=ERROR at start'")
	s.Must("test ! -e started && pbsnodes n1 | grep 'state = free'")

	s.install("verdict", "600", "true")
	s.AwaitFile("started")
	s.install("verdict", "600", "echo ERROR at end")
	s.Must("touch go")
	s.awaitExit(id, "0")
	s.until("pbsnodes n1 | grep 'message=ERROR at end'")
}

func TestASupervisorPassesNothingOnToItsNextJob(t *testing.T) {
	t.Parallel()
	c := testbed.Start(t, testbed.Options{Nodes: "n1 np=1"})
	first := c.Submit(`echo $PPID >"$PBS_O_WORKDIR/first"; setsid sleep 1000 & timeout 2 sh -c 'while :; do :; done'; exit 3`, "-v", "SECRET=x")
	second := c.Submit(`echo $PPID "${SECRET-none}" $(pgrep -c -P $PPID) >"$PBS_O_WORKDIR/second"`)
	c.Await("C", first, second)
	c.Contains(c.Read("second"), c.Must("cat first")+" none 1\n")
	c.Equal("the second job's status and CPU time", "0 00:00:00", c.Attr(second, "exit_status")+" "+c.Attr(second, "resources_used.cput"))
}
