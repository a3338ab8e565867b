package failover

import (
	"os"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestAHostThatJoinedOneServerFollowsTheOthers(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true, Qmgr: "set server listen = 127.0.0.11:0"})
	state := c.State + "-c1"
	there := "export " + home.Variable + "=" + shellword.Join(string(state)) + "; "
	c.Manage(there + "pbsgate join " + c.Manage("pbsgate hosts invite c1"))
	startDaemon := func() (kill func()) {
		daemon := c.Command(t.Context(), c.Manager, there+"exec pbsgate node")
		c.Check(daemon.Start())
		kill = func() {
			_ = daemon.Process.Kill()
			_ = daemon.Wait()
		}
		t.Cleanup(kill)
		c.Until(there + "pbsnodes -l up | grep ^c1")
		return kill
	}
	killDaemon := startDaemon()
	c.Write("job.sh", testbed.Gated("job", 3))
	blocked := inBackground(c, "qsub", there+"qsub -W block=true -o job.out job.sh")
	c.AwaitFile("job.pid")
	first := c.Leader()
	c.AddServer("second")
	c.AwaitText(state.Membership(), addressOf(c, c.AddServer("third")))

	first.Freeze()
	held := c.Must(there + "echo true | qsub -h")
	c.Must("touch job.go")
	c.Equal("the status of the job that began with one server", "3", blocked())
	c.Equal("its runs and output", "run\nbefore\nafter\n", c.Read("job.runs")+c.Read("job.out"))

	// The next daemon has only what this one has stored.
	killDaemon()
	first.Kill()
	c.Check(os.Remove(state.Servers()))
	startDaemon()
	c.Must(there + "qrls " + held)
	c.Until(there + "qstat -f " + held + " | grep 'exit_status = 0'")
	checkOneEndEach(c, c.Must("head -n 1 qsub.said"), held)
	first.Start()
}
