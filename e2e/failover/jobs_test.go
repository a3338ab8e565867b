package failover

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestJobsOutliveTheLeaderNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackendsWith(t, testbed.Options{Servers: 3}, func(c *testbed.Cluster) {
		loseLeaderAtWork(c, "killed", (*testbed.Server).Kill, (*testbed.Server).Start)
		c.Must("rm -- *")
		loseLeaderAtWork(c, "frozen", (*testbed.Server).Freeze, (*testbed.Server).Thaw)
	})
}

func TestJobsOutliveALeaderThatIsCutOff(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Servers: 3})
	if !c.CanIsolate() {
		t.Skip("needs a network of its own: run the tests as root, with iproute2")
	}
	loseLeaderAtWork(c, "isolated", (*testbed.Server).Isolate, (*testbed.Server).Heal)
}

// tasks has a task on each of two nodes that speaks before and after its gate.
const tasks = ownCommands + `pbsdsh -o -u sh -c 'cd "$PBS_O_WORKDIR"; echo run >>tasks.runs; echo before
until [ -e tasks.go ]; do sleep 0.1; done; echo after' | sort`

func loseLeaderAtWork(c *testbed.Cluster, name string, lose, bringBack func(*testbed.Server)) {
	parallel := c.Submit(tasks, "-l", "nodes=n1+n2", "-o", "tasks.out")
	c.AwaitText("tasks.runs", "run\nrun\n")
	c.Write("blocking.sh", testbed.Gated("blocking", 7))
	blocked := inBackground(c, "qsub", "qsub -W block=true -o blocking.out blocking.sh")
	running := c.Submit(testbed.Gated("running", 3), "-o", "running.out")
	ending := c.Submit(testbed.Gated("ending", 4), "-o", "ending.out")
	doomed := c.Submit(testbed.Gated("doomed", 0), "-o", "doomed.out")
	parent := c.Submit(onlyByPort+gate("parent")+`echo 'echo run >>'$PWD/child.runs | qsub >child.id`,
		"-j", "oe", "-o", "parent.out")
	held := c.Submit(`echo "$PBS_JOBNAME"`, "-h", "-o", "held.out")
	for _, file := range []string{"blocking.pid", "running.pid", "ending.pid", "doomed.pid", "parent.up"} {
		c.AwaitFile(file)
	}
	c.Await("R", running, ending, doomed, parallel, parent)
	// It needs both nodes whole, so it waits until the others have ended.
	waiting := c.Submit(`echo run >>"$PBS_O_WORKDIR/waiting.runs"`, "-l", "nodes=2:ppn=4")
	followed := inBackground(c, "qpeek", "qpeek -f "+running)
	c.AwaitText("qpeek.said", "before\n")
	blocking := strings.TrimSpace(c.AwaitText("qsub.said", "\n"))

	old := c.Leader()
	lose(old)
	// All of these begin before there is another leader.
	c.Must("touch ending.go parent.go")
	var commands []func() string
	for file, command := range map[string]string{
		"qdel": "qdel " + doomed, "qalter": "qalter -N " + name + " " + held, "qstat": "qstat " + running,
		"qsig": "qsig -s CONT " + running, "late": `echo 'echo run >>'$PWD/late.runs | qsub`,
	} {
		await := inBackground(c, file, command)
		commands = append(commands, func() string { return await() + " " + command + ": " + c.Read(file+".said") })
	}
	c.Qmgr("create queue " + name)
	for _, await := range commands {
		if said := await(); !strings.HasPrefix(said, "0 ") {
			c.T.Errorf("with the leader %s: status %s", name, said)
		}
	}
	c.AwaitExit(ending, "4")
	c.AwaitExit(parent, "0")
	c.Equal("the complaints of the job that submits", "", c.Read("parent.out"))
	c.Await("C", doomed)

	bringBack(old)
	c.AwaitServers()
	c.Must("qrls " + held + " && touch running.go blocking.go tasks.go")
	c.AwaitExit(running, "3")
	c.Equal("the statuses of qsub -W block and qpeek -f", "7 0", blocked()+" "+followed())
	child, late := c.Must("cat child.id"), c.Must("cat late.said")
	for _, id := range []string{parallel, waiting, held, child, late} {
		c.AwaitExit(id, "0")
	}
	const once, whole = "run\n", "before\nafter\n"
	for file, want := range map[string]string{
		"running.runs": once, "ending.runs": once, "doomed.runs": once, "blocking.runs": once, "waiting.runs": once,
		"child.runs": once, "late.runs": once, "tasks.runs": once + once,
		"running.out": whole, "ending.out": whole, "blocking.out": whole, "qpeek.said": whole, "doomed.out": "before\n",
		"tasks.out": "after\nafter\nbefore\nbefore\n", "held.out": name + "\n",
	} {
		c.Equal(file+" with the leader "+name, want, c.Read(file))
	}
	c.Equal("the jobs that have not ended", "", c.Must("qselect -s QRH"))
	checkOneEndEach(c, blocking, running, ending, doomed, parallel, parent, waiting, held, child, late)
}
