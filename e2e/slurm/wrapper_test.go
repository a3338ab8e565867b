package slurm

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestSlurmWrapper(t *testing.T) {
	inOneCluster(t, testbed.Options{Slurm: true},
		step{"the job has sbatch's variables", hasVariables},
		step{"no value shows on a command line", hidesValues},
		step{"a moment's memory counts", func(c *testbed.Cluster) {
			id := c.Submit("dd if=/dev/zero of=/dev/null bs=200M count=1")
			c.AwaitExit(id, "0")
			if size := c.UsedKiB(id); size < 200<<10 || size > 250<<10 {
				c.T.Errorf("the job is said to have used %d KiB", size)
			}
		}},
		step{"a job may change its own name and comment", func(c *testbed.Cluster) {
			id := c.Submit("scontrol update job=$SLURM_JOB_ID name=second comment=halfway; " + waitsForGo + "; exit 3")
			c.AwaitFile("up.STDIN")
			c.Await("R", id)
			c.Must("qmsg -O hello " + id + " && touch go")
			c.AwaitExit(id, "3")
		}},
		step{"a killed wrapper's output is delivered and its folder removed", salvagesOutput},
		step{"old folders are cleared", func(c *testbed.Cluster) {
			c.Must("cd ~/.pbsgate/jobs && mkdir 1.-1.1.OLD 2.-1.1.NEW && touch -d '40 days ago' 1.-1.1.OLD")
			c.AwaitExit(c.Submit("true"), "0")
			awaitOutput(c, "ls ~/.pbsgate/jobs", "2.-1.1.NEW")
		}},
		step{"an operator suspends and resumes a job", suspends},
		// This one leaves the spool covered.
		step{"with no folder shared, usage, orders and output still get through", worksUnshared},
	)
}

func hasVariables(c *testbed.Cluster) {
	const script = `echo $SLURM_SUBMIT_DIR $SLURM_SUBMIT_HOST $SLURM_CPUS_PER_TASK $SLURM_NTASKS_PER_NODE \
		$SLURM_MPI_TYPE ${SLURM_HINT-no} ${SRUN_CPUS_PER_TASK-no}`
	c.Write("show", script+"; [ $SLURM_JOB_ID != 9999 ]")
	const outer = "SLURM_JOB_ID=9999 SLURM_HINT=multithread SRUN_CPUS_PER_TASK=4 "
	const qsub = "qsub -V -v SLURM_MPI_TYPE=none,SLURM_JOB_ID -l select=2:ncpus=4:mpiprocs=2,place=scatter -o out show"
	c.AwaitExit(c.Must(outer+qsub), "0")
	c.Equal("the variables", c.User.Work+" head 2 2 none no no\n", c.Read("out"))
}

// hidesValues has every start of env leave its command line in a file.
func hidesValues(c *testbed.Cluster) {
	spy := c.Path("spy")
	c.Must("cp /usr/bin/env realenv")
	c.Write("spy", "#!/bin/bash\necho \"$@\" >>"+c.Path("seen")+"\nexec "+c.Path("realenv")+" \"$@\"\n")
	c.Expect(c.Slurm.RunOn("n1", "mount --bind "+spy+" /usr/bin/env"), 0)
	defer c.Slurm.RunOn("n1", "umount /usr/bin/env")
	c.Write("show", "#!/bin/bash\nf; echo $pbs_word; printenv \"odd 'name\"; printenv | grep -c PBSGATE_VALUE\n")
	c.Await("C", c.Must(`f() { echo SECRET1; }; export -f f
		env pbs_word='SECRET 2' "odd 'name=SECRET3" qsub -V -l nodes=n1 -o out show`))
	c.Equal("the output", "SECRET1\nSECRET 2\nSECRET3\n0\n", c.Read("out"))
	if seen := c.Read("seen"); strings.Contains(seen, "SECRET") || !strings.Contains(seen, "pbs_word") {
		c.T.Errorf("env was started with:\n%s", seen)
	}
}

func salvagesOutput(c *testbed.Cluster) {
	id := c.Submit("echo results; "+waitsForGo, "-j", "oe", "-o", "out")
	c.Until("grep results .*.OU")
	c.Slurm.Must("scancel -f -s KILL -u " + c.User.Name)
	c.Await("C", id)
	// The job's shell may live to say that its child was killed.
	c.Equal("the output", "results", c.Must("head -n 1 out"))
	awaitOutput(c, "ls ~/.pbsgate/jobs", "")
}

func suspends(c *testbed.Cluster) {
	id := c.Submit(waitsForGo)
	c.Await("R", id)
	c.Qmgr("set backend hpc slurm_commands = " + c.Slurm.Commands())
	c.Manage("qsig -s suspend " + id)
	c.Equal("the states", "S SUSPENDED", c.Attr(id, "job_state")+" "+c.Slurm.Field(c.Attr(id, "slurm_job_id"), "%T"))
	c.Manage("qsig -s resume " + id + " && touch go")
	c.AwaitExit(id, "0")
}

// unshareSpool gives a node a ~/.pbsgate that the server does not see.
func unshareSpool(c *testbed.Cluster, node string) {
	c.Must("mkdir -p ~/.pbsgate")
	c.Expect(c.Slurm.RunOn(node, "mount -t tmpfs -o uid="+c.User.Name+" none "+c.User.Home+"/.pbsgate"), 0)
}

func worksUnshared(c *testbed.Cluster) {
	unshareSpool(c, "n1")
	c.Write("holds", holds)
	const script = `cd "$PBS_O_WORKDIR"; trap 'touch got' WINCH; trap '' TERM; echo results
		./holds 2>/dev/null & while :; do sleep 0.1; done`
	id := c.Submit(script, "-l", "nodes=n1", "-j", "oe", "-o", "out")
	testbed.Eventually(c.T, "the usage", func() bool { return c.UsedKiB(id) > 100<<10 })
	c.Must("qsig -s WINCH " + id)
	c.AwaitFile("got")
	// The wrapper cannot write its usage over the message while its scontrol does nothing.
	c.Expect(c.Slurm.RunOn("n1", "mount --bind /bin/true /usr/bin/scontrol"), 0)
	message := strings.Repeat(`é%s\n hsh`, 50)
	var sent string
	testbed.Eventually(c.T, "the message to be in the comment", func() bool {
		c.Must("qmsg -O '" + message + "' " + id)
		_, sent, _ = strings.Cut(c.Slurm.Field(c.Attr(id, "slurm_job_id"), "%k"), ":stdout:")
		return sent != ""
	})
	if strings.Contains(sent, "hsh") || strings.Contains(sent, base64.StdEncoding.EncodeToString([]byte(message[:9]))) {
		c.T.Errorf("other users can read the message: %s", sent)
	}
	c.Until("grep -F '" + message + "' .*.OU")
	c.Expect(c.Slurm.RunOn("n1", "umount -l /usr/bin/scontrol"), 0)
	// The script outlasts KillWait.
	c.Slurm.Must("scancel " + c.Attr(id, "slurm_job_id"))
	c.AwaitExit(id, "271")
	c.Equal("the output", "results\n"+message, c.Must("head -n 2 out"))
}

func TestSlurmNextJobClearsTheTemporaryFolderOfAKilledWrapper(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	const fills = `mkdir "$TMPDIR/shut"; touch "$TMPDIR/shut/made"; chmod 0 "$TMPDIR/shut"
ln -s "$TMPDIR" "$PBS_O_WORKDIR/$PBS_JOBNAME"; `
	const killsItsWrapper = `kill -9 "$SLURM_TASK_PID"`
	c.Submit(fills+waitsForGo, "-N", "running", "-l", "nodes=n2")
	c.Until("test -L running")
	c.Await("C", c.Submit(fills+killsItsWrapper, "-N", "killed", "-l", "nodes=n1"),
		c.Submit(fills+killsItsWrapper, "-N", "staging", "-l", "nodes=n1", "-W", "stageout=$TMPDIR/shut@localhost:saved"))
	onlyOneRuns := func() bool { return c.Slurm.Must("squeue -h -o %j") == "running" }
	testbed.Eventually(t, "the killed jobs to leave Slurm", onlyOneRuns)
	c.Must("test -d killed/")
	c.Await("C", c.Submit("true", "-l", "nodes=n1"))
	testbed.Eventually(t, "the next job to leave Slurm", onlyOneRuns)
	c.Equal("the folders that stay", "running\nstaging",
		c.Must(`for job in killed running staging; do test -L $job && { test ! -d $job/ || echo $job; }; done`))
}

func TestSlurmOutputArrivesWithNoKillWaitAndNoFolderShared(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{Conf: "KillWait=0"}})
	unshareSpool(c, "n2")
	// This keeps the wrapper from delivering before Slurm kills it.
	c.Write("slow", "#!/bin/sh\nsleep 600\n")
	start := func(name string) string {
		id := c.Submit("echo results; echo errors >&2; "+waitsForGo,
			"-l", "nodes=n2,epilogue="+c.Path("slow"), "-o", name+" $out", "-e", name+".err")
		c.Until("grep results .*.OU && grep errors .*.ER")
		c.Await("R", id)
		return id
	}
	id := start("first")
	c.Slurm.Must("scancel " + c.Attr(id, "slurm_job_id"))
	c.AwaitExit(id, "271")
	awaitOutput(c, `cat 'first $out' && head -n 1 first.err`, "results\nerrors")

	// A delivery job that has to queue outlasts the job's end, and the sweep of a server that starts.
	id = start("second")
	c.Slurm.Must("scontrol update PartitionName=long State=DOWN && scancel " + c.Attr(id, "slurm_job_id"))
	c.Await("C", id)
	c.Restart()
	c.Contains(c.Must("qstat @hpc; qstat -f -1 "+id), "its delivery is left to Slurm's job")
	c.Equal("Slurm's jobs", "pbsgate-delivery PENDING", c.Slurm.Must("squeue -h -o '%j %T'"))
	c.Slurm.Must("scontrol update PartitionName=long State=UP")
	awaitOutput(c, `cat 'second $out' && head -n 1 second.err`, "results\nerrors")
	awaitEmptySlurm(c)
	// Slurm kills the wrapper's children first, so it may still write its result, which this server cannot reach.
	left := c.Slurm.RunOn("n2", "find "+c.User.Home+"/.pbsgate -mindepth 2 ! -path '*/results/*'")
	c.Equal("what is left", "", left.Stdout)
}

func TestSlurmCountsThreadsAndKillsForMemory(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{
		Conf: "JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=3\nJobAcctGatherParams=OverMemoryKill",
		Edit: "s/CoresPerSocket=4 ThreadsPerCore=1/CoresPerSocket=2 ThreadsPerCore=2/",
	}})
	places := map[string]string{"procs=3": "n1/0-2", "procs=8": "n1/0-3+n2/0-3", "nodes=n1:ppn=3": "n1/0-2"}
	for request, hosts := range places {
		id := c.Submit("true", "-l", request)
		c.AwaitExit(id, "0")
		c.Equal("the hosts of "+request, hosts, c.Attr(id, "exec_host"))
	}
	c.Write("holds", holds)
	c.AwaitExit(c.Submit(`cd "$PBS_O_WORKDIR"; ./holds`, "-l", "mem=50mb"), "-10")
}
