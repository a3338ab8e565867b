package slurm

import (
	"fmt"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// sitePlugin refuses two jobs, and takes over the name and comment of a third.
const sitePlugin = `
function slurm_job_submit(job, partitions, uid)
  if job.name == "bad" then slurm.log_user("name a project"); return slurm.ERROR end
  if job.name == "odd" then return 8001 end
  if job.name == "taken" then job.name = "site"; job.comment = "the site's own" end
  return slurm.SUCCESS
end
function slurm_job_modify(change, job, partitions, uid)
  if job.name == "site" and change.comment ~= nil then return slurm.ERROR end
  return slurm.SUCCESS
end`

// production has slurmdbd, enforced limits, a submit plugin, preemption, and its commands off the default PATH.
var production = testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{
	Accounting: true, Plugin: sitePlugin, OffPath: true,
	Conf: "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE",
	Edit: "s/^PartitionName=long .*/& GraceTime=30 PriorityTier=1/; s/^PartitionName=short .*/& PriorityTier=2/",
}}

func TestSlurmAtAProductionSite(t *testing.T) {
	inOneCluster(t, production,
		step{"a plugin's refusal ends that job alone", pluginRefuses},
		step{"a job whose name and comment a plugin keeps is followed and obeys", pluginTakesOver},
		step{"MaxSubmitJobs delays only the jobs over it", limitsSubmissions},
		step{"a job may have just the most time, and no more", limitsSize},
		step{"usage is live and covers all nodes", usageIsLive},
		step{"preemption with a grace time requeues", preemptionRequeues},
		step{"doctor runs a job", func(c *testbed.Cluster) {
			c.Expect(c.RunManager("pbsgate doctor --job --user "+c.User.Name+" | grep 'job of\\|qdel of'"), 0,
				"ok    hpc: job of "+c.User.Name, "n1/0+n2/0", "ok    hpc: qdel of "+c.User.Name)
		}},
	)
}

func pluginRefuses(c *testbed.Cluster) {
	bad, odd, good := c.Submit("true", "-N", "bad"), c.Submit("true", "-N", "odd"), c.Submit("true")
	c.AwaitExit(good, "0")
	for _, id := range []string{bad, odd} {
		c.AwaitExit(id, "-1")
		c.Contains(c.Attr(id, "comment"), "Not run: Slurm refused", "submit plugin")
	}
}

func pluginTakesOver(c *testbed.Cluster) {
	const script = `cd "$PBS_O_WORKDIR"; trap 'touch got' USR1; trap 'exit 5' TERM; touch up; while :; do sleep 0.1; done`
	id := c.Submit(script, "-N", "taken")
	c.AwaitFile("up")
	c.Await("R", id)
	c.Equal("the comment", "the site's own", c.Slurm.Field(c.Attr(id, "slurm_job_id"), "%k"))
	c.Must("qsig -s USR1 " + id)
	c.AwaitFile("got")
	c.Must("qdel " + id)
	c.AwaitExit(id, "5")
}

// limit sets one of the first user's limits in Slurm until the test ends.
func limit(c *testbed.Cluster, name, value string) {
	set := func(value string) {
		c.Slurm.Must(fmt.Sprintf("sacctmgr -i modify user %s set %s=%s", c.User.Name, name, value))
		// The controller learns of it from slurmdbd.
		testbed.Eventually(c.T, name+" to be "+value, func() bool {
			shown := c.Slurm.Run(
				"scontrol show assoc_mgr flags=assoc users=" + c.User.Name + " | grep -E ' " + name + "(PJ)?=[0-9]'")
			return (shown.Status == 0) == (value != "-1")
		})
	}
	set(value)
	c.T.Cleanup(func() { set("-1") })
}

func limitsSubmissions(c *testbed.Cluster) {
	limit(c, "MaxSubmitJobs", "2")
	var ids []string
	for i := range 7 {
		ids = append(ids, c.Submit(waitsForGo, "-N", fmt.Sprint("j", i)))
	}
	c.Await("R", ids[:2]...)
	awaitComment(c, ids[6], "Not Running: Slurm refuses it for now: Job violates accounting/QOS policy")
	other := c.MustAs(c.Other, "echo true | qsub")
	c.AwaitExit(other, "0")
	c.Must("qdel " + ids[0] + " " + ids[3])
	c.Await("R", ids[2])
	c.Must("touch go")
	for _, id := range []string{ids[1], ids[2], ids[4], ids[5], ids[6]} {
		c.AwaitExit(id, "0")
	}
}

func limitsSize(c *testbed.Cluster) {
	limit(c, "MaxWall", "10")
	c.AwaitExit(c.Submit("true", "-l", "walltime=10:00"), "0")
	c.Slurm.Must("sacctmgr -i modify qos normal set flags=DenyOnLimit")
	testbed.Eventually(c.T, "the flag", func() bool {
		return c.Slurm.Run("setpriv --reuid "+c.User.Name+" sbatch -H -t 11 -o /dev/null --wrap true").Status != 0
	})
	most, more := c.Submit("true", "-l", "walltime=10:00"), c.Submit("true", "-l", "walltime=11:00")
	c.AwaitExit(most, "0")
	c.AwaitExit(more, "-1")
	c.Contains(c.Attr(more, "comment"), "asks for more than its account or QOS may have")
}

// holds keeps about 100 MiB, uses two seconds of CPU time, and waits for the file "go". The process that uses the time
// stays, since Slurm never sees what one used between its last sample and its exit.
const holds = `#!/bin/sh
exec dd if=/dev/zero bs=100M count=1 2>/dev/null | {
until read -r stat </proc/self/stat && set -- $stat && [ $((${14} + ${15})) -ge 210 ]; do :; done
until [ -e go ]; do sleep 0.1; done; }
`

func usageIsLive(c *testbed.Cluster) {
	c.Write("holds", holds)
	id := c.Submit(`cd "$PBS_O_WORKDIR"; srun ./holds; true`, "-l", "nodes=2")
	testbed.Eventually(c.T, "both nodes' usage",
		func() bool { return c.UsedKiB(id) > 200<<10 && c.Attr(id, "resources_used.cput") >= "00:00:04" })
	c.Must("touch go")
	c.AwaitExit(id, "0")
	if size, cput := c.UsedKiB(id), c.Attr(id, "resources_used.cput"); size > 290<<10 || cput > "00:00:06" {
		c.T.Errorf("the job is said to have used %d KiB and %s", size, cput)
	}
}

func preemptionRequeues(c *testbed.Cluster) {
	const script = `cd "$PBS_O_WORKDIR"; [ -e up ] && exit 0; srun -n1 -N1 sh -c 'touch up; sleep 200'; echo goes on`
	id := c.Submit(script, "-r", "y", "-l", "nodes=2:ppn=4")
	c.AwaitFile("up")
	c.Slurm.Sbatch(c.Other, "true", "-p", "short", "-N2", "-n8")
	c.AwaitExit(id, "0")
	c.Equal("the starts", "2", c.Attr(id, "start_count"))
}

func TestSlurmAccountingKnowsWhatTheControllerHasForgotten(t *testing.T) {
	c := testbed.StartParallel(t,
		testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{Accounting: true, Conf: "MinJobAge=2"}})
	parent := c.Slurm.Sbatch(c.User, "until [ -e go ]; do sleep 0.1; done")
	child := c.Submit("true", "-W", "depend=afterok:"+parent+"@hpc")
	own := c.Submit(waitsForGo)
	c.Await("R", own)
	c.KillServer()
	c.Must("touch go")
	awaitInSlurm(c, "scontrol show job", noJobs)
	c.Must("rm ~/.pbsgate/results/*")
	c.Up()
	c.AwaitExit(own, "0")
	c.AwaitExit(child, "0")
}

func TestSlurmFederationLeavesNoHeldJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{Accounting: true}})
	c.Slurm.Must("sacctmgr -i add federation fed clusters=testbed")
	testbed.Eventually(t, "federated ids", func() bool { return len(c.Slurm.Sbatch(c.User, "true")) > len("1000000") })
	id := c.Submit("exit 3")
	// Later releases of slurmrestd cannot name such a job.
	if c.Slurm.Version < "23.11" {
		c.AwaitExit(id, "3")
		deleted := c.Submit(waitsForGo)
		c.AwaitFile("up.STDIN")
		c.Must("qdel " + deleted)
		c.AwaitExit(deleted, "271")
	} else {
		c.AwaitExit(id, "-1")
		c.Contains(c.Attr(id, "comment"), "federation")
	}
	awaitEmptySlurm(c)
}
