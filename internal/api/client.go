package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/home"
	"github.com/pbsgate/pbsgate/internal/pbs"
	"github.com/pbsgate/pbsgate/internal/unixsock"
)

// defaultPatience rides out a restart of the server, since several tools misread one failed poll.
const defaultPatience = 2 * time.Second

// replyTimeout bounds the wait for a server that has taken a request and then stalls.
const replyTimeout = 2 * time.Minute

// Client makes requests to one server, over one connection. It is not for concurrent use.
// Its errors are refusals ([*pbs.Error]); an outage has the code [pbs.NoServer].
type Client struct {
	// Patience is how long a request keeps trying to reach the server.
	Patience time.Duration

	home   home.Dir
	remote *Remote
	conn   *Stream
}

// NewClient returns a client for the server in dir. It connects on first use.
func NewClient(dir home.Dir) *Client { return &Client{home: dir, Patience: defaultPatience} }

// FromEnvironment returns a client for the server that this process's environment points to.
func FromEnvironment() *Client {
	c := NewClient(home.ForClient())
	c.remote = ParseRemote(os.Getenv(JobAccessVariable))
	return c
}

// Close drops the connection, if there is one.
func (c *Client) Close() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

// Submit stores a job. With a key, it is tried again after a lost reply.
func (c *Client) Submit(ctx context.Context, s *Submission) (*Submitted, error) {
	return call[Submitted](ctx, c, request{method: http.MethodPost, path: "/v1/jobs", body: s, repeatable: s.Key != ""})
}

// Jobs lists jobs.
func (c *Client) Jobs(ctx context.Context, q JobQuery) (*JobList, error) {
	query := url.Values{"user": q.Users, "attribute": q.Attributes}
	if q.ID != "" {
		query.Set("id", q.ID)
	}
	if q.Queue != "" {
		query.Set("queue", q.Queue)
	}
	if q.Elements {
		query.Set("elements", "true")
	}
	if q.Running {
		query.Set("running", "true")
	}
	if q.Arrays {
		query.Set("arrays", "true")
	}
	return call[JobList](ctx, c, get("/v1/jobs?"+query.Encode()))
}

// Outcome waits until the job has ended, and for the server whenever that is away.
func (c *Client) Outcome(ctx context.Context, id string) (*Outcome, error) {
	r := get(JobPath(id, "outcome"))
	r.endless = true
	return call[Outcome](ctx, c, r)
}

// Trace returns what the server recorded about a job in the last days.
func (c *Client) Trace(ctx context.Context, id string, days int) (*Trace, error) {
	return call[Trace](ctx, c, get(JobPath(id, "trace")+"?days="+strconv.Itoa(days)))
}

// Act does something to jobs. A refusal for one job is in its result, and does not stop the others.
func (c *Client) Act(ctx context.Context, verb Verb, a *Action) ([]Result, error) {
	reply, err := call[Results](ctx, c, post("/v1/actions/"+string(verb), a))
	if err != nil {
		return nil, err
	}
	return reply.Results, nil
}

// Objects lists the configured objects of one kind.
func (c *Client) Objects(ctx context.Context, kind Kind) (*Objects, error) {
	return call[Objects](ctx, c, get("/v1/config/"+string(kind)))
}

// Configure applies one directive.
func (c *Client) Configure(ctx context.Context, d *Directive) (*Configured, error) {
	return call[Configured](ctx, c, post("/v1/config", d))
}

// Shutdown asks the server to stop. Running jobs carry on.
func (c *Client) Shutdown(ctx context.Context) error {
	_, err := call[struct{}](ctx, c, post("/v1/shutdown", nil))
	return err
}

// JobPath returns the route of something that belongs to one job.
func JobPath(id, part string) string { return "/v1/jobs/" + url.PathEscape(id) + "/" + part }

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

func call[Reply any](ctx context.Context, c *Client, r request) (*Reply, error) {
	body, err := c.exchange(ctx, r)
	if err != nil {
		return nil, err
	}
	reply, err := decode[Reply](string(body))
	if err != nil {
		return nil, pbs.Refusef(pbs.SystemError, "the server's reply cannot be read: %v", err)
	}
	return reply, nil
}

// exchange sends r until it is answered or patience runs out.
func (c *Client) exchange(ctx context.Context, r request) ([]byte, error) {
	var payload []byte
	if r.body != nil {
		var err error
		if payload, err = encode(r.body); err != nil {
			return nil, pbs.AsError(err)
		}
	}
	var giveUp time.Time
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := c.connect(ctx)
		sent := err == nil
		if sent {
			var body []byte
			body, err = c.roundTrip(ctx, r, payload)
			if _, refused := errors.AsType[*pbs.Error](err); err == nil || refused {
				return body, err
			}
			c.Close()
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(c.Patience)
		}
		if (sent && !r.repeatable) || (!r.endless && !time.Now().Before(giveUp)) {
			return nil, c.outage(err)
		}
		select {
		case <-ctx.Done():
			return nil, c.outage(ctx.Err())
		case <-time.After(pause):
		}
	}
}

func (c *Client) outage(cause error) error {
	if op, ok := errors.AsType[*net.OpError](cause); ok {
		cause = op.Err
	}
	place := string(c.home)
	if place == "" {
		place = c.remote.Address
	}
	return &pbs.Error{
		Code: pbs.NoServer, Subject: fmt.Sprintf("at %s (%v)", place, cause),
		Hint: "pbsgate status shows whether it runs, and pbsgate up starts it",
	}
}

func (c *Client) connect(ctx context.Context) error {
	if c.conn != nil {
		return nil
	}
	var conn net.Conn
	var err error
	if c.home != "" {
		conn, err = unixsock.Dial(c.home.Socket())
	}
	if c.remote != nil && (c.home == "" || err != nil) {
		conn, err = c.remote.Dial(ctx)
	}
	if err != nil {
		return err
	}
	c.conn = NewStream(conn, bufio.NewReader(conn))
	return nil
}

// roundTrip does without http.Transport, whose goroutines and pools a command that makes one request has no use for.
func (c *Client) roundTrip(ctx context.Context, r request, payload []byte) ([]byte, error) {
	conn := c.conn
	var deadline time.Time
	if !r.endless {
		deadline = time.Now().Add(replyTimeout)
	}
	if err := conn.SetDeadline(deadline); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	req, err := http.NewRequestWithContext(ctx, r.method, "http://pbsgate"+r.path, bytes.NewReader(payload))
	if err != nil {
		return nil, pbs.AsError(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if c.remote != nil {
		req.Header.Set("Authorization", "Bearer "+c.remote.Token)
	}
	if r.upgrade {
		req.Header.Set("Connection", "Upgrade")
		req.Header.Set("Upgrade", StreamProtocol)
	}
	// A server that refuses a body may stop reading it, so a failed write can still have an answer.
	writeErr := req.Write(conn)
	reply, err := http.ReadResponse(conn.reader, req)
	if err != nil {
		return nil, errors.Join(writeErr, err)
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusSwitchingProtocols {
		return nil, conn.SetDeadline(time.Time{})
	}
	if r.sink != nil && reply.StatusCode == http.StatusOK {
		_ = conn.SetDeadline(time.Time{})
		return nil, c.download(r.sink, reply.Body)
	}
	body, err := io.ReadAll(reply.Body)
	if reply.Close {
		c.Close()
	}
	if err != nil || reply.StatusCode < http.StatusMultipleChoices {
		return body, err
	}
	var refusal Error
	if json.Unmarshal(body, &refusal) != nil || refusal.Code == 0 {
		return nil, pbs.Refusef(pbs.Unsupported, "the server answered %s to %s %s", reply.Status, r.method, r.path)
	}
	return nil, refusal.Refusal()
}
