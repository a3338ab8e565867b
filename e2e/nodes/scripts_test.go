package nodes

import (
	"fmt"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

var oneNode = testbed.Options{Nodes: "n1 np=4"}

func TestSiteScriptsRunAroundTheJob(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	install(c, "prologue", "500", `echo "prologue $(id -u) $# $1 $2 $4 $6 $7 $(cat "$PBS_NODEFILE") ${MINE-unset}"`)
	install(c, "prologue.user", "755", `echo "prologue.user $(id -u)"`)
	install(c, "epilogue.user", "755", `echo "epilogue.user $(id -u)"; exit 1`)
	install(c, "epilogue", "500", `echo "epilogue $(id -u) $# $1 $4 ${7%%=*} $8 $9 ${10}"; exit 2`)
	id := c.Submit(`echo job; echo forged >"$PBS_NODEFILE"; exit 5`, "-N", "a;b", "-A", "lab", "-v", "MINE=1", "-j", "oe",
		"-o", "out")
	c.AwaitExit(id, "5")
	c.Equal("the output", fmt.Sprintf(`prologue %[1]d 8 %[3]s %[4]s a;b batch lab n1 unset
prologue.user %[2]d
job
epilogue.user %[2]d
epilogue %[1]d 11 %[3]s a;b cput batch lab 5
`, c.Manager.UID, c.User.UID, id, c.User.Name), c.Read("out"))
}

func TestFailedPrologueKeepsTheJobFromRunning(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	configure(c, "$prologalarm 1\n$logevent 255\n")
	c.Contains(nodeLog(c), "mom_priv/config:2: $logevent has no effect")
	for _, tt := range []struct{ mode, script, state, status, comment string }{
		{"700", "exit 1", "C", "-2", "prologue exited with status 1"},
		{"700", "exit 2", "H", "", "prologue exited with status 2"},
		{"700", "sleep 600", "H", "", "prologue took more than 1 s"},
	} {
		install(c, "prologue", tt.mode, tt.script)
		id := c.Submit(`touch "$PBS_O_WORKDIR/ran"`)
		c.Await(tt.state, id)
		c.Equal("the exit status after "+tt.script, tt.status, c.Attr(id, "exit_status"))
		c.Contains(c.Attr(id, "comment"), tt.comment)
	}
	c.Must("test ! -e ran")
}

func TestHealthCheckTakesANodeOutAndBack(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	running := startGated(c, "job")
	check := install(c, "check", "700", "#!/bin/sh\n. "+install(c, "verdict", "600", "exit 1"))
	configure(c, "$node_check_script "+check+"\n$status_update_time 1\n$down_on_error 1\n$node_check_timeout 3\n")

	install(c, "verdict", "600", "echo ERROR disk full")
	c.Until("pbsnodes n1 | grep 'message=ERROR disk full$' && pbsnodes -l down | grep n1")
	waiting := c.Submit("true")
	install(c, "verdict", "600", "sleep 600")
	c.Until("pbsnodes n1 | grep 'message=ERROR: the health check took more than 3 s'")
	c.Equal("the states", "RQ", c.Attr(running, "job_state")+c.Attr(waiting, "job_state"))
	c.Must("touch job.go")
	c.AwaitExit(running, "3")

	install(c, "verdict", "600", "echo no ERROR")
	c.AwaitExit(waiting, "0")
	install(c, "verdict", "600", "pbsnodes -o -N 'NHC: no fan' n1")
	c.Until("pbsnodes -n -l | grep 'n1 *offline *NHC: no fan'")
}

func TestHealthCheckAtAJobsStartAndEnd(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	install(c, "check", "700", "#!/bin/sh\n. "+install(c, "verdict", "600", "echo ERROR at start"))
	configure(c, "$node_check_script check\n$node_check_interval 0,jobstart,jobend\n$status_update_time 1\n")
	id := c.Submit(`cd "$PBS_O_WORKDIR"; touch started; until [ -e go ]; do sleep 0.1; done`)
	c.Until("pbsnodes n1 | grep 'message=ERROR at start'")
	c.Must("test ! -e started && pbsnodes n1 | grep 'state = free'")

	install(c, "verdict", "600", "true")
	c.AwaitFile("started")
	install(c, "verdict", "600", "echo ERROR at end")
	c.Must("touch go")
	c.AwaitExit(id, "0")
	c.Until("pbsnodes n1 | grep 'message=ERROR at end'")
}

func TestJobWaitsForTheSitesScratchDisk(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	scratch := c.Path("scratch")
	configure(c, "$TmpDir "+scratch+"/\r\n")
	install(c, "prologue", "700", `dirname "$TMPDIR"`)
	id := c.Submit(`touch "$TMPDIR/data"; dirname "$TMPDIR"; stat -c '%U %a' "$TMPDIR"`, "-o", "out")
	c.Until("pbsnodes n1 | grep \"message=.*cannot make the job's TMPDIR\"")
	c.Must("mkdir scratch")
	c.Manage("pbsnodes -c n1")
	c.AwaitExit(id, "0")
	c.Equal("the output", scratch+"\n"+scratch+"\n"+c.User.Name+" 700\n", c.Read("out"))
	c.Equal("what is left", "", c.Must("ls -A scratch"))
}

func TestSiteChoosesHowOutputAppearsAndWhichLimitsHold(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	configure(c, "$spool_as_final_name true\n$job_output_file_umask 022\n$ignmem true\n$ignvmem 1\n")
	id := c.Submit(`echo begun; until [ -s "$PBS_O_WORKDIR/out" ]; do sleep 0.05; done
dd if=/dev/zero of=/dev/null bs=64M count=1`, "-o", "out", "-l", "mem=16mb,vmem=16mb")
	c.AwaitExit(c.Submit("true", "-o", "private", "-W", "umask=077"), "0")
	c.AwaitExit(id, "0")
	c.Equal("the modes", "644\n600", c.Must("stat -c %a out private"))
}
