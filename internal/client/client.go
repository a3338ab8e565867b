// Package client sends requests to a server's /v1 routes, over its unix socket or its TLS port. Start with
// [FromEnvironment]. Requests and replies are the types of the package api. A request rides out a short outage, and one
// that may have been carried out is sent again only if that does no harm. Of several servers, it finds the leader.
package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// defaultPatience rides out a restart of the server, since several tools misread one failed poll.
const defaultPatience = 2 * time.Second

// electionPatience is the least that a patient client waits if another server could take over.
const electionPatience = 20 * time.Second

// replyTimeout bounds the wait for a server that has taken a request and then stalls.
const replyTimeout = 2 * time.Minute

// Client makes requests to one server, over one connection. It is not for concurrent use.
// Its errors are refusals ([*pbs.Error]); an outage has the code [pbs.NoServer].
type Client struct {
	// Patience is how long a request keeps trying to reach the server. Unless it is zero, it outlasts an election.
	Patience time.Duration

	// home is empty for a client that has only the port, and port is nil for one that has only the socket.
	home home.Dir
	port *Port
	// socketIsStale is set once the socket is known to be that of a server which has lost the lead without noticing.
	socketIsStale atomic.Bool

	// conn is nil between connections. Replies are read through reader.
	conn   net.Conn
	reader *bufio.Reader
}

// New returns a client for the server in dir. It connects on first use.
func New(dir home.Dir) *Client { return &Client{home: dir, Patience: defaultPatience} }

// FromEnvironment returns a client for the server that this process's environment points to. Inside a job, it uses the
// server's TLS port if the socket does not answer.
func FromEnvironment() *Client {
	c := New(home.ForClient())
	remote := api.ParseRemote(os.Getenv(api.JobAccessVariable))
	if remote != nil {
		c.port = &Port{Remote: *remote, Finder: NewFinder(*remote)}
		c.port.Finder.hints = func() []string { return laterServers(c.home) }
	}
	return c
}

// Close drops the connection, if there is one.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

type request struct {
	method, path string
	body         any
	// repeatable is set if the request may be sent again when its reply is lost.
	repeatable bool
	// endless lifts the limits on waiting.
	endless bool
	upgrade bool
	// sink, if set, takes the body of a successful reply, however long that lasts.
	sink io.Writer
}

func get(path string) request { return request{method: http.MethodGet, path: path, repeatable: true} }

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

// postWithKey returns a request that the server can tell from its repeats, unless the key in its body is empty.
func postWithKey(path string, body any, key string) request {
	return request{method: http.MethodPost, path: path, body: body, repeatable: key != ""}
}

// keyOr makes a key where another server could take a repeat. A single server is spared the receipt.
func (c *Client) keyOr(given string) string {
	if given == "" && c.hasStandby() {
		return rand.Text()
	}
	return given
}

func call[Reply any](ctx context.Context, c *Client, r request) (*Reply, error) {
	body, err := c.exchange(ctx, r)
	if err != nil {
		return nil, err
	}
	var reply Reply
	// With encoding/json, qstat takes a fifth longer to list 10,000 jobs.
	if err := fastjson.Unmarshal(body, &reply); err != nil {
		return nil, pbs.Refusef(pbs.SystemError, "the server's reply cannot be read: %v", err)
	}
	return &reply, nil
}

// busy is the refusal of a server that has done nothing, and asks to be tried again.
type busy struct{ refusal *pbs.Error }

func (b busy) Error() string { return b.refusal.Error() }

// notLeading is the refusal of a server that has done nothing, since it does not lead.
type notLeading struct {
	reason string
	// leader is the address of the one that does, if it knows of any.
	leader string
}

func (n notLeading) Error() string { return n.reason }

// hasStandby reports whether another server could take over.
func (c *Client) hasStandby() bool {
	return (c.port != nil && c.port.Finder.Known().Several()) || (c.home != "" && KnownServers(c.home).Several())
}

// patience says how long to keep trying after a failure.
func (c *Client) patience(failure error) time.Duration {
	_, turnedAway := errors.AsType[notLeading](failure)
	if c.Patience > 0 && (turnedAway || c.hasStandby()) {
		return max(c.Patience, electionPatience)
	}
	return c.Patience
}

// exchange sends r until it is answered or patience runs out.
func (c *Client) exchange(ctx context.Context, r request) (body []byte, err error) {
	message, err := c.encode(ctx, r)
	if err != nil {
		return nil, pbs.AsError(err)
	}
	var firstFailure time.Time
	mayBeDone, redirected := false, false
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err = c.connect(ctx)
		if err == nil && !r.repeatable && c.hasStandby() {
			err = c.knock(ctx)
		}
		if err == nil {
			body, err = c.roundTrip(ctx, r, message)
			if _, refused := errors.AsType[*pbs.Error](err); err == nil || refused {
				return body, err
			}
			mayBeDone = mayBeDone || !isTurnedAway(err)
		}
		c.Close()
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		// To be sent on to the leader takes no patience.
		if standby, ok := errors.AsType[notLeading](err); ok && standby.leader != "" && !redirected {
			redirected = true
			continue
		}
		if (mayBeDone && !r.repeatable) || (!r.endless && time.Since(firstFailure) >= c.patience(err)) {
			return nil, c.failure(r, mayBeDone, err)
		}
		select {
		case <-ctx.Done():
			return nil, c.failure(r, mayBeDone, ctx.Err())
		case <-time.After(pause):
		}
	}
}

func isTurnedAway(err error) bool {
	_, isBusy := errors.AsType[busy](err)
	_, isStandby := errors.AsType[notLeading](err)
	return isBusy || isStandby
}

// knock makes sure that the server leads. One that is frozen or cut off takes a request too, which would then be in
// doubt. Any answer will do, also a refusal, since the server confirms its lead before it gives one.
func (c *Client) knock(ctx context.Context) error {
	r := get("/v1/health")
	message, err := c.encode(ctx, r)
	if err != nil {
		return err
	}
	_, err = c.roundTrip(ctx, r, message)
	if _, refused := errors.AsType[*pbs.Error](err); err != nil && !refused {
		return err
	}
	return c.connect(ctx)
}

// encode returns r as it goes over the wire.
func (c *Client) encode(ctx context.Context, r request) ([]byte, error) {
	var payload []byte
	if r.body != nil {
		var err error
		payload, err = json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
	}
	out, err := http.NewRequestWithContext(ctx, r.method, "http://pbsgate"+r.path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	if r.method == http.MethodPost {
		out.Header.Set("Content-Type", "application/json")
	}
	if c.port != nil && c.port.Token != "" {
		out.Header.Set("Authorization", "Bearer "+c.port.Token)
	}
	if c.port != nil && c.port.Vouched != "" {
		out.Header.Set(api.UserHeader, c.port.Vouched)
	}
	if r.upgrade {
		out.Header.Set("Connection", "Upgrade")
		out.Header.Set("Upgrade", api.StreamProtocol)
	}
	var message bytes.Buffer
	err = out.Write(&message)
	return message.Bytes(), err
}

// failure returns the refusal for a request that is given up. A change that may have been made never looks refused.
func (c *Client) failure(r request, mayBeDone bool, cause error) error {
	// The doubt is no hint, since only a terminal shows those.
	doubt := ""
	if mayBeDone && r.method == http.MethodPost && !r.upgrade {
		doubt = "; the request may have been carried out, so look with qstat before you repeat it"
	} else if b, turnedAway := errors.AsType[busy](cause); turnedAway {
		return b.refusal
	}
	place := string(c.home)
	if place == "" && c.port != nil {
		place = strings.Join(c.port.Finder.Known().Addresses, ",")
	}
	hint := "pbsgate status shows whether it runs, and pbsgate up starts it"
	if _, explained := errors.AsType[notLeading](cause); explained {
		hint = ""
	} else if c.hasStandby() {
		hint = "more than half of the servers must run, and reach each other"
	}
	subject := fmt.Sprintf("at %s (%v)", place, withoutAddress(cause)) + doubt
	return &pbs.Error{Code: pbs.NoServer, Subject: subject, Hint: hint}
}

// withoutAddress leaves the socket's path or the dialled address out of an error, for a message that names the server.
func withoutAddress(err error) error {
	op, ok := errors.AsType[*net.OpError](err)
	switch {
	case !ok:
		return err
	case op.Net == "unix" && errors.Is(err, os.ErrDeadlineExceeded):
		return os.NewSyscallError(op.Op, op.Err)
	case op.Net == "unix" || op.Op == "dial":
		return op.Err
	}
	return err
}

func (c *Client) connect(ctx context.Context) error {
	if c.conn != nil {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	c.conn, c.reader = conn, bufio.NewReader(conn)
	return nil
}

func (c *Client) dial(ctx context.Context) (conn net.Conn, err error) {
	if c.home != "" && !c.socketIsStale.Load() {
		conn, err = c.dialSocket()
	}
	if c.port != nil && conn == nil {
		conn, err = c.port.Dial(ctx)
	}
	return conn, err
}

// roundTrip uses the connection itself, since an [http.Transport] can lose a refusal that comes before the whole
// request is written, and a change that was refused would then be in doubt.
func (c *Client) roundTrip(ctx context.Context, r request, message []byte) ([]byte, error) {
	conn := c.conn
	var deadline time.Time
	if !r.endless {
		deadline = time.Now().Add(replyTimeout)
	}
	if err := conn.SetDeadline(deadline); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	_, writeErr := conn.Write(message)
	reply, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, cmp.Or(writeErr, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return nil, conn.SetDeadline(time.Time{})
	}
	if reply.Close || writeErr != nil {
		defer c.Close()
	}
	if r.sink != nil && reply.StatusCode == http.StatusOK {
		return nil, c.download(r.sink, reply.Body)
	}
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode < http.StatusMultipleChoices {
		return body, err
	}
	var refusal api.Error
	unreadable := json.Unmarshal(body, &refusal) != nil || refusal.Code == 0
	switch leader := reply.Header.Values(api.LeaderHeader); {
	case reply.StatusCode == http.StatusServiceUnavailable && len(leader) > 0:
		if toPort, ok := conn.(*leaderConn); ok {
			toPort.finder.doubt(toPort.address)
		}
		return nil, notLeading{reason: cmp.Or(refusal.Refusal().Detail, "it does not lead"), leader: leader[0]}
	case unreadable:
		return nil, pbs.Refusef(pbs.Unsupported, "the server answered %s to %s %s", reply.Status, r.method, r.path)
	case reply.StatusCode == http.StatusTooManyRequests:
		return nil, busy{refusal.Refusal()}
	}
	return nil, refusal.Refusal()
}

func (c *Client) download(w io.Writer, body io.Reader) error {
	_ = c.conn.SetDeadline(time.Time{}) // A broken connection shows in the copy.
	if _, err := io.Copy(w, body); err != nil {
		c.Close()
		return pbs.Refusef(pbs.SystemError, "the transfer broke off: %v", err)
	}
	return nil
}
