package libtorque

import (
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func (s *site) askTrqauthd(question string) string {
	s.T.Helper()
	c := s.wrap(unixsock.Dial(s.socket))
	c.send(question)
	answer, err := io.ReadAll(c.Conn)
	s.Check(err)
	return string(answer)
}

const vouchForAlice = "1|4|head|15001|1|5|alice|221|37758|"

func TestTheDoorOpensWhenTorqueHasGone(t *testing.T) {
	s, pbsServer := closedSite(testbed.StartParallel(t, testbed.Options{}))
	s.Equal("the doctor's words on a closed door", "", s.Must("pbsgate doctor | grep libtorque || true"))
	trqauthd, err := unixsock.Listen(s.socket, 0o666)
	s.Check(err)
	defer trqauthd.Close()
	if !s.Personal() {
		s.Qmgr("set server managers = " + s.User.Name + "@head")
		s.Refused(s.Run("qmgr -c 'set server torque_port = 1'"), "Unauthorized")
	}

	s.configure()
	heldPort := fmt.Sprintf("another program holds port %d; if that is Torque's pbs_server, stop it", s.port)
	s.Expect(s.Run("pbsgate doctor"), 1, heldPort)
	s.Contains(s.Must("pbsgate status"), heldPort)
	s.AwaitText(s.State.ServerLog(), heldPort)
	s.Check(pbsServer.Close())
	s.Until("pbsgate doctor | grep \"holds " + s.socket + "; if that is Torque's trqauthd\"")
	// It leaves its socket behind.
	s.Check(trqauthd.Close())
	s.awaitOpen("")
	s.Equal("the answer", "0|0||", s.askTrqauthd(vouchForAlice))
	s.Contains(s.askTrqauthd("4|4|root|221|"), "15031|")

	s.Expect(s.Run(fmt.Sprint("PBS_DEFAULT=localhost:", s.port, " pbsgate doctor")), 0, "libtorque: server name")
	s.Expect(s.Run("PBS_DEFAULT=192.0.2.1 pbsgate doctor"), 1, fmt.Sprint("localhost:", s.port))

	s.Check(os.Remove(s.socket))
	s.Until("test -S " + s.socket)

	c := s.dial(s.User)
	c.must(batch.StatusServer, "", list{}, 0)
	s.Qmgr("unset server torque_port")
	c.awaitHangUp()
	s.Equal("whether the socket is left", false, home.Exists(s.socket))
}

// joinedSite has its door on a joined host, which here has only one machine to share with the server.
func joinedSite(c *testbed.Cluster) *site {
	c.NeedOther()
	s, holder := closedSite(c)
	s.configure()
	state, _ := c.JoinSubmitHost()
	there := home.Variable + "=" + string(state) + " "
	s.Until(there + "pbsgate doctor | grep 'another program holds port'")
	s.whileStopped(s.PID(s.State.PIDFile()), func() {
		s.Check(holder.Close())
		testbed.Eventually(c.T, "the joined host's socket", func() bool { return home.Exists(s.socket) })
	})
	s.awaitOpen(there)
	return s
}

func TestAJoinedHostRelaysForItsUsers(t *testing.T) {
	s := joinedSite(testbed.StartParallel(t, testbed.Options{}))
	c := s.dial(s.User)
	id := c.submit(scriptOf(batch.ChunkBytes))
	c.disconnect()
	s.ranWhole(id)
	s.Equal("the owner", s.User.Name+"@login", s.Attr(id, "Job_Owner"))
	c = s.dial(s.User)
	unconfirmed := c.submit(scriptOf(batch.ChunkBytes))
	s.Check(c.Close())
	s.heldInDoubt(unconfirmed)
	s.interact(s.waitForTerminal())

	// Nobody is the server's owner on another host.
	s.Equal("qmgr there", pbs.Unauthorized, s.dial(s.Manager).ask(batch.Manager, 2, 0, "", list{"comment=a"}, 0).Code)
	c = s.dial(s.User)
	c.must(batch.LocateJob, id, 0)
	s.Qmgr("set server acl_host_enable = true, acl_hosts = other")
	s.Equal("a host that is no longer admitted", pbs.BadHost, c.status(id).Code)
	s.Equal("a new connection from it", pbs.BadHost, s.dial(s.User).status(id).Code)
	s.Qmgr("unset server acl_host_enable")

	// An outage is never an answer.
	s.KillServer()
	c.awaitHangUp()
	testbed.Eventually(t, "pbs_connect to fail", func() bool { return s.askTrqauthd(vouchForAlice) != "0|0||" })
	c = s.dial(s.User)
	c.send(request(batch.StatusJob, id, list{}, 0))
	c.awaitHangUp()
	s.Up()
	testbed.Eventually(t, "pbs_connect to succeed", func() bool { return s.askTrqauthd(vouchForAlice) == "0|0||" })
	c = s.dial(s.User)
	s.Equal("the job after the outage", []string{id}, c.status(id).Names)

	s.Manage("pbsgate hosts revoke login")
	c.awaitHangUp()
}
