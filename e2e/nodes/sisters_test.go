package nodes

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// journaled makes the file "journal", which the site's scripts and the job all append to.
func journaled(c *testbed.Cluster) string {
	c.Must("touch journal; chmod 666 journal")
	return "exec >>" + c.Path("journal") + "\n"
}

func TestSisterRunsItsScriptsAroundTheJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	journal := journaled(c)
	for name, more := range map[string]string{
		"prologue.parallel": `$1 $PBS_MSHOST $(cat "$PBS_NODEFILE") "$PBS_O_WORKDIR"`, "prologue.user.parallel": "",
		"prologue": "", "epilogue.precancel": "$1", "epilogue": "${10}", "epilogue.user.parallel": "",
		"epilogue.parallel": "${10}",
	} {
		install(c, name, "755", journal+"echo "+name+" $(id -u) $PBS_NODENUM "+more)
	}
	id := c.Submit(journal+`trap 'echo TERM; exit 7' TERM; echo job; touch "$PBS_O_WORKDIR/begun"
while :; do sleep 0.1; done`, "-l", "nodes=n1+n2", "-K", "60")
	c.AwaitFile("begun")
	c.Must("qdel " + id)
	c.AwaitExit(id, "7")
	c.Equal("the journal", fmt.Sprintf(`prologue.parallel %[1]d 1 %[3]s n1 n1 n2 %[4]s
prologue.user.parallel %[2]d 1
prologue %[1]d 0
job
epilogue.precancel %[2]d 0 %[3]s
TERM
epilogue %[1]d 0 7
epilogue.user.parallel %[2]d 1
epilogue.parallel %[1]d 1 7
`, c.Manager.UID, c.User.UID, id, c.User.Work), c.Read("journal"))
}

func TestJobOutlivesCrashesWhileItsSisterJoins(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	journal := journaled(c)
	install(c, "prologue.parallel", "700",
		fmt.Sprintf("touch %s; until [ -e %s ]; do sleep 0.05; done", c.Path("joining"), c.Path("go")))
	install(c, "epilogue.parallel", "700", journal+"echo left ${10}")
	id := c.Submit(journal+"echo job; exit 5", "-l", "nodes=n1+n2")
	c.AwaitFile("joining")
	c.KillServer()
	c.Kill(daemon(c), syscall.SIGKILL)
	c.Up()
	// Without its sister the job goes back in line, and what the sister had of it is killed.
	c.Until("! pbsnodes -l down | grep .")
	c.Kill(c.PID(c.State.NodePIDFile("n2")), syscall.SIGKILL)
	c.Until("pbsnodes -l down | grep n2")
	c.Must("rm joining")
	c.Up()
	c.AwaitFile("joining")
	c.Must("touch go")
	c.AwaitExit(id, "5")
	c.Equal("the journal", "job\nleft 5\n", c.Read("journal"))
}
