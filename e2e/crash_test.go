package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestJobsSurviveAKilledServer(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	lasting, brief := startGated(c, "lasting", 3, "-l", "nodes=1:ppn=4"), startGated(c, "brief", 5, "-l", "nodes=1:ppn=4")
	queued, held := c.Submit("exit 7", "-l", "nodes=2"), c.Submit("exit 9", "-h")
	dependent := c.Submit("exit 0", "-W", "depend=afternotok:"+brief)

	c.KillServer()
	c.Must("touch brief.go")
	c.AwaitFile("brief.out")
	c.Expect(c.Run("pbsgate status"), 3, "not running")

	c.Up()
	c.AwaitExit(brief, "5")
	c.AwaitExit(dependent, "0")
	c.Equal("the states", "RQH", c.Attr(lasting, "job_state")+c.Attr(queued, "job_state")+c.Attr(held, "job_state"))
	c.Must("touch lasting.go; qrls " + held)
	c.AwaitExit(lasting, "3")
	c.AwaitExit(queued, "7")
	c.AwaitExit(held, "9")
	c.Equal("output and runs", "before\nafter\nrun\nrun", c.Must("cat lasting.out lasting.runs brief.runs"))
	c.Equal("the next id", "5.head", c.Submit("true", "-h"))
}

func TestJobsSurviveAKilledNodeDaemon(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	onN1 := []string{"-l", "nodes=n1"}
	lasting := startGated(c, "lasting", 3, onN1...)
	brief := startGated(c, "brief", 5, onN1...)
	doomed := startGated(c, "doomed", 0, onN1...)
	c.Kill(c.PID(c.State.NodePIDFile("n1")), syscall.SIGKILL)
	c.Until("pbsnodes -l | grep n1")
	c.Must("touch brief.go; qdel " + doomed)
	c.AwaitFile("brief.out")
	c.Expect(c.Run("qstat -f -1 "+lasting), 0, "job_state = R", "n1 does not answer")
	elsewhere := c.Submit("true")
	c.AwaitExit(elsewhere, "0")
	c.Equal("the new job's host", "n2/0", c.Attr(elsewhere, "exec_host"))

	c.Up()
	c.AwaitExit(brief, "5")
	c.AwaitExit(doomed, "271")
	c.Must("touch lasting.go")
	c.AwaitExit(lasting, "3")
	c.Equal("runs", "run\n", c.Read("lasting.runs"))
}

func supervisorOf(c *testbed.Cluster, pid int) int {
	c.T.Helper()
	for pid > 1 {
		if testbed.ProcessStatus(pid, "Name") == "job-supervisor" {
			return pid
		}
		pid, _ = strconv.Atoi(testbed.ProcessStatus(pid, "PPid"))
	}
	c.T.Fatal("the script has no supervisor above it")
	return 0
}

func TestJobOfAKilledSupervisorIsLostAndLeavesNothing(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	id := c.Submit(`touch "$TMPDIR/scratch"; echo "$TMPDIR" >"$PBS_O_WORKDIR/tmpdir"; `+testbed.Gated("job", 0), "-l",
		"nodes=n1:ppn=4")
	c.AwaitFile("job.pid")
	c.Until("grep -q before .*.OU")
	next, script := c.Submit("true", "-l", "nodes=n1"), c.PID(c.Path("job.pid"))
	c.Kill(supervisorOf(c, script), syscall.SIGKILL)
	c.AwaitExit(id, "-4")
	c.AwaitGone(script)
	c.AwaitExit(next, "0")
	c.Expect(c.Run(`ls "$(cat tmpdir)"`), 2, "No such file")
	c.Expect(c.Run("qstat -f -1 "+id), 0, "supervisor on n1 was killed", "is kept as n1:")
	c.AwaitFile("STDIN.o0")
	c.Equal("the output so far and the runs", "before\nrun", c.Must("cat STDIN.o0 job.runs"))
}

func TestShutdownOfASisterRequeuesTheWholeJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Write("task", `echo $$ >"$1.new"; mv "$1.new" "$1"; exec sleep 600`)
	id := c.Submit(`cd "$PBS_O_WORKDIR"; echo run >>runs; test -e task.pid || pbsdsh -n 1 sh "$PWD/task" "$PWD/task.pid"`,
		"-l", "nodes=n1+n2")
	c.AwaitFile("task.pid")
	c.Kill(supervisorOf(c, c.PID(c.Path("task.pid"))), syscall.SIGTERM)
	c.AwaitExit(id, "0")
	c.Equal("the runs", "run\nrun\n", c.Read("runs"))
}

func TestUnreadableStateIsRefusedAndLeftAlone(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	id := c.Submit("exit 3", "-h")
	stamp := filepath.Join(c.State.Node("n1"), "version")
	for _, tt := range []struct{ path, content, complaint string }{
		{c.State.Layout(), `{"version": 99}`, "cluster.json has format 99"},
		{stamp, "99\n", "n1 has format 99"},
		{stamp, "\x00\x00", "version is damaged"},
	} {
		c.Manage("pbsgate down")
		sound, err := os.ReadFile(tt.path)
		c.Check(err)
		c.Check(os.WriteFile(tt.path, []byte(tt.content), 0o600))
		c.Expect(c.RunManager("pbsgate up"), 1, tt.complaint)
		after, err := os.ReadFile(tt.path)
		c.Check(err)
		c.Equal(tt.path, tt.content, string(after))
		c.Check(os.WriteFile(tt.path, sound, 0o600))
	}
	c.Up()
	c.Must("qrls " + id)
	c.AwaitExit(id, "3")
}
