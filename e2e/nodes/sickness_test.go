package nodes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const failsOnN1 = `[ "$PBS_MSHOST" != n1 ] || exit 2`

func awaitStates(c *testbed.Cluster, array, state string, count int) {
	c.T.Helper()
	c.Until(fmt.Sprintf("test $(qstat -t '%s' | grep -c ' %s ') = %d", array, state, count))
}

func TestNodeWhosePrologueKeepsFailingIsTakenOutOfService(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	install(c, "prologue", "700", failsOnN1)
	array := c.Submit(`head -n 1 "$PBS_NODEFILE" >>"$PBS_O_WORKDIR/ran"`, "-t", "1-40")
	awaitStates(c, array, "C", 40)
	c.Equal("where the jobs ran", strings.Repeat("n2\n", 40), c.Read("ran"))
	c.Equal("the nodes that are down", "n1", c.Must("pbsnodes -l down | cut -d' ' -f1"))
	c.Contains(c.Must("pbsnodes n1"), "message=ERROR: jobs keep failing to start: ", "prologue exited with status 2")

	install(c, "prologue", "700", "true")
	c.Equal("the nodes that are down after pbsnodes -c", "", c.Manage("pbsnodes -c n1 && pbsnodes -l down"))
	c.AwaitExit(c.Submit("true", "-l", "nodes=n1"), "0")
}

func TestJobWaitsForABusyNodeRatherThanBeHeld(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	startGated(c, "busy", "-l", "nodes=n2:ppn=4")
	install(c, "prologue", "700", failsOnN1)
	id := c.Submit("true")
	c.Until(
		"qstat -f -1 " + id + " | grep 'comment = .*waiting for another node.*node n1: .*prologue exited with status 2'")
	c.Contains(c.Must("pbsnodes n1"), "state = free", "message=the last job failed to start")
	c.Must("touch busy.go")
	c.AwaitExit(id, "0")
}

func TestJobWithOneNodeStartsOnceThatIsMended(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	install(c, "prologue", "700", failsOnN1)
	id := c.Submit("true", "-l", "nodes=n1")
	c.Until("pbsnodes n1 | grep 'message=the last job failed to start'")
	install(c, "prologue", "700", "true")
	c.AwaitExit(id, "0")
	c.Until("! pbsnodes n1 | grep message=")
}

func TestUserWhomThePrologueRejectsTakesNoNodeOutOfService(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	install(c, "prologue", "700", `[ "$4" = good ] || exit 2`)
	pinned, array := c.Submit("true", "-t", "1-4", "-l", "nodes=n1"), c.Submit("true", "-t", "1-8")
	awaitStates(c, array, "H", 8)
	awaitStates(c, pinned, "Q", 4)
	c.Equal("the nodes that are down", "", c.Must("pbsnodes -l down"))
	c.AwaitExit(c.Submit("true", "-N", "good", "-l", "nodes=2:ppn=4"), "0")
}

func TestUnsafePrologueIsTheNodesFault(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	install(c, "prologue", "720", "true")
	array := c.Submit("true", "-t", "1-8")
	c.Until("pbsnodes n1 | grep 'message=ERROR: jobs keep failing to start: .*nobody else can write'")
	awaitStates(c, array, "Q", 8)
}
