// Package limits tests, on the real server, that input past a limit is refused and that no user can starve another.
package limits

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// site is a cluster whose queue starts nothing.
type site struct{ *testbed.Cluster }

func newSite(t testing.TB) *site {
	return &site{testbed.Start(t, testbed.Options{Nodes: "n1 np=4", Qmgr: "set queue batch started = False"})}
}

// client is one connection, which reads only when it is told to.
type client struct {
	net.Conn
	reader *bufio.Reader
	// headers are further lines for each request.
	headers string
}

func newClient(conn net.Conn) *client {
	_ = conn.SetDeadline(time.Now().Add(90 * time.Second))
	return &client{Conn: conn, reader: bufio.NewReader(conn)}
}

// connect opens connections to the socket in a state folder, as the cluster's first user.
func (s *site) connect(state home.Dir, count int) []*client {
	s.T.Helper()
	var clients []*client
	s.T.Cleanup(func() { hangUp(clients) })
	s.Check(s.User.Connect(func() error {
		for len(clients) < count {
			conn, err := unixsock.Dial(state.Socket())
			if errors.Is(err, unix.EAGAIN) {
				continue
			} else if err != nil {
				return err
			}
			clients = append(clients, newClient(conn))
		}
		return nil
	}))
	return clients
}

func hangUp(clients []*client) {
	for _, c := range clients {
		_ = c.Close()
	}
}

// begin sends the head of a request. Writes may fail, since the server need not read what it refuses.
func (c *client) begin(route string, length int) *client {
	fmt.Fprintf(c, "%s HTTP/1.1\r\nHost: pbsgate\r\n%sContent-Length: %d\r\n\r\n", route, c.headers, length)
	return c
}

func (c *client) send(route, body string) *client {
	fmt.Fprint(c.begin(route, len(body)), body)
	return c
}

// answer returns the status zero if there is none. It does not read a stream of events.
func (c *client) answer() (status int, body string) {
	reply, err := http.ReadResponse(c.reader, nil) //nolint:bodyclose // Closing would read a stream to its end.
	if err != nil {
		return 0, err.Error()
	}
	if reply.Header.Get("Content-Type") == "text/event-stream" {
		return reply.StatusCode, ""
	}
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

func (s *site) expect(c *client, status int, text string) {
	s.T.Helper()
	if got, body := c.answer(); got != status || !strings.Contains(body, text) {
		s.T.Fatalf("got %d %.300s, want %d and %q", got, body, status, text)
	}
}

// peakMiB returns the most memory that the server has held.
func (s *site) peakMiB() int {
	var kib int
	_, err := fmt.Sscan(testbed.ProcessStatus(s.PID(s.State.PIDFile()), "VmHWM"), &kib)
	s.Check(err)
	return kib >> 10
}

func (s *site) expectGrowth(before, mostMiB int) {
	s.T.Helper()
	grown := s.peakMiB() - before
	s.T.Logf("the server's peak grew by %d MiB", grown)
	if grown > mostMiB {
		s.T.Errorf("want at most %d MiB", mostMiB)
	}
}

// serveOther requires that the second user can submit, list and delete through the socket in a state folder.
func (s *site) serveOther(state home.Dir) {
	s.T.Helper()
	s.MustAs(s.Other, "export PBSGATE_HOME="+shellword.Join(string(state))+`
{ echo true; yes '# a script that is large enough to need a reservation' | head -n 3000; } >large
id=$(qsub large) && qstat | grep -q "^$id" && qdel $id`)
}
