package hosts

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestRangesNameManyNodes(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=1"})
	c.Qmgr("create node c[001-300] np = 8\nset node c[001-002, 300],n1 properties = fat\ndelete node c[004-299]")
	c.Equal("the nodes", "n1 c001 c002 c003 c300", c.Must("echo $(pbsnodes -l all | cut -d' ' -f1)"))
	c.Equal("those that were set", "n1 c001 c002 c300", c.Must("echo $(pbsnodes -l all :fat | cut -d' ' -f1)"))

	// As in a list, a gap is an error that spares the other nodes, unless -a is given.
	c.Expect(c.RunManager("qmgr -c 'set node c[003-004,300] note = all'"), 2, "obj=c004 ")
	c.Expect(c.RunManager("qmgr -a -c 'set node c[003-004,300] note = first'"), 2, "obj=c004 ")
	c.Expect(c.RunManager("pbsnodes -o -A more 'c[003-004,300]'"), 1, "cannot locate specified node")
	c.Equal("the nodes that are offline", "c003 down,offline first, more c300 down,offline all, more",
		c.Must("echo $(pbsnodes -l -n offline)"))

	c.Qmgr(`set queue batch hostlist = "n1, c[001-003]"` + "\nset queue batch hostlist -= c[002-003]")
	c.Contains(c.Must("qmgr -c 'list queue batch hostlist'")+"\n", "hostlist = n1,c001\n")

	c.Await("R", c.Submit(testbed.WaitsForGo))
	c.Refused(c.RunManager("qmgr -c 'delete node c003,n1'"), "node n1 still has job")
	for _, command := range []string{
		"qmgr -c 'create node x[0-10000]'", "qmgr -c 'create node x[1-6000],y[1-6000]'", "pbsnodes 'x[1-99999999999]'",
		"pbsgate hosts invite 'x[1-200]y[1-200]'", "pbsgate hosts revoke 'x[0-10000]'", "momctl -d0 -h 'x[0-10000]'",
	} {
		c.Refused(c.RunManager(command), "the limit is 10000")
	}
	c.Refused(c.RunManager("qmgr -c 'create node x[9-1]'"), "line 1, column 13")
	c.Restart()
	c.Equal("the nodes at the end", "n1 c001 c002 c300", c.Must("echo $(pbsnodes -l all | cut -d' ' -f1)"))
}

// diskless is a host on the server's machine, which has a new state folder at each boot.
type diskless struct {
	*testbed.Cluster
	boots int
}

func (d *diskless) there(snippet string) string {
	return "export " + home.Variable + "=" + shellword.Join(fmt.Sprint(d.State, "-boot", d.boots)) + "; " + snippet
}

func (d *diskless) boot(token, name string) testbed.Result {
	d.T.Helper()
	d.boots++
	return d.RunManager(d.there("echo " + token + " | pbsgate join --name " + name))
}

// start runs the daemon until the node is up, and returns what cuts the power.
func (d *diskless) start(node string) (reset func()) {
	d.T.Helper()
	daemon := d.Command(d.T.Context(), d.Manager, d.there("exec pbsgate node"))
	d.Check(daemon.Start())
	reset = func() {
		_ = daemon.Process.Signal(syscall.SIGKILL)
		_ = daemon.Wait()
	}
	d.T.Cleanup(reset)
	d.Until("pbsnodes -l free | grep '^" + node + " ' && pbsgate hosts | grep '^" + node + " .*connected'")
	return reset
}

func TestOneInvitationServesDisklessNodes(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "c9 np=1", Qmgr: "create node c7.example.org np = 3"})
	c.Qmgr("set server listen = 127.0.0.1:0")
	d, token := &diskless{Cluster: c}, c.Manage("pbsgate hosts invite 'c[1-9]'")
	c.Expect(d.boot(token, "C7"), 0, "node host c7.example.org")
	reset := d.start("c7.example.org")
	version := strings.TrimSuffix(strings.Fields(c.Must("pbsgate version"))[1], ",")
	c.Contains(c.Must("pbsnodes c7"), "np = 3", ",version="+version+",")
	c.Equal("the version in the list", version, c.Must("pbsgate hosts | awk '/^c7/ { print $NF }'"))

	c.Refused(d.boot(token, "c7"), "c7.example.org is connected")
	c.Refused(d.boot(token, "c9"), "c9 is connected")
	c.Refused(d.boot(token, "c10"), "not for a host named")
	c.Refused(d.boot(token+"x", "c1"), "the token is wrong")
	reset()
	c.Expect(d.boot(token, "c7.other.org"), 0, "node host c7.example.org")
	d.start("c7.example.org")

	c.Manage("pbsgate hosts revoke 'c[6-7]'")
	c.Refused(d.boot(token, "c6"), "has been revoked")
	c.Refused(d.boot(token, "c7"), "has been revoked")
	c.Expect(d.boot(c.Manage("pbsgate hosts invite c7"), "c7"), 0, "node host c7.example.org")
	c.Expect(d.boot(token, "c7"), 0, "node host c7.example.org")
	c.Expect(d.boot(c.Manage("pbsgate hosts invite c5 --submit-only"), "c5"), 0, "submit host c5")
	c.Refused(d.boot(token, "c5"), "has joined as a submit host")

	c.Expect(d.boot(token, "c1"), 0, "node host c1")
	c.Manage("pbsgate hosts revoke --invitation $(pbsgate hosts invitations | awk '/c.1-9/ { print $1 }')")
	d.start("c1")
	c.Refused(d.boot(token, "c2"), "was revoked")
	c.Equal("the nodes", "c1 c7.example.org c9", c.Must("echo $(pbsnodes -l all | cut -d' ' -f1 | sort)"))

	c.Qmgr("create node c7.other.org")
	c.Refused(c.RunManager("pbsgate hosts invite c7"), "give the whole name")
}

func TestMomctlAsksTheNodesDaemon(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Nodes: "n1 np=2 fat\nn2 np=1"})
	id := c.Submit(testbed.WaitsForGo, "-l", "nodes=n1:ppn=2")
	c.Await("R", id)
	c.Until("qstat -f " + id + " | grep session_id")
	pid := c.PID(c.State.NodePIDFile("n1"))
	c.Contains(c.Manage("momctl -d 1 -h n1"), "Host: n1/", fmt.Sprintf("   PID: %d\nServer[0]: ", pid),
		"\njob["+id+"]  state=RUNNING sidlist="+c.Attr(id, "session_id")+"\nAssigned CPU Count:     2\n",
		"\n\ndiagnostics complete")
	c.Contains(c.Manage("momctl -d3 -h n2"), "mom_priv/prologue (disabled)\n", "NOTE:  no local jobs detected")
	answers := c.Manage(`printf '\357\273\277n[1-2]\r\n:fat\r\n' | momctl -f /dev/stdin -q jobs -q loadave -v`)
	c.Equal("the answers", strings.NewReplacer("ID", id).Replace(`n1:         jobs = 'jobs=ID'
          n1:      loadave = 'loadave=N'
          n2:         jobs = 'jobs='
          n2:      loadave = 'loadave=N'
          n1:         jobs = 'jobs=ID'
          n1:      loadave = 'loadave=N'
Node Summary:  3 Successful  0 Failed`),
		regexp.MustCompile(`=\d+\.\d\d'`).ReplaceAllString(strings.TrimSpace(answers), "=N'"))

	c.Qmgr("create node n3")
	for options, cause := range map[string]string{
		"-d 0 -h n3": "n3 does not answer", "-d 0 -h n4": "n4 is not a native node", "-q idletime": "the queries are",
		"-q loglevel=7": "-q sets nothing", "-c " + id: "qdel -p", "-s": "systemctl stop", "-h n1": "give -d or -q",
	} {
		c.Refused(c.RunManager("momctl "+options), cause)
	}
	if !c.Personal() {
		c.Refused(c.Run("momctl -d 0 -h n1"), "Unauthorized")
	}
}
