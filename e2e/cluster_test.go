package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// shapeOf prints a cluster's nodes and queues on one line.
const shapeOf = `echo $(pbsnodes 2>/dev/null | sed -n '/^[^ ]/p; s/^ *np = //p; s/^ *properties = //p') / $(qmgr -c 'print server' | sed -n 's/^create queue //p')`

func TestUpFlags(t *testing.T) {
	s := newSite(t)
	s.Write("nodes", "a np=3 fast\r\nb\r\n")
	long := strings.Repeat("n", 70)
	s.Write("long", long)
	for i, tt := range []struct{ flags, shape string }{
		{"", fmt.Sprintf("%s %d / batch", s.Must("uname -n"), runtime.NumCPU())},
		{"--nodes 2 --cores 3", "n1 3 n2 3 / batch"},
		{"--nodes 0 --bare", "/"},
		{"--nodes-file nodes", "a 3 fast b 1 / batch"},
	} {
		run := s.personal(fmt.Sprint("home", i))
		s.expect(run("pbsgate up "+tt.flags), 0, "is up and running")
		s.Equal("the shape after up "+tt.flags, tt.shape+"\n", run(shapeOf).Stdout)
		s.expect(run("pbsgate down && pbsgate up"), 0)
		s.Equal("the shape after resuming", tt.shape+"\n", run(shapeOf).Stdout)
	}
	s.expect(s.RunManager("export PBSGATE_HOME=$PWD/named; pbsgate up --nodes-file long; status=$?; pbsgate down; exit $status"), 0, long)
}

func TestUpStatusAndDown(t *testing.T) {
	s := newSite(t)
	run := s.personal("home")
	s.expect(run("pbsgate status"), 3, "not running")
	s.expect(run("pbsgate down"), 0, "No cluster is running")
	s.expect(run("pbsgate up --nodes 2 --cores 1 --server-name one && qmgr -c 'create queue extra' && echo true | qsub -h"), 0, "0.one")
	daemons := []int{s.pidIn(s.Path("home/server.pid")), s.pidIn(s.Path("home/nodes/n1/node.pid")), s.pidIn(s.Path("home/nodes/n2/node.pid"))}
	s.expect(run("pbsgate up"), 0, fmt.Sprintf("process %d,", daemons[0]))
	s.expect(run("pbsgate status"), 0, "n1, n2", "batch, extra", "Held:1")
	s.expect(run("pbsgate up --nodes 3"), 1, "another shape")
	s.expect(run("pbsgate up --server-name two"), 1, "named one")
	s.expect(run("pbsgate down"), 0, "is down")
	for _, pid := range daemons {
		s.awaitGone(pid)
	}
	s.expect(run("pbsgate status"), 3)
	s.expect(run("pbsgate up"), 0, "batch, extra", "Held:1")
	s.expect(run("pbsgate down && mv home/server_priv/server.db old.db && pbsgate up"), 0, "n1, n2", "batch\n", "Held:0")
}

func TestBadFlagsAndNodesFilesStartNothing(t *testing.T) {
	s := newSite(t)
	run := s.personal("home")
	s.Write("count", "n1\nn2 np=four\n")
	s.Write("twice", "n1\n\nn1\n")
	s.Write("empty", "# none yet\n")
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
		s.expect(run("pbsgate up "+tt.flags), tt.status, tt.complaint)
		s.expect(run("pbsgate status"), 3)
	}
	s.expect(run("mkdir -m 1777 shared && PBSGATE_HOME=shared pbsgate up"), 1, "shared with other users")
	s.Equal("the shared folder's mode", "1777", s.Must("stat -c %a shared"))
}

func TestDownEndsJobsAndRequeuesTheRerunnable(t *testing.T) {
	s := newSite(t)
	again, once := s.startGated("again", 3), s.startGated("once", 3, "-r", "n")
	s.expect(s.RunManager("pbsgate down"), 0)
	s.awaitGone(s.pidIn(s.Path("again.pid")))
	s.awaitGone(s.pidIn(s.Path("once.pid")))
	s.Must("touch again.go")
	s.Up()
	s.awaitExit(again, "3")
	s.awaitExit(once, "271")
	s.Equal("the comment", "Node n1 was shut down", s.Attr(once, "comment"))
	s.Equal("the runs", "again.runs:2\nonce.runs:1", s.Must("grep -c run again.runs once.runs"))
}

func TestDownCanKeepJobs(t *testing.T) {
	s := newSite(t)
	id := s.startGated("job", 3)
	// These are being started as the daemons stop.
	array := s.Submit(`echo $PBS_ARRAYID >>"$PBS_O_WORKDIR/runs"`, "-t", "1-20")
	s.expect(s.RunManager("pbsgate down --keep-jobs"), 0)
	s.Up()
	s.Equal("the state", "R", s.Attr(id, "job_state"))
	s.Must("touch job.go")
	s.awaitExit(id, "3")
	s.Await("C", array)
	s.Equal("the runs", "run\n"+s.Must("seq 20"), s.Must("cat job.runs; sort -n runs"))
}

func TestDownEndsJobsThatHaveNoDaemon(t *testing.T) {
	s := newSite(t)
	id := s.startGated("job", 3, "-r", "n")
	s.expect(s.RunManager("pbsgate down --keep-jobs"), 0)
	s.expect(s.RunManager("pbsgate down"), 0, "is down")
	s.awaitGone(s.pidIn(s.Path("job.pid")))
	s.expect(s.RunManager("pbsgate down"), 0, "No cluster is running")
	s.Up()
	s.awaitExit(id, "271")
}

func TestLongHomeAndServerName(t *testing.T) {
	s := newSite(t)
	const server = "a-very-long-head-node-name.cluster.physics.example.org"
	run := s.personal(strings.Repeat("deep folder/", 12) + "home")
	s.expect(run("pbsgate up --nodes 2 --cores 1 --server-name "+server), 0)
	s.expect(run(`echo 'echo $PBS_JOBID; qselect; pbsdsh /bin/true' | qsub -l nodes=2 -j oe -o out`), 0, "0."+server+"\n")
	testbed.Eventually(t, "the job to end", func() bool { return run("qselect -s C").Stdout != "" })
	s.Equal("the output", strings.Repeat("0."+server+"\n", 2), s.Read("out"))
	for _, id := range []string{"0", "0.a-very-long-head-node-name", "0." + server} {
		s.expect(run("qstat -f "+id), 0, "Job Id: 0."+server+"\n", "exit_status = 0")
	}
	s.expect(run("qstat"), 0, " C batch")
}

func TestCommandsWorkWithAndWithoutShims(t *testing.T) {
	s := newSite(t)
	s.Must("mkdir own other && cp " + testbed.Quote(testbed.Bin()+"/pbsgate") + " own/")
	s.Equal("the id", "0.head", s.Must("echo true | PATH=/usr/bin:/bin own/pbsgate qsub -h"))
	s.Equal("a link beside the program", "pbsgate", s.Must("own/pbsgate shims install own && own/pbsgate shims install own && readlink own/qsub"))
	s.Equal("qselect in a new folder", "0.head", s.Must("own/pbsgate shims install new/bin && new/bin/qselect"))

	s.Write("other/qstat", "Torque's own")
	s.expect(s.Run("own/pbsgate shims install other"), 1, "other/qstat is another program")
	s.Equal("the folder after a refusal", "qstat\nTorque's own", s.Must("ls other; cat other/qstat"))
	s.expect(s.Run("own/pbsgate shims install --force other && other/qstat"), 0, "0.head")
}
