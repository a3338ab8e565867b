package slurm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// bothBackends has the queue "batch" on Slurm and "own" on native nodes, behind "entry", which routes by walltime.
var bothBackends = testbed.Options{Slurm: true, Nodes: "m1 np=4\nm2 np=4", Qmgr: `
create queue own queue_type=execution, enabled=true, started=true, backend=native, resources_max.walltime=10:00
create queue entry queue_type=route, route_destinations="own,batch"
set queue entry enabled=true, started=true`}

func TestSlurmAndNativeGiveOneRoutedScriptEqualOutput(t *testing.T) {
	c := testbed.StartParallel(t, bothBackends)
	c.Must(`echo 'export FROM_PROFILE=yes' >~/.bash_profile`)
	c.Write("same.pbs", "#!/bin/bash\n#PBS -N same -l nodes=2:ppn=3 -j oe\n# \xff\n"+`
pwd; umask; id; echo "$FROM_PROFILE $# [$1] [$2] $(wc -c) $(printf %s "$ODD" | od -An -tx1)"; greet
uniq -c "$PBS_NODEFILE" | awk '{ print $1 }'
[ "${PBS_NODEFILE##*/}" = "$PBS_JOBID" ] && echo "the node file is named after the job"
stat -c '%U %a' "$TMPDIR"
grep -E '^Sig(Ign|Blk)' /proc/self/status
env | grep -E '^(PBS_|HOME=|USER=|LOGNAME=|SHELL=|NCPUS=|ENVIRONMENT=)' |
	sed -E 's/^(PBS_(JOBID|JOBCOOKIE|MOMPORT|NODEFILE|GPUFILE|QUEUE|WALLTIME))=.*/\1/' | sort
echo to stderr >&2
exit 9
`)
	var outputs, backends []string
	for _, walltime := range []string{"5:00", "20:00"} {
		id := c.Must(`greet() { echo hello; }; export -f greet; export ODD=$'a\xff\n\'b'; unset SHLVL
			qsub -q entry -V -F "'two words' x" -l walltime=` + walltime + " same.pbs")
		c.Await("C", id)
		number, _, _ := strings.Cut(id, ".")
		outputs = append(outputs, c.Attr(id, "exit_status")+"\n"+c.Read("same.o"+number))
		backends = append(backends, c.Attr(id, "backend"))
	}
	c.Equal("the backends", "native hpc", strings.Join(backends, " "))
	c.Equal("the output on Slurm, against the native one", outputs[0], outputs[1])
	if !strings.HasPrefix(outputs[0], "9\n") ||
		!strings.Contains(outputs[0], "yes 2 [two words] [x] 0  61 ff 0a 27 62\nhello\n3\n3\n") {
		t.Errorf("both printed:\n%s", outputs[0])
	}
}

func TestSlurmJobsMoveAndDependAcrossBackends(t *testing.T) {
	c := testbed.StartParallel(t, bothBackends)
	wide := c.Submit(waitsForGo, "-l", "nodes=2:ppn=4")
	c.Await("R", wide)
	moved := c.Submit(countsItsRuns, "-l", "walltime=60")
	awaitComment(c, moved, "pending in Slurm")
	c.Must("qmove own " + moved)
	c.Await("C", moved)
	child := c.Submit(countsItsRuns, "-W", "depend=afterok:"+moved+":"+wide)
	grandchild := c.Submit(countsItsRuns, "-q", "own", "-l", "walltime=60", "-W", "depend=afterok:"+child)
	c.Must("touch go")
	c.Await("C", grandchild)
	awaitEmptySlurm(c)
	c.Equal("the backends", "native hpc native", attrOfEach(c, "backend", moved, child, grandchild))
	c.Equal("the runs", "ran\nran\nran\n", c.Read("runs"))
}

func TestSlurmRunningJobTakesANewWalltime(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	id := c.Submit(waitsForGo, "-l", "walltime=10:00")
	c.Await("R", id)
	c.Manage("qalter -l walltime=2:00:01 " + id)
	c.Equal("Slurm's limit", "2:01:00\n", c.Slurm.Run("squeue -h -o %l").Stdout)
	c.Must("qalter -l walltime=2 " + id)
	c.AwaitExit(id, "-11")
}

func TestSlurmJobReachesTheServerByItsTokenWhileItRuns(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	id := c.Submit(`cd "$PBS_O_WORKDIR"; export PBSGATE_HOME=/nonexistent; echo "$PBSGATE_ACCESS" >access
echo true | qsub -h >child; qstat -f "$(cat child)" | grep -c "euser = $USER"
qmgr -c 'create queue mine' 2>&1 | grep -o Unauthorized
PBSGATE_ACCESS=${PBSGATE_ACCESS}x qstat 2>&1 | grep -o Unauthorized`, "-j", "oe", "-o", "inside.out")
	c.Qmgr("set server managers = " + c.User.Name + "@" + testbed.Host)
	c.Await("C", id)
	c.Equal("the job's output", "1\nUnauthorized\nUnauthorized\n", c.Read("inside.out"))
	// The token dies with the job.
	c.Expect(c.Run("PBSGATE_HOME=/nonexistent PBSGATE_ACCESS=$(cat access) qstat"), 159)
}

func TestSlurmJobGetsItsGPUsAndRunsSrun(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	gpus := c.Submit(`cat "$PBS_GPUFILE"; echo "$CUDA_VISIBLE_DEVICES"`, "-l", "nodes=1:gpus=2", "-j", "oe", "-o",
		"gpus.out")
	c.Await("C", gpus)
	c.Equal("the GPUs", "n2-gpu0\nn2-gpu1\n0,1\n", c.Read("gpus.out"))
	tasks := map[string]int{"nodes=2:ppn=3": 6, "procs=5": 5, "select=3:ncpus=2:mpiprocs=2": 6, "select=2:ncpus=4": 2}
	for request, ranks := range tasks {
		c.Await("C", c.Submit(`export Z=1; srun printenv Z | grep -c 1`, "-l", request, "-j", "oe", "-o", "srun.out"))
		c.Equal("the tasks of "+request, fmt.Sprintln(ranks), c.Read("srun.out"))
	}
}

func TestSlurmClustersServeOneGatewayAtOnce(t *testing.T) {
	t.Parallel()
	c, second := testbed.Start(t, testbed.Options{Slurm: true}), testbed.StartSlurm(t)
	c.Qmgr(fmt.Sprintf(`create backend far type=slurm, url="unix://%s", jwt_key=%q
set backend far feature_map="quick:fast", unknown_resources=refuse
create queue far queue_type=execution, enabled=true, started=true, backend=far, partition=test`,
		second.Socket, second.JWTKey))
	const script = `echo $SLURM_JOB_PARTITION $SLURMD_NODENAME`
	near := c.Submit(script, "-l", "nodes=n2", "-o", "near.out")
	far := c.Submit(script, "-q", "far", "-l", "nodes=1:quick", "-o", "far.out")
	c.Await("C", near, far)
	c.Equal("the output", "long n2\ntest n1\n", c.Read("near.out")+c.Read("far.out"))
	c.Refused(c.Run("echo true | qsub -q far -l arch=sparc"), "arch=sparc")
}
