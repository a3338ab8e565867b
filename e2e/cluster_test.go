package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// shapeOf prints a cluster's nodes and queues on one line.
const shapeOf = `echo $(pbsnodes 2>/dev/null | sed -n '/^[^ ]/p; s/^ *np = //p; s/^ *properties = //p') / \
	$(qmgr -c 'print server' | sed -n 's/^create queue //p')`

func TestUpFlags(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Write("nodes", "a np=3 fast\r\nb\r\n")
	long := strings.Repeat("n", 70)
	c.Write("long", long)
	for i, tt := range []struct{ flags, shape string }{
		{"", fmt.Sprintf("%s %d / batch", c.Must("uname -n"), runtime.NumCPU())},
		{"--nodes 2 --cores 3", "n1 3 n2 3 / batch"},
		{"--nodes 0 --bare", "/"},
		{"--nodes-file nodes", "a 3 fast b 1 / batch"},
	} {
		run := personal(c, fmt.Sprint("home", i))
		c.Expect(run("pbsgate up "+tt.flags), 0, "is up and running")
		c.Equal("the shape after up "+tt.flags, tt.shape+"\n", run(shapeOf).Stdout)
		c.Expect(run("pbsgate down && pbsgate up"), 0)
		c.Equal("the shape after resuming", tt.shape+"\n", run(shapeOf).Stdout)
	}
	c.Expect(
		c.RunManager("export PBSGATE_HOME=$PWD/named; pbsgate up --nodes-file long; status=$?; pbsgate down; exit $status"),
		0, long)
}

func TestUpStatusAndDown(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	run := personal(c, "home")
	c.Expect(run("pbsgate status"), 3, "not running")
	c.Expect(run("pbsgate down"), 0, "No cluster is running")
	c.Expect(
		run("pbsgate up --nodes 2 --cores 1 --server-name one && qmgr -c 'create queue extra' && echo true | qsub -h"), 0,
		"0.one")
	state := home.Dir(c.Path("home"))
	daemons := []int{c.PID(state.PIDFile()), c.PID(state.NodePIDFile("n1")), c.PID(state.NodePIDFile("n2"))}
	c.Expect(run("pbsgate up"), 0, fmt.Sprintf("process %d,", daemons[0]))
	c.Expect(run("pbsgate status"), 0, "n1, n2", "batch, extra", "Held:1")
	c.Expect(run("pbsgate up --nodes 3"), 1, "another shape")
	c.Expect(run("pbsgate up --server-name two"), 1, "named one")
	c.Expect(run("pbsgate down"), 0, "is down")
	for _, pid := range daemons {
		c.AwaitGone(pid)
	}
	c.Expect(run("pbsgate status"), 3)
	c.Expect(run("pbsgate up"), 0, "batch, extra", "Held:1")
	c.Expect(run("pbsgate down && mv home/server_priv/server.db old.db && pbsgate up"), 0, "n1, n2", "batch\n", "Held:0")
}

func TestBadFlagsAndNodesFilesStartNothing(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	run := personal(c, "home")
	c.Write("count", "n1\nn2 np=four\n")
	c.Write("twice", "n1\n\nn1\n")
	c.Write("empty", "# none yet\n")
	for _, tt := range []struct {
		flags     string
		status    int
		complaint string
	}{
		{"--nodes-file count", 1, "count:2: "},
		{"--nodes-file twice", 1, "twice:3: "},
		{"--nodes-file empty", 1, "empty names no node"},
		{"--nodes-file missing", 1, "missing: no such file"},
		{"--nodes 999", 1, "--nodes must be"},
		{"--cores 0", 1, "--cores at least 1"},
		{"--nodes 1 --nodes-file count", 2, "--nodes-file"},
		{"--server-name 'a b'", 1, "cannot name a server"},
	} {
		c.Expect(run("pbsgate up "+tt.flags), tt.status, tt.complaint)
		c.Expect(run("pbsgate status"), 3)
	}
	c.Expect(run("mkdir -m 1777 shared && PBSGATE_HOME=shared pbsgate up"), 1, "shared with other users")
	c.Equal("the shared folder's mode", "1777", c.Must("stat -c %a shared"))
}

func TestDownEndsJobsAndRequeuesTheRerunnable(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	again, once := startGated(c, "again", 3), startGated(c, "once", 3, "-r", "n")
	c.Manage("pbsgate down")
	c.AwaitGone(c.PID(c.Path("again.pid")))
	c.AwaitGone(c.PID(c.Path("once.pid")))
	c.Must("touch again.go")
	c.Up()
	c.AwaitExit(again, "3")
	c.AwaitExit(once, "271")
	c.Equal("the comment", "Node n1 was shut down", c.Attr(once, "comment"))
	c.Equal("the runs", "again.runs:2\nonce.runs:1", c.Must("grep -c run again.runs once.runs"))
}

func TestDownCanKeepJobs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	id := startGated(c, "job", 3)
	// These are being started as the daemons stop.
	array := c.Submit(`echo $PBS_ARRAYID >>"$PBS_O_WORKDIR/runs"`, "-t", "1-20")
	c.Manage("pbsgate down --keep-jobs")
	c.Up()
	c.Equal("the state", "R", c.Attr(id, "job_state"))
	c.Must("touch job.go")
	c.AwaitExit(id, "3")
	c.Await("C", array)
	c.Equal("the runs", "run\n"+c.Must("seq 20"), c.Must("cat job.runs; sort -n runs"))
}

func TestDownEndsJobsThatHaveNoDaemon(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	id := startGated(c, "job", 3, "-r", "n")
	c.Manage("pbsgate down --keep-jobs")
	c.Expect(c.RunManager("pbsgate down"), 0, "is down")
	c.AwaitGone(c.PID(c.Path("job.pid")))
	c.Expect(c.RunManager("pbsgate down"), 0, "No cluster is running")
	c.Up()
	c.AwaitExit(id, "271")
}

func TestLongHomeAndServerName(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	const server = "a-very-long-head-node-name.cluster.physics.example.org"
	run := personal(c, strings.Repeat("deep folder/", 12)+"home")
	c.Expect(run("pbsgate up --nodes 2 --cores 1 --server-name "+server), 0)
	c.Expect(run(`echo 'echo $PBS_JOBID; qselect; pbsdsh /bin/true' | qsub -l nodes=2 -j oe -o out`), 0, "0."+server+"\n")
	testbed.Eventually(t, "the job to end", func() bool { return run("qselect -s C").Stdout != "" })
	c.Equal("the output", strings.Repeat("0."+server+"\n", 2), c.Read("out"))
	for _, id := range []string{"0", "0.a-very-long-head-node-name", "0." + server} {
		c.Expect(run("qstat -f "+id), 0, "Job Id: 0."+server+"\n", "exit_status = 0")
	}
	c.Expect(run("qstat"), 0, " C batch")
}

func TestCommandsWorkWithAndWithoutShims(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Must("mkdir own other && cp " + shellword.Join(testbed.Bin()+"/pbsgate") + " own/")
	c.Equal("the id", "0.head", c.Must("echo true | PATH=/usr/bin:/bin own/pbsgate qsub -h"))
	c.Equal("a link beside the program", "pbsgate",
		c.Must("own/pbsgate shims install own && own/pbsgate shims install own && readlink own/qsub"))
	c.Equal("qselect in a new folder", "0.head", c.Must("own/pbsgate shims install new/bin && new/bin/qselect"))

	c.Write("other/qstat", "Torque's own")
	c.Expect(c.Run("own/pbsgate shims install other"), 1, "other/qstat is another program")
	c.Equal("the folder after a refusal", "qstat\nTorque's own", c.Must("ls other; cat other/qstat"))
	c.Expect(c.Run("own/pbsgate shims install --force other && other/qstat"), 0, "0.head")
}

func TestCommandsAreLinksToTheSmallerProgramIfThereIsOne(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true})
	const install = "; ./pbsgate shims install . >/dev/null; echo $(readlink qsub; ./qsub --version 2>&1 | head -n 1)"
	take := "cp " + testbed.Bin()
	c.Equal("with pbsgate alone", "pbsgate Version: 6.1.2", c.Must(take+"/pbsgate ."+install))
	c.Equal("with both", "pbsgate-commands Version: 6.1.2", c.Must(take+"/pbsgate-commands ."+install))
	c.Equal("with pbsgate alone again", "pbsgate Version: 6.1.2", c.Must("mv pbsgate-commands aside"+install))
	c.Expect(c.Run("mkdir apart; mv aside apart/pbsgate-commands; apart/pbsgate-commands status"), 1, "in one folder")
}
