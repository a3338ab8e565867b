package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/sockpath"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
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

	home home.Dir
	// remote is zero and dialRemote nil for a client that has only the socket.
	remote     Remote
	dialRemote Dialer
	conn       *Stream
}

// NewClient returns a client for the server in dir. It connects on first use.
func NewClient(dir home.Dir) *Client { return &Client{home: dir, Patience: defaultPatience} }

// FromEnvironment returns a client for the server that this process's environment points to.
func FromEnvironment() *Client {
	c := NewClient(home.ForClient())
	if remote := ParseRemote(os.Getenv(JobAccessVariable)); remote != nil && RemoteDialer != nil {
		c.remote, c.dialRemote = *remote, RemoteDialer(*remote)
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

// Submit stores a job. With a key, it is tried again after a lost reply.
func (c *Client) Submit(ctx context.Context, s *Submission) (*Submitted, error) {
	return call[Submitted](ctx, c, request{method: "POST", path: "/v1/jobs", body: s, repeatable: s.Key != ""})
}

// Jobs lists jobs.
func (c *Client) Jobs(ctx context.Context, q JobQuery) (*JobList, error) {
	filter := query("").withText("id", q.ID).withText("queue", q.Queue).withText("backend", q.Backend).
		with("user", q.Users...).with("attribute", q.Attributes...).
		withFlag("elements", q.Elements).withFlag("running", q.Running).withFlag("arrays", q.Arrays)
	return call[JobList](ctx, c, get("/v1/jobs"+string(filter)))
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
func JobPath(id, part string) string { return "/v1/jobs/" + escape(id) + "/" + part }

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

func get(path string) request { return request{method: "GET", path: path, repeatable: true} }

func call[Reply any](ctx context.Context, c *Client, r request) (*Reply, error) {
	body, err := c.exchange(ctx, r)
	if err != nil {
		return nil, err
	}
	reply, err := decode[Reply](body)
	if err != nil {
		return nil, pbs.Refusef(pbs.SystemError, "the server's reply cannot be read: %v", err)
	}
	return reply, nil
}

// busy is the refusal of a server that has done nothing, and asks to be tried again.
type busy struct{ refusal *pbs.Error }

func (b busy) Error() string { return b.refusal.Error() }

// exchange sends r until it is answered or patience runs out.
func (c *Client) exchange(ctx context.Context, r request) (body string, err error) {
	var payload []byte
	if r.body != nil {
		if payload, err = encode(r.body); err != nil {
			return "", pbs.AsError(err)
		}
	}
	message := appendRequest(nil, r, c.remote.Token, payload)
	var giveUp time.Time
	mayBeDone := false
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err = c.connect(ctx)
		if err == nil {
			body, err = c.roundTrip(ctx, r, message)
			if _, refused := errors.AsType[*pbs.Error](err); err == nil || refused {
				return body, err
			}
			_, turnedAway := errors.AsType[busy](err)
			mayBeDone = mayBeDone || !turnedAway
			c.Close()
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(c.Patience)
		}
		if (mayBeDone && !r.repeatable) || (!r.endless && !time.Now().Before(giveUp)) {
			return "", c.failure(r, mayBeDone, err)
		}
		select {
		case <-ctx.Done():
			return "", c.failure(r, mayBeDone, ctx.Err())
		case <-time.After(pause):
		}
	}
}

// failure returns the refusal for a request that is given up. A change that may have been made never looks refused.
func (c *Client) failure(r request, mayBeDone bool, cause error) error {
	// The doubt is no hint, since only a terminal shows those.
	doubt := ""
	if mayBeDone && r.method == "POST" && !r.upgrade {
		doubt = "; the request may have been carried out, so look with qstat before you repeat it"
	} else if b, turnedAway := errors.AsType[busy](cause); turnedAway {
		return b.refusal
	}
	if named, ok := errors.AsType[*fs.PathError](cause); ok && named.Path == c.home.Socket() {
		cause = os.NewSyscallError(named.Op, named.Err)
	}
	return &pbs.Error{
		Code: pbs.NoServer, Subject: fmt.Sprintf("at %s (%v)", cmp.Or(string(c.home), c.remote.Address), cause) + doubt,
		Hint: "pbsgate status shows whether it runs, and pbsgate up starts it",
	}
}

func (c *Client) connect(ctx context.Context) (err error) {
	if c.conn != nil {
		return nil
	}
	var conn Conn
	if c.home != "" {
		conn, err = sockpath.Dial(c.home.Socket())
	}
	if c.dialRemote != nil && (c.home == "" || err != nil) {
		conn, err = c.dialRemote(ctx)
	}
	if err != nil {
		return err
	}
	c.conn = NewStream(conn, bufio.NewReaderSize(conn, pieceBytes))
	return nil
}

func (c *Client) roundTrip(ctx context.Context, r request, message []byte) (string, error) {
	conn := c.conn
	var deadline time.Time
	if !r.endless {
		deadline = time.Now().Add(replyTimeout)
	}
	if err := conn.SetDeadline(deadline); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// A server that refuses a body may stop reading it, so a failed write can still have an answer.
	_, writeErr := conn.Write(message)
	reply, err := readResponse(conn.reader)
	switch {
	case err != nil:
		return "", cmp.Or(writeErr, err)
	case reply.status == statusSwitching:
		return "", conn.SetDeadline(time.Time{})
	case reply.last || writeErr != nil:
		defer c.Close()
	}
	if r.sink != nil && reply.status == statusOK {
		_ = conn.SetDeadline(time.Time{})
		return "", c.download(r.sink, reply)
	}
	var body doublingBuilder
	if err := reply.copyBody(&body); err != nil || reply.status < statusFirstRefusal {
		return body.String(), err
	}
	var refusal Error
	switch {
	case json.Unmarshal([]byte(body.String()), &refusal) != nil || refusal.Code == 0:
		return "", pbs.Refusef(pbs.Unsupported, "the server answered %s to %s %s", reply.statusText, r.method, r.path)
	case reply.status == statusTooManyRequests:
		return "", busy{refusal.Refusal()}
	}
	return "", refusal.Refusal()
}

// doublingBuilder copies a long text less often than a [strings.Builder] alone, which grows by a quarter at a time.
type doublingBuilder struct{ strings.Builder }

func (b *doublingBuilder) Write(p []byte) (int, error) {
	b.Grow(len(p))
	return b.Builder.Write(p)
}
