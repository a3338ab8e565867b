package slurm

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestSlurmsOwnJobs(t *testing.T) {
	inOneCluster(t, testbed.Options{Slurm: true},
		step{"they are counted and shown", showsForeigners},
		step{"query_other_jobs hides them but not their cores", func(c *testbed.Cluster) {
			c.Qmgr("set server query_other_jobs = false")
			defer c.Qmgr("set server query_other_jobs = true")
			hidesForeigners(c, "operation not permitted")
		}},
		step{"qdel has the caller's rights in Slurm", deletesForeigners},
		step{"jobs can wait for them", dependsOnForeigners},
		step{"ours show their id and folder in Slurm", func(c *testbed.Cluster) {
			id := c.Submit(waitsForGo)
			c.Await("R", id)
			slurmID := c.Attr(id, "slurm_job_id")
			c.Equal("the comment's first word", id, strings.Fields(c.Slurm.Field(slurmID, "%k"))[0])
			c.Equal("the folder", c.User.Work, c.Slurm.Field(slurmID, "%Z"))
			c.Contains(c.Must("qstat "+slurmID+"@hpc"), id)
			c.Equal("the list", "", c.Must("qstat -r @hpc"))
			c.Must("qdel " + slurmID + "@hpc")
			c.Await("C", id)
		}},
	)
}

func TestSlurmsPrivateDataHolds(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{Conf: "PrivateData=jobs"}})
	hidesForeigners(c, "Unknown Job Id")
}

const freeCores = "pbsnodes -aSj | awk '/^n[12] / { print $7, $9 }' | xargs"

func showsForeigners(c *testbed.Cluster) {
	running := c.Slurm.Sbatch(c.Other, "sleep 300", "-w", "n2", "-n3", "--gres=gpu:1", "-t", "30", "-J", "theirs")
	held := c.Slurm.Sbatch(c.Other, "true", "-H")
	c.Slurm.AwaitField(running, "%T", "RUNNING")
	own := c.Submit(waitsForGo, "-l", "nodes=n1")
	c.Await("R", own)
	awaitOutput(c, freeCores, "3/4 0/0 1/4 1/2")
	awaitOutput(c, "qstat @hpc | awk 'NR > 2 { print $1, $3, $5 }' | xargs",
		running+"@hpc "+c.Other.Name+" R "+held+"@hpc "+c.Other.Name+" H")
	c.Contains(c.Must("pbsnodes n2"), "jobs = 0-2/"+running+"@hpc")
	c.Contains(c.Must("showq"), running+"@hpc", held+"@hpc", "4 of    8 Processors Active")
	c.Contains(c.Must("showbf"), "4 procs available")
	c.Contains(c.Must("checkjob "+running+"@hpc"), "AName: theirs", "State: Running", "[n2:3]")
	c.Contains(c.Must("qstat -f "+running+"@hpc"), "Job Id: "+running+"@hpc", "exec_host = n2/0-2",
		"Resource_List.walltime = 00:30:00")
	c.Contains(c.Must("qstat -an short@hpc"), "theirs", "n2/0-2")
	c.Equal("another partition", "", c.Must("qstat long@hpc"))
	c.Equal("qselect", own, c.Must("qselect -s RH"))
	c.Equal("Slurm's own jobs in plain qstat", 0, strings.Count(c.Must("qstat"), "@hpc"))
	c.Expect(c.Run("qstat 99999@hpc"), 153, "Unknown Job Id")
	c.Manage("qdel all")
	c.Await("C", own)
	c.Equal("the state after qdel all", "RUNNING", c.Slurm.Field(running, "%T"))
}

func hidesForeigners(c *testbed.Cluster, refusal string) {
	theirs, own := c.Slurm.Sbatch(c.Other, "sleep 300", "-w", "n1", "-n4"), c.Slurm.Sbatch(c.User, "sleep 300", "-w", "n2")
	c.Slurm.AwaitField(theirs, "%T", "RUNNING")
	awaitOutput(c, "qstat -r @hpc | awk '/@hpc/ { print $1 }'", own+"@hpc")
	awaitOutput(c, freeCores, "0/4 0/0 3/4 2/2")
	c.Contains(c.Manage("qstat @hpc"), theirs+"@hpc")
	if all := c.Must("qstat @hpc; showq; pbsnodes"); strings.Contains(all, theirs+"@hpc") {
		c.T.Errorf("another user's job is shown:\n%s", all)
	}
	for _, command := range []string{"qstat ", "checkjob ", "echo true | qsub -W depend=afterok:"} {
		c.Refused(c.Run(command+theirs+"@hpc"), refusal)
	}
}

func deletesForeigners(c *testbed.Cluster) {
	c.Qmgr("set server managers = " + c.User.Name + "@" + testbed.Host)
	defer c.Qmgr("unset server managers")
	theirs, own := c.Slurm.Sbatch(c.Other, "true", "-H"), c.Slurm.Sbatch(c.User, "true", "-H")
	array := c.Slurm.Sbatch(c.User, "true", "-H", "--array", "1-3")
	c.Refused(c.Run("qdel "+theirs+"@hpc"), "Unauthorized")
	c.Must("qdel " + own + "@hpc '" + array + "[2]@hpc'")
	c.Equal("the jobs that are left", theirs+" "+array+"_1 "+array+"_3", c.Slurm.Must("squeue -hr -S i -o %i | xargs"))
	c.Manage("qdel " + theirs + "@hpc " + array + "@hpc")
	awaitEmptySlurm(c)
}

func dependsOnForeigners(c *testbed.Cluster) {
	const wait = "until [ -e go ]; do sleep 0.1; done; "
	good, bad := c.Slurm.Sbatch(c.User, wait+"true")+"@hpc", c.Slurm.Sbatch(c.User, wait+"exit 3")+"@hpc"
	mixed := c.Slurm.Sbatch(c.User, wait+"exit $SLURM_ARRAY_TASK_ID", "--array", "0-1")
	children := map[string]string{}
	for depend, status := range map[string]string{
		"afterok:" + good: "0", "afterok:" + good + ":" + bad: "271", "afternotok:" + bad: "0", "afterany:" + bad: "0",
		"afterok:" + mixed + "@hpc": "271", "afterok:" + mixed + "[0]@hpc": "0",
	} {
		id := c.Submit("true", "-W", "depend="+depend)
		c.Equal("the dependency", "H "+depend, c.Attr(id, "job_state")+" "+c.Attr(id, "depend"))
		children[id] = status
	}
	c.AwaitExit(c.Submit("true", "-W", "depend=after:"+good), "0")
	c.Refused(c.Run("echo true | qsub -W depend=afterok:99999@hpc"), "99999@hpc")
	c.Refused(c.Run("echo true | qsub -W depend=beforeok:"+good), "cannot be made to wait")
	c.Restart()
	c.Must("touch go")
	for id, status := range children {
		c.AwaitExit(id, status)
	}
}
