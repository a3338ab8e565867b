package scheduling

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// oneCore runs jobs one at a time, so that their order shows.
const oneCore = "n1 np=1"

// contest submits a job for each set of options while the only core is taken, calls meanwhile with their ids, and
// returns the positions of the jobs in the order in which they ran.
func contest(c *testbed.Cluster, meanwhile func(ids []string), options ...string) string {
	c.Must("rm -f go ran")
	blocker := c.Submit(testbed.WaitsForGo, "-A", "blocker")
	c.Await("R", blocker)
	var ids []string
	for i, words := range options {
		ids = append(ids, c.Submit(`printf `+string(rune('1'+i))+` >>"$PBS_O_WORKDIR/ran"`, strings.Fields(words)...))
	}
	if meanwhile != nil {
		meanwhile(ids)
	}
	c.Write("go", "")
	c.Await("C", ids...)
	return c.Read("ran")
}

// byAccount makes a percent of use outweigh any wait that a test could see.
const byAccount = "set server fairshare_account_weight = 1000"

func useCores(c *testbed.Cluster, options ...string) { c.Await("C", c.Submit("sleep 1", options...)) }

func TestLighterUserGoesFirst(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: oneCore})
	c.NeedOther()
	c.Await("R", c.Submit(testbed.WaitsForGo))
	heavy := c.Submit("true")
	light := strings.TrimSpace(
		c.RunOther("echo " + shellword.Join("until [ -e ~/go ]; do sleep 0.05; done") + " | qsub").Stdout)
	c.Write("go", "")
	testbed.Eventually(t, "the second user's job to start",
		func() bool { return strings.Contains(c.RunOther("qstat -f "+light).Stdout, "job_state = R") })
	c.Equal("the state of the earlier job", "Q", c.Attr(heavy, "job_state"))
}

func TestLighterAccountGoesFirstUnlessPolicySaysOtherwise(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: oneCore, Qmgr: byAccount})
	useCores(c, "-A", "heavy")
	c.Equal("the order", "21", contest(c, nil, "-A heavy", "-A light"))
	c.Qmgr("set server fairshare_targets = account:heavy:100")
	c.Equal("the order with a target", "21", contest(c, nil, "-A light", "-A heavy"))
	c.Qmgr("unset server fairshare_targets\nset server fairshare = False")
	c.Equal("the order without fair share", "12", contest(c, nil, "-A heavy", "-A light"))
}

func TestQueueAboveItsCeilingGoesLast(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: oneCore, Qmgr: `
		create queue other queue_type = Execution, enabled = True, started = True
		set server fairshare_queue_weight = 1000, fairshare_targets_only = True, fairshare_targets = queue:batch:1-`})
	c.Equal("the order", "21", contest(c, nil, "", "-q other"))
	c.Must(`diagnose -f | grep -A2 '^CLASS' | grep -E '^batch .* 1\.00- '`)
}

func TestUsageSurvivesACrash(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: oneCore, Qmgr: byAccount})
	useCores(c, "-A", "heavy")
	c.KillServer()
	c.Up()
	c.Equal("the order", "21", contest(c, nil, "-A heavy", "-A light"))
}

func TestRunningJobCountsAfterACrash(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: oneCore + "\nn2 np=1", Qmgr: byAccount})
	c.Await("R", c.Submit("sleep 600", "-A", "heavy"))
	c.KillServer()
	c.Up()
	c.Equal("the order", "21", contest(c, nil, "-A heavy", "-A light"))
}

func TestBackupCarriesUsage(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: oneCore, Qmgr: byAccount})
	useCores(c, "-A", "heavy")
	c.Manage("pbsgate backup saved")
	c.Await("C", c.Submit("sleep 2", "-A", "forgotten"))
	c.Manage("pbsgate down && pbsgate restore --force saved")
	c.Up()
	c.Equal("the order", "21", contest(c, nil, "-A heavy", "-A forgotten"))
}

func TestUsageOnSlurmCountsOnNativeNodes(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, Nodes: "local1 np=1", Qmgr: byAccount + `
		create queue remote queue_type = Execution, enabled = True, started = True, backend = hpc
		set queue batch backend = native`})
	useCores(c, "-A", "heavy", "-q", "remote")
	c.Equal("the order", "21", contest(c, nil, "-A heavy", "-A light"))
}

func TestQorderOutweighsWaitingTime(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: oneCore})
	c.Equal("the order", "21", contest(c, func(ids []string) {
		testbed.Eventually(t, "the clock to pass the first job's etime",
			func() bool { return c.Must("date +%s") > c.Must("qstat -x "+ids[0]+" | grep -oP '(?<=<etime>)[0-9]+'") })
		c.Must("qrls " + ids[1])
		etimes := func() []string { return []string{c.Attr(ids[0], "etime"), c.Attr(ids[1], "etime")} }
		before := etimes()
		c.Must("qorder " + strings.Join(ids, " "))
		c.KillServer()
		c.Up()
		c.Equal("the etimes", before, etimes())
	}, "", "-h"))
}

func TestQueuePriorityOutweighsAJobsOwn(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{
		Nodes: oneCore,
		Qmgr:  "create queue urgent queue_type = Execution, enabled = True, started = True, priority = 10",
	})
	c.Equal("the order", "4321", contest(c, nil, "-p -50", "", "-p 50", "-q urgent"))
}
