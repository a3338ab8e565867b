package slurm

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestSlurmPendingJobsChangeInPlace(t *testing.T) {
	inOneCluster(t, withQueue("quick", "short"),
		step{"qalter and qmove keep the id, the age and the dependents", altersInPlace},
		step{"qhold and a new shape keep the id, also across a restart", holdsInPlace},
		step{"a private change is submitted anew", altersPrivately},
		step{"a forged change is not obeyed", refusesForgery},
		step{"Slurm's own holds show, and qrls lifts them or says why not", showsHolds},
		step{"a time limit that is changed in Slurm holds", takesLimits},
		step{"a held job gives way under max_jobs and max_user_run", heldJobsGiveWay},
	)
}

// fill takes all cores with a job from sbatch, until the file "go" is there.
func fill(c *testbed.Cluster) string {
	id := c.Slurm.Sbatch(c.User, "until [ -e go ]; do sleep 0.1; done", "-N2", "-n8", "-J", "filler")
	c.Slurm.AwaitField(id, "%T", "RUNNING")
	return id
}

// submitPending returns a job's id, and its id in Slurm.
func submitPending(c *testbed.Cluster, script string, options ...string) (id, slurmID string) {
	id = c.Submit(script, options...)
	awaitComment(c, id, "pending in Slurm, for the reason")
	return id, c.Attr(id, "slurm_job_id")
}

func altersInPlace(c *testbed.Cluster) {
	fill(c)
	id, slurmID := submitPending(c,
		`echo $PBS_JOBNAME $PBS_QUEUE $PBS_WALLTIME $SLURM_JOB_PARTITION $SLURM_MEM_PER_NODE; echo error >&2`)
	dependent := c.Slurm.Sbatch(c.User, "touch followed", "-d", "afterok:"+slurmID)
	age := func() string { return c.Slurm.Must("squeue -h -j " + slurmID + " -O AccrueTime") }
	before := age()
	c.Must("qalter -m e " + id + " && qalter -l walltime=600,mem=300mb -N renamed " + id)
	c.Must("qalter -j oe -o new.out " + id + " && qmove quick " + id)
	c.Equal("the age", before, age())
	c.Equal("Slurm's limit", "11:00", c.Slurm.Field(slurmID, "%l"))
	c.Must("touch go")
	c.AwaitExit(id, "0")
	c.Equal("Slurm's id", slurmID, c.Attr(id, "slurm_job_id"))
	c.Equal("the output", "renamed quick 600 short 300\nerror\n", c.Read("new.out"))
	c.Slurm.AwaitField(dependent, "%T", "COMPLETED")
}

func holdsInPlace(c *testbed.Cluster) {
	filler := fill(c)
	id, slurmID := submitPending(c, `echo $PBS_NP $(srun hostname | sort)`, "-j", "oe", "-o", "out")
	c.Must("qalter -l nodes=1:ppn=3 " + id + " && qhold " + id)
	c.Equal("the reason", "JobHeldUser", c.Slurm.Field(slurmID, "%r"))
	c.Must("qalter -l nodes=2:ppn=2 " + id + " && touch go")
	c.Restart()
	c.Slurm.AwaitField(filler, "%T", "COMPLETED")
	c.AwaitExit(c.Submit("true"), "0")
	c.Equal("the state", "H", c.Attr(id, "job_state"))
	c.Must("qrls " + id)
	c.AwaitExit(id, "0")
	c.Equal("Slurm's id", slurmID, c.Attr(id, "slurm_job_id"))
	c.Equal("the output", "4 n1 n1 n2 n2\n", c.Read("out"))
}

func altersPrivately(c *testbed.Cluster) {
	fill(c)
	id, slurmID := submitPending(c, "echo $SHELL", "-o", "out")
	c.Must("qalter -S /bin/sh " + id + " && touch go")
	c.AwaitExit(id, "0")
	c.Equal("the output", "/bin/sh\n", c.Read("out"))
	c.Equal("the first job", "CANCELLED", c.Slurm.Field(slurmID, "%T"))
}

func refusesForgery(c *testbed.Cluster) {
	fill(c)
	id, slurmID := submitPending(c, "echo $PBS_JOBNAME", "-o", "out")
	c.Must("qalter -N renamed " + id)
	comment := c.Slurm.Field(slurmID, "%k")
	forged := comment[:strings.LastIndex(comment, ":")+1] + c.Must("echo touch "+c.Path("forged")+" | gzip | base64 -w0")
	c.Slurm.Must("scontrol update job=" + slurmID + " comment='" + forged + "'")
	c.Must("touch go")
	c.AwaitExit(id, "0")
	c.Equal("the output", "renamed\n", c.Read("out"))
	c.Expect(c.Run("test -e forged"), 1)
}

func showsHolds(c *testbed.Cluster) {
	fill(c)
	id, slurmID := submitPending(c, "true")
	c.Slurm.Must("scontrol uhold " + slurmID)
	c.Await("H", id)
	c.Restart()
	// By the time that another job has got this far, the server has looked at the first.
	submitPending(c, "true")
	c.Equal("the hold", "u JobHeldUser", c.Attr(id, "Hold_Types")+" "+c.Slurm.Field(slurmID, "%r"))
	c.Must("qrls " + id)
	c.Equal("the state", "Q", c.Attr(id, "job_state"))
	c.Slurm.Must("scontrol hold " + slurmID)
	c.Refused(c.Run("qrls "+id), "an administrator holds the job in Slurm")
	c.Await("H", id)
	c.Equal("the hold", "s", c.Attr(id, "Hold_Types"))
	c.Manage("qrls -h s " + id + " && touch go")
	c.AwaitExit(id, "0")
	c.Equal("Slurm's id", slurmID, c.Attr(id, "slurm_job_id"))
}

func takesLimits(c *testbed.Cluster) {
	fill(c)
	id, slurmID := submitPending(c, `cd "$PBS_O_WORKDIR"; echo $PBS_WALLTIME >up; until [ -e end ]; do sleep 0.1; done`,
		"-l", "walltime=1")
	c.Slurm.Must("scontrol update job=" + slurmID + " TimeLimit=20")
	c.Until("qstat -f " + id + " | grep 'walltime = 00:20:00'")
	c.Slurm.AwaitField(slurmID, "%l", "20:00")
	testbed.Eventually(c.T, "the amendment",
		func() bool { return strings.Contains(c.Slurm.Field(slurmID, "%k"), "amend:") })
	c.Must("touch go")
	c.AwaitFile("up")
	c.Await("R", id)
	c.Manage("qalter -l walltime=15 " + id)
	c.Slurm.Must("scontrol update job=" + slurmID + " TimeLimit=30")
	c.Until("qstat -f " + id + " | grep 'List.walltime = 00:30:00'")
	testbed.Eventually(c.T, "the old limit to pass", func() bool {
		return c.Attr(id, "resources_used.walltime") > "00:00:17" || c.Attr(id, "job_state") == "C"
	})
	c.Must("touch end")
	c.AwaitExit(id, "0")
	c.Equal("the walltime at the start", "1200\n", c.Read("up"))
}

func heldJobsGiveWay(c *testbed.Cluster) {
	for _, setting := range []string{"server max_user_run", "backend hpc max_jobs"} {
		c.Qmgr("set " + setting + " = 1")
		fill(c)
		held, _ := submitPending(c, "true")
		next := c.Submit("true")
		c.Must("qhold " + held + " && touch go")
		c.AwaitExit(next, "0")
		c.Must("qrls " + held + " && rm go")
		c.AwaitExit(held, "0")
		c.Qmgr("unset " + setting)
	}
}
