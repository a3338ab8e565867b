package servers

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestThreeServersOnOneMachine(t *testing.T) {
	c := startThree(t)
	first := c.Leader()
	c.Equal("the process in server.pid", first.PID(), c.PID(c.State.PIDFile()))
	running := c.Submit(testbed.Gated("job", 7))
	c.AwaitFile("job.pid")

	c.KillServer()
	after := c.Submit("true")
	second := c.Leader()
	c.Equal("the process in server.pid", second.PID(), c.PID(c.State.PIDFile()))
	c.Must("touch job.go")
	c.AwaitExit(running, "7")
	c.AwaitExit(after, "0")
	c.Equal("the job's runs", "run\n", c.Read("job.runs"))
	c.Contains(c.AwaitText(c.State.Accounting()+"/*", ";E;"+running), ";Q;"+running)

	c.Until("pbsgate status | grep '" + second.Name + " is the leader.*" + first.Name + " unreachable, lag'")
	c.Expect(c.RunManager("pbsgate doctor"), 1, "can bear the loss of 0 servers", "FAIL  servers: "+first.Name+": unreach")
	page := c.StartWeb(c.User, "exec pbsgate web")
	c.Contains(get(page.Path("v1/servers")), `"leader":"`+second.Name+`"`, `"state":"unreachable"`)
	c.Contains(metricsOf(c), "pbsgate_servers_spare 0",
		fmt.Sprintf("pbsgate_server_up{server=%q} 0", first.Name), "pbsgate_server_lag{",
		fmt.Sprintf("pbsgate_server_leader{server=%q} 1", second.Name))

	c.Up()
	c.AwaitServers()
	testbed.Eventually(t, "doctor to find nothing wrong", func() bool {
		checked := c.RunManager("pbsgate doctor")
		return checked.Status == 0 && strings.Contains(checked.Stdout, "can bear the loss of 1 server")
	})
	for _, s := range c.Servers() {
		awaitOneEnd(c, s, running)
	}

	c.Standbys()[0].Wipe()
	c.Up()
	for _, s := range c.Servers() {
		awaitOneEnd(c, s, running)
	}
	c.Standbys()[0].Freeze()
	c.Manage("pbsgate down")
	for _, s := range c.Servers() {
		s.Thaw()
		c.Equal("the process of "+s.Name, 0, s.PID())
	}
	c.Expect(c.Run("pbsgate status"), 3, "not running")
	c.Refused(c.RunManager("pbsgate up --servers 5"), "another shape")
	c.Refused(c.RunManager("pbsgate up --servers 2"), "must be 1, 3 or 5")
	c.Refused(c.RunManager("pbsgate server"), "holds several servers")
	c.Up()
	c.AwaitExit(running, "7")
}

func TestServersRestartOneAtATime(t *testing.T) {
	c := startThree(t)
	running := c.Submit(testbed.Gated("job", 0))
	c.AwaitFile("job.pid")
	for _, s := range append(c.Standbys(), c.Leader()) {
		s.Stop()
		c.Submit("true", "-h")
		s.Start()
		c.AwaitServers()
	}
	c.Must("touch job.go")
	c.AwaitExit(running, "0")
	c.Equal("the job's runs", "run\n", c.Read("job.runs"))
	c.Equal("the held jobs", "3", c.Must("qselect -s H | wc -l"))
}

func TestALoneSurvivorGoesOn(t *testing.T) {
	const recovery = "pbsgate servers recover"
	c := startThree(t)
	held := c.Submit("true", "-h")
	c.AwaitServers()
	survivor, lost := c.Leader(), c.Standbys()
	lost[0].Stop()
	c.Refused(c.RunManager(lost[0].Env()+recovery), "still runs")
	lost[1].Kill()
	refusedWithoutLeader(c, survivor, "/v1/jobs?id="+held)

	c.Refused(c.RunManager(recovery), "the survivor's folder")
	c.Refused(c.RunManager(survivor.Env()+recovery), "stop the server first")
	survivor.Stop()
	c.Contains(c.Manage(survivor.Env()+recovery), lost[0].Name, lost[1].Name)
	c.Up()
	c.Equal("the servers", survivor.Name, namesOf(c))
	c.Must("qrls " + held)
	c.AwaitExit(held, "0")

	for _, s := range lost {
		c.Check(os.RemoveAll(string(s.State)))
	}
	c.Up()
	c.Equal("the servers", "s1 s2 s3", namesOf(c))
	awaitOneEnd(c, lost[0], held)
}

func TestABackupOfThreeServersRestoresAsOne(t *testing.T) {
	c := startThree(t)
	held := c.Submit("true", "-h")
	archive := c.Path("backup.tar.gz")
	c.Manage(c.Standbys()[0].Env() + "pbsgate backup " + archive)
	c.Refused(c.RunManager("pbsgate restore --force "+archive), "pbsgate down")
	c.Manage("pbsgate down")
	c.Refused(c.RunManager("pbsgate restore "+archive), "--force")
	c.Manage("pbsgate restore --force " + archive)
	c.Up()
	c.Equal("the servers", "1", c.Must("pbsgate servers | tail -n +2 | wc -l"))
	c.Must("qrls " + held)
	c.AwaitExit(held, "0")
}

func get(url string) string {
	address, route, _ := strings.Cut(strings.TrimPrefix(url, "http://"), "/")
	return exchange(func() (net.Conn, error) { return net.Dial("tcp", address) }, address, "/"+route).body
}

func metricsOf(c *testbed.Cluster) (text string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	c.Check(err)
	c.Check(free.Close())
	c.Qmgr("set server metrics_listen = " + free.Addr().String())
	testbed.Eventually(c.T, "the metrics", func() bool {
		text = get(free.Addr().String() + "/v1/metrics")
		return strings.Contains(text, "pbsgate_term")
	})
	return text
}
