// Package libtorque tests the door for programs that are linked to libtorque. Its clients are recordings of Torque
// 6.1.2's own, and requests made here. Each cluster has a port and a socket of its own.
package libtorque

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/base/loopback"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// patience only matters when a test fails.
const patience = 90 * time.Second

// site is a cluster with a place for its door.
type site struct {
	*testbed.Cluster
	port   int
	socket string
}

// closedSite returns also what holds the door's port.
func closedSite(c *testbed.Cluster) (*site, net.Listener) {
	holder, err := loopback.Listen(0)
	c.Check(err)
	c.T.Cleanup(func() { _ = holder.Close() })
	return &site{c, portOf(holder), filepath.Join(string(c.State), "trqauthd-unix")}, holder
}

func openSite(c *testbed.Cluster) *site {
	s, holder := closedSite(c)
	s.configure()
	c.Check(holder.Close())
	s.awaitOpen("")
	return s
}

func portOf(l net.Listener) int { return l.Addr().(*net.TCPAddr).Port }

func (s *site) configure() {
	s.Qmgr(fmt.Sprintf("set server torque_socket = %q, torque_port = %d", s.socket, s.port))
}

// awaitOpen waits for the door of the server, or of the host that the prefix of a command chooses.
func (s *site) awaitOpen(prefix string) {
	s.T.Helper()
	s.Until(prefix + "pbsgate doctor | grep '^ok .*libtorque: door'")
}

// onBehalfOf makes the sockets that open makes belong to the account.
func onBehalfOf[T any](a testbed.Account, open func() (T, error)) (T, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, _ := unix.SetfsuidRetUid(a.UID)
	defer unix.Setfsuid(before) //nolint:errcheck // It cannot fail.
	return open()
}

// client is a connection of the batch protocol.
type client struct {
	*site
	net.Conn
	replies *dis.Reader
}

func (s *site) wrap(conn net.Conn, err error) *client {
	s.T.Helper()
	s.Check(err)
	s.T.Cleanup(func() { _ = conn.Close() })
	s.Check(conn.SetDeadline(time.Now().Add(patience)))
	return &client{s, conn, dis.NewReader(conn)}
}

func (s *site) dial(as testbed.Account) *client {
	s.T.Helper()
	return s.wrap(onBehalfOf(as, func() (net.Conn, error) { return net.Dial("tcp4", fmt.Sprint("127.0.0.1:", s.port)) }))
}

// list is an attribute list, with "NAME=VALUE" or "NAME.RESOURCE=VALUE" for each entry.
type list []string

// comparing is a list of one entry, with an operator.
type comparing struct {
	entry    string
	operator batch.Operator
}

// request encodes a request that claims to be root's. Its last field is the extension, or 0 for none.
func request(kind batch.Kind, fields ...any) string {
	var m dis.Message
	m.Int(2, 2, int(kind))
	m.Text("root")
	add := func(c comparing) {
		name, value, _ := strings.Cut(c.entry, "=")
		name, resource, _ := strings.Cut(name, ".")
		m.Int(0)
		m.Text(name)
		m.Int(1)
		m.Text(resource, value)
		m.Int(int(c.operator))
	}
	for _, field := range fields {
		switch field := field.(type) {
		case int:
			m.Int(field)
		case string:
			m.Text(field)
		case comparing:
			m.Int(1)
			add(field)
		case list:
			m.Int(len(field))
			for _, entry := range field {
				add(comparing{entry: entry})
			}
		}
	}
	return string(m)
}

// reply is one, decoded.
type reply struct {
	Version, Second, Kind int
	Code                  pbs.Code
	Text                  string
	// Names are those of the jobs or objects listed, and Attributes has a map for each that has any.
	Names      []string
	Attributes []map[string]string
}

func readReply(r *dis.Reader) (got reply, err error) {
	const most = 1 << 30
	if err := r.Begin(most); err != nil {
		return got, err
	}
	r.Int()
	got.Version, got.Code, got.Second, got.Kind = r.Int(), pbs.Code(r.Int()), r.Int(), r.Int()
	switch got.Kind {
	case 1:
	case 5:
		for range r.Count(most) {
			got.Names = append(got.Names, r.Text(most))
		}
	case 6:
		for range r.Count(most) {
			r.Int()
			got.Names = append(got.Names, r.Text(most))
			attributes := map[string]string{}
			for range r.Count(most) {
				r.Int()
				name := r.Text(most)
				if r.Int() == 1 {
					name += "." + r.Text(most)
				}
				attributes[name] = r.Text(most)
				r.Int()
			}
			got.Attributes = append(got.Attributes, attributes)
		}
	default:
		got.Text = r.Text(most)
	}
	return got, r.Err()
}

func (c *client) send(bytes string) {
	c.T.Helper()
	_, err := io.WriteString(c.Conn, bytes)
	c.Check(err)
}

func (c *client) receive() reply {
	c.T.Helper()
	got, err := readReply(c.replies)
	c.Check(err)
	return got
}

func (c *client) ask(kind batch.Kind, fields ...any) reply {
	c.T.Helper()
	c.send(request(kind, fields...))
	return c.receive()
}

// must is ask for a request that has to succeed.
func (c *client) must(kind batch.Kind, fields ...any) reply {
	c.T.Helper()
	got := c.ask(kind, fields...)
	if got.Code != 0 {
		c.T.Fatalf("request %d was refused: %d %s", kind, got.Code, got.Text)
	}
	return got
}

func (c *client) awaitHangUp() {
	c.T.Helper()
	if got, err := readReply(c.replies); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.T.Fatalf("got %+v and %v, want the connection's end", got, err)
	}
}

func (c *client) disconnect() {
	c.T.Helper()
	c.send(request(batch.Disconnect))
	c.awaitHangUp()
}

// queue begins a submission in the form of 6.1, and returns the job's id.
func (c *client) queue(attributes ...string) string {
	c.T.Helper()
	return c.must(batch.QueueJob2, "", "", append(list{"init_work_dir=" + c.User.Work}, attributes...), 0).Text
}

// sendScript sends chunks as the library does.
func (c *client) sendScript(kind batch.Kind, id, script string) {
	c.T.Helper()
	for number := 0; script != ""; number++ {
		chunk := script[:min(len(script), batch.ChunkBytes)]
		c.must(kind, number, 0, len(chunk), id, chunk, 0)
		script = script[len(chunk):]
	}
}

func (c *client) submit(script string, attributes ...string) string {
	c.T.Helper()
	id := c.queue(attributes...)
	c.sendScript(batch.JobScript2, id, script)
	return id
}

func (c *client) status(id string) reply {
	c.T.Helper()
	return c.ask(batch.StatusJob, id, list{}, 0)
}
