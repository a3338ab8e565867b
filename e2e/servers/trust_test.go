package servers

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/group"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// reply has the status zero if there was none.
type reply struct {
	status int
	body   string
	leader []string
}

func exchange(dial func() (net.Conn, error), host, route string) reply {
	browser := http.Client{Timeout: 90 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() },
	}}
	answer, err := browser.Get("http://" + host + route)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(answer.Body)
	return reply{answer.StatusCode, string(body), answer.Header.Values(api.LeaderHeader)}
}

func addressOf(c *testbed.Cluster, s *testbed.Server) string {
	seat, err := group.LoadSeat(s.State)
	c.Check(err)
	return seat.Address
}

// askPort asks at a server's TLS port, with no credential.
func askPort(c *testbed.Cluster, s *testbed.Server, route string) reply {
	settings := &tls.Config{InsecureSkipVerify: true}
	return exchange(func() (net.Conn, error) { return tls.Dial("tcp", addressOf(c, s), settings) }, "pbsgate", route)
}

func TestOnlyServersSpeakToServers(t *testing.T) {
	c := startThree(t)
	leader, standby := c.Leader(), c.Standbys()[0]
	turnedAway := askPort(c, standby, "/v1/jobs")
	c.Equal("a standby's status", 503, turnedAway.status)
	c.Equal("where it points", []string{addressOf(c, leader)}, turnedAway.leader)
	c.Contains(askPort(c, standby, api.LeaderPath).body, `"leader":"`+addressOf(c, leader)+`"`)
	c.Equal("the leader's status for a stranger", 403, askPort(c, leader, api.ServersPath).status)

	// A submit host calls itself a server.
	remote := *api.ParseRemote(c.Manage("pbsgate hosts invite login --submit-only"))
	public, key, err := ed25519.GenerateKey(nil)
	c.Check(err)
	claim := &api.JoiningServer{Host: "login", Address: addressOf(c, standby), UID: uint32(c.Manager.UID)}
	promoted := remote
	promoted.Token = strings.Replace(remote.Token, ":submit:", ":server:", 1)
	_, err = client.Port{Remote: promoted}.Client().Join(t.Context(), api.Join{PublicKey: public, Server: claim})
	c.Equal("the refusal of a changed token", pbs.Unauthorized, pbs.AsError(err).Code)
	joined, err := client.Port{Remote: remote}.Client().Join(t.Context(), api.Join{PublicKey: public, Server: claim})
	c.Check(err)
	c.Equal("the length of the secret that it got", 0, len(joined.Secret))

	credential := tls.Certificate{Certificate: [][]byte{joined.Certificate}, PrivateKey: key}
	host := client.Port{Remote: remote, Certificate: func() *tls.Certificate { return &credential }}.Client()
	c.Equal("the refusal to enlist it", pbs.Unauthorized, pbs.AsError(host.Enlist(t.Context(), claim.Address)).Code)
	for _, protocol := range []string{"pbsgate-replication/1", "pbsgate-inspection/1"} {
		for _, shown := range [][]tls.Certificate{nil, {credential}} {
			conn, err := tls.Dial("tcp", addressOf(c, standby),
				&tls.Config{InsecureSkipVerify: true, NextProtos: []string{protocol}, Certificates: shown})
			c.Check(err)
			c.Equal("the protocol", protocol, conn.ConnectionState().NegotiatedProtocol)
			// A client learns of a refused certificate only when it reads.
			c.Check(conn.SetDeadline(time.Now().Add(90 * time.Second)))
			_, err = conn.Read(make([]byte, 1))
			c.Contains(err.Error(), "remote error", "certificate")
			_ = conn.Close()
		}
	}
}

// The request waits in the frozen leader's socket, so it is the first thing that the leader sees when it thaws.
func TestAThawedLeaderNeverAnswersFromItsOldState(t *testing.T) {
	c := startThree(t)
	old := c.Leader()
	old.Freeze()
	id := c.Submit("true", "-h")
	conn, err := unixsock.Dial(old.State.Socket())
	c.Check(err)
	_, err = io.WriteString(conn, "GET /v1/jobs?id="+id+" HTTP/1.0\r\n\r\n")
	c.Check(err)
	process := old.PID()
	old.Thaw()
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		c.Contains(string(answer), "503 Service Unavailable", api.LeaderHeader)
	}
	c.AwaitServers()
	c.Contains(c.Must(old.Env()+"qstat "+id), id)
	c.Equal("the old leader's process", process, old.PID())
}

func TestACutOffLeaderAnswersNothing(t *testing.T) {
	c := startThree(t)
	old := c.Leader()
	old.Isolate()
	refusedWithoutLeader(c, old, "/v1/jobs?id=0")
	id := c.Submit("true", "-h")
	old.Heal()
	c.Contains(c.Must(old.Env()+"qstat "+id), id)
}
