package hosts

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// threeNodes is a server, a login host and three nodes.
type threeNodes struct {
	*site
	login *host
	nodes []*host
}

func TestAClusterOfFiveHosts(t *testing.T) {
	s := newSite(t, "set server node_requeue_delay = 1")
	c := threeNodes{site: s, login: s.join(0, "--submit-only")}
	for i := range 3 {
		c.nodes = append(c.nodes, s.join(i+1, ""))
	}
	s.Qmgr("set node c1,c2,c3 np = 2")
	steps := []func(){c.joinSisters, c.runMPI, c.relayFiles, c.logIn, c.restartDaemon, c.cutOff, c.useCommands}
	for _, step := range steps {
		// A step that fails leaves the cluster in no state for the next.
		if !t.Failed() {
			step()
		}
	}
}

const mpiProgram = `#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(int argc, char **argv) {
	int one = 1, ranks;
	char host[64];
	MPI_Init(&argc, &argv);
	MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	gethostname(host, sizeof host);
	printf("%s %d\n", host, ranks);
	return MPI_Finalize();
}
`

func (c threeNodes) runMPI() {
	if _, err := exec.LookPath("mpicc.openmpi"); err != nil && os.Getenv("CI") == "" {
		c.T.Log("Open MPI is not installed, so pbsdsh stands in")
		c.Await("C", c.login.user(`echo 'pbsdsh -o -u hostname | sort' | qsub -l nodes=3:ppn=2 -j oe -o mpi.out`))
		c.Equal("the output", "c1\nc2\nc3\n", c.Read("mpi.out"))
		return
	}
	c.Write("ranks.c", mpiProgram)
	// mpirun warns, to no effect, if its remote shell has started before it can set that shell's process group.
	c.Write("mpi.pbs", `cd $PBS_O_WORKDIR
mpirun.openmpi --mca btl self,tcp --mca pml ob1 --mca mpi_yield_when_idle 1 ./ranks 2>&1 |
	grep -v 'Warning: setpgid' | sort`)
	c.Await("C",
		c.login.user("mpicc.openmpi -o ranks ranks.c && qsub -l nodes=3:ppn=2,walltime=80 -j oe -o mpi.out mpi.pbs"))
	c.Equal("the output", "c1 6\nc1 6\nc2 6\nc2 6\nc3 6\nc3 6\n", c.Read("mpi.out"))
}

// relayFiles has a submit host that shares no folder.
func (c threeNodes) relayFiles() {
	id := c.login.user(`cd ` + c.local + `; echo data >in; mkdir results
echo 'tr a-z A-Z <local/staged >local/made; echo "$PBS_O_HOST to $(hostname)"; echo lost >&2' |
qsub -N relay -l nodes=c2 -e "$PWD/missing/err" -o out -W umask=027 \
	-W "stagein=local/staged@login:$PWD/in,stageout=local/made@login:$PWD/results"`)
	c.Await("C", id)
	c.Equal("the files on the login host", "login to c2\nDATA\n640 "+c.User.Name,
		c.login.user("cd "+c.local+"; cat out results/made; stat -c '%a %U' out"))
	c.Equal("the files left on the node", "", c.nodes[1].user("ls "+c.local))
	c.Equal("the owner", c.User.Name+"@login", c.Attr(id, "Job_Owner"))
	_, kept, _ := strings.Cut(c.Attr(id, "sched_hint"), "kept as c2:")
	c.Equal("the kept output", "lost", c.nodes[1].user("cat "+shellword.Join(kept)))

	c.Await("C", c.Must("cd "+c.local+"; echo hostname | qsub -l nodes=c3 -j oe -o out"))
	c.Equal("the output on the server's host", "c3", c.Must("cat "+c.local+"/out"))
}

// waiter makes NAME.HOST, holds a lock of that name, and ends when go.NAME exists.
const waiter = `'cd $PBS_O_WORKDIR; exec 9>$PBS_JOBNAME.$(hostname); flock 9; hostname
until [ -e go.$PBS_JOBNAME ]; do sleep 0.1; done; exit 6'`

func (c threeNodes) restartDaemon() {
	id := c.login.user("echo " + waiter + " | qsub -N steady -l nodes=c1 -j oe -o steady.out")
	c.AwaitFile("steady.c1")
	c.Await("R", id)
	c.Qmgr("set server node_requeue_delay = 600")
	c.nodes[0].stop(syscall.SIGKILL)
	c.nodes[0].start()
	c.Must("touch go.steady")
	c.Await("C", id)
	c.Equal("the status, starts and output", "6 1 c1\n",
		c.Attr(id, "exit_status")+" "+c.Attr(id, "start_count")+" "+c.Read("steady.out"))
}

func (c threeNodes) cutOff() {
	c.Qmgr("set server node_requeue_delay = 1")
	again := c.login.user("echo " + waiter + " | qsub -N again -j oe -o again.out")
	once := c.login.user("echo " + waiter + " | qsub -N once -r n -l nodes=c1")
	c.AwaitFile("again.c1")
	c.AwaitFile("once.c1")
	c.Await("R", again, once)
	c.nodes[0].plug("down")
	c.AwaitFile("again.c2")
	c.AwaitExit(once, "-4")
	c.Contains(c.Attr(once, "comment"), "c1")
	c.Equal("the nodes that are down", "c1", c.Must("pbsnodes -l down | cut -d' ' -f1"))
	c.nodes[0].plug("up")
	// c1 kills what was given away, and comes back.
	c.Until(`flock -n again.c1 true && flock -n once.c1 true && [ -z "$(pbsnodes -l down)" ]`)
	c.Must("touch go.again")
	c.Await("C", again)
	c.Equal("the status, starts and output", "6 2 c2\n",
		c.Attr(again, "exit_status")+" "+c.Attr(again, "start_count")+" "+c.Read("again.out"))
}

func (c threeNodes) useCommands() {
	c.Qmgr("set server node_requeue_delay = 600")
	c.Await("C",
		c.login.user(`echo 'qstat -f $(echo true | qsub -h) | grep Job_Owner' | qsub -l nodes=c3 -j oe -o inside.out`))
	c.Equal("the output", "    Job_Owner = "+c.User.Name+"@c3\n", c.Read("inside.out"))
	c.Qmgr("set server allow_node_submit = False")
	c.Refused(c.nodes[2].run(c.User, "echo true | qsub"), "allow_node_submit")

	c.KillServer()
	c.Refused(c.login.run(c.User, "qstat"), "cannot connect to server")
	c.Up()
	c.Await("C", c.login.user("echo true | qsub -l nodes=3"))
}

func TestAHostIsTrustedOnlyAsFarAsItsTokenSays(t *testing.T) {
	s := newSite(t, "")
	s.Refused(s.Run("pbsgate hosts invite c1"), "Unauthorized")
	node, token := s.boot(1), s.root("pbsgate hosts invite c1")
	s.Refused(node.run(s.Manager, "pbsgate join "+strings.Replace(token, ",c1:", ",c2:", 1)), "wrong, used or expired")
	s.Refused(node.run(s.Manager, "pbsgate join "+strings.Replace(token, ",", ",0", 1)), "another server")
	brief := s.root("pbsgate hosts invite c1 --valid 1s")
	expiry := strings.Split(brief, ":")[3]
	s.Until("(($(date +%s) > " + expiry + "))")
	s.Refused(node.run(s.Manager, "pbsgate join "+brief), "wrong, used or expired")
	node.root("echo " + token + " | pbsgate join")
	s.Refused(s.boot(2).run(s.Manager, "pbsgate join "+token), "wrong, used or expired")
	node.start()

	// Root on a node may do what a health check does, and no more.
	node.root("pbsnodes -o -N 'NHC: disk' c1 && pbsnodes -c -N '' c1")
	for _, command := range []string{
		"pbsnodes -o spare", "qmgr -c 'set node c1 np = 99'", "qmgr -c 'create queue mine'", "pbsgate hosts invite c3",
		"qterm",
	} {
		s.Refused(node.run(s.Manager, command), "Unauthorized")
	}
	id := s.Submit("true", "-h")
	s.Refused(node.run(s.Other, "qdel "+id), "Unauthorized")
	s.Refused(node.run(s.User, "pbsnodes -o c1"), "Unauthorized")
	s.Refused(node.run(s.User, "cat "+filepath.Join(node.state, "server_priv", "membership.json")), "Permission denied")

	s.root("pbsgate hosts revoke c1")
	s.Refused(node.run(s.User, "qstat"), "revoked")
	s.Until("pbsnodes -l down | grep '^c1 '")
	node.stop(syscall.SIGTERM)
	node.root("pbsgate join " + s.root("pbsgate hosts invite c1"))
	node.start()
}

func TestCertificatesRenewThemselves(t *testing.T) {
	s := newSite(t, "set server certificate_lifetime = 12")
	login := s.join(0, "--submit-only")
	first := s.root(`date -d "$(pbsgate hosts | awk '$1 == "login" { print $4, $5 }')" +%s`)
	s.Until("(($(date +%s) > " + first + "))")
	login.stop(syscall.SIGTERM)
	login.start()
	s.Equal("the owner", s.User.Name+"@login", s.Attr(login.user("echo true | qsub -h"), "Job_Owner"))
}

func TestNothingListensUntilTheSiteSaysSo(t *testing.T) {
	s := newSite(t, "")
	ports := `ss -Hltnp | grep -c "pid=$(cat "$PBSGATE_HOME/server.pid")," || true`
	s.Equal("the ports with listen set", "1", s.root(ports))
	s.Qmgr("unset server listen")
	s.Equal("the ports without it", "0", s.root(ports))
	s.Refused(s.RunManager("pbsgate hosts invite c1"), "set server listen")
}

func TestATaskHasAGPUFileOnAHostThatSharesNoSpool(t *testing.T) {
	s := newSite(t, "")
	first := s.join(1, "")
	s.join(2, "").root("mount -t tmpfs none " + first.state)
	s.Qmgr("set node c1,c2 np = 2, gpus = 2")
	script := `pbsdsh -o -h c2 sh -c 'echo $CUDA_VISIBLE_DEVICES; cat "$PBS_GPUFILE"'`
	s.Await("C", s.Submit(script, "-l", "nodes=c1:gpus=1+c2:gpus=2", "-j", "oe", "-o", "gpus.out"))
	s.Equal("what the task sees", "0,1\nc1-gpu0\nc2-gpu0\nc2-gpu1\n", s.Read("gpus.out"))
}
