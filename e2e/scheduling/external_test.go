package scheduling

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

const schedulingOff = "set server scheduling = False"

// startExampleScheduler runs examples/scheduler as the manager until the test ends.
func startExampleScheduler(t *testing.T, c *testbed.Cluster) {
	t.Helper()
	build := exec.Command("go", "build", "-buildvcs=false", "-o", c.Path("scheduler"), "../../examples/scheduler")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	var said strings.Builder
	cmd := c.Command(t.Context(), c.Manager, `exec ./scheduler "$PBSGATE_HOME/server.sock"`)
	cmd.Stderr = &said
	c.Check(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait()
		if t.Failed() {
			t.Log("the scheduler said:\n" + said.String())
		}
	})
}

func TestTheExampleSchedulerRunsACluster(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: schedulingOff})
	long := c.Submit("true", "-l", "nodes=2:ppn=4,walltime=2:00:00")
	short := c.Submit(testbed.WaitsForGo, "-l", "nodes=2:ppn=3,walltime=10:00")
	startExampleScheduler(t, c)
	c.Await("R", short)
	c.Equal("the state of the older but longer job", "Q", c.Attr(long, "job_state"))

	// The scheduler would choose n1, which the server refuses.
	picky := c.Submit("true", "-l", "nodes=1:bigmem")
	c.Await("C", picky)
	c.Equal("the place of a job that needs a property", "n2/3", c.Attr(picky, "exec_host"))

	c.KillServer()
	c.Up()
	dependent := c.Submit("true", "-l", "procs=6", "-W", "depend=afterok:"+short)
	array := c.Submit(`cd "$PBS_O_WORKDIR"; mkdir alone && echo "$PBS_ARRAYID" >>ran && rmdir alone`, "-t", "1-3%1")
	c.Write("go", "")
	c.Await("C", long, dependent, array)
	c.Equal("the elements that ran, one at a time", "1\n2\n3\n", c.Must("sort ran")+"\n")
	c.Equal("the exit statuses", "0 0", c.Attr(long, "exit_status")+" "+c.Attr(dependent, "exit_status"))
}

func TestAFailedPlacementLeavesTheJobQueued(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: schedulingOff})
	c.Manage("qrun -H n1 " + c.Submit(testbed.WaitsForGo))
	id := c.Submit("true", "-l", "nodes=1:ppn=4")
	for _, host := range []string{"n1", "nowhere"} {
		c.Refused(c.RunManager("qrun -H "+host+" "+id), "Not started by qrun")
		c.Equal("the state after a try on "+host, "Q", c.Attr(id, "job_state"))
	}
	c.Manage("qrun -H n2 " + id)
	c.Equal("the place", "n2/0-3", c.Attr(id, "exec_host"))
}

func TestQrunKeepsToAnArraysSlotLimit(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: schedulingOff})
	array := c.Submit(testbed.WaitsForGo, "-t", "1-2%1")
	c.Manage("qrun " + shellword.Join(strings.Replace(array, "[]", "[2]", 1)))
	c.Refused(c.RunManager("qrun "+shellword.Join(strings.Replace(array, "[]", "[1]", 1))), "slot limit")
}

func TestQrunPlacesAJobAsItsHostListSays(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: schedulingOff})
	for _, tt := range []struct{ resources, hosts, want string }{
		{"nodes=2:ppn=2", "n2+n1", "n2/0-1+n1/0-1"},
		{"nodes=1:ppn=3+1", "n2:ppn=3+n1:ppn=1", "n2/0-2+n1/0"},
		{"procs=4", "n2/0+n1/0-1+n1/2", "n2/0+n1/0-2"},
		{"procs=3", "n2", "n2/0-2"},
	} {
		id := c.Submit("true", "-l", tt.resources)
		c.Manage("qrun -H " + tt.hosts + " " + id)
		c.Await("C", id)
		c.Equal("the place of "+tt.resources+" on "+tt.hosts, tt.want, c.Attr(id, "exec_host"))
	}
	id := c.Submit("true", "-l", "nodes=1:ppn=2")
	for hosts, cause := range map[string]string{
		"n1/0": "do not add up", "n1/0-2": "do not add up", "n1/0+n2/0": "do not add up", "n1:2": "no entry of a host list",
	} {
		c.Refused(c.RunManager("qrun -H "+hosts+" "+id), cause)
	}
}
