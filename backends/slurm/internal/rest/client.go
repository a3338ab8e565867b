package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-resty/resty/v2"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/base/text"
)

// Client talks to one slurmrestd. It is safe for concurrent use.
type Client struct {
	config Config
	tokens *tokens
	users  account.Directory

	http atomic.Pointer[resty.Client] // nil until the first request
	api  atomic.Pointer[api]          // nil until it is discovered
	// discovering lets one request at a time look for the version.
	discovering gate
	turns       *turns
	detour      detour

	closed context.Context
	close  context.CancelFunc
}

// New does no I/O. A fault in config is reported by each request.
func New(config Config) *Client {
	c := &Client{config: config, tokens: &tokens{Config: config, running: make(gate, 1)}, discovering: make(gate, 1)}
	c.turns = &turns{self: config.Self, own: make(gate, ownTurns), users: make(gate, usersTurns)}
	c.detour.gate = make(gate, 1)
	c.closed, c.close = context.WithCancel(context.Background())
	return c
}

// Close ends the requests in flight, and fails later ones.
func (c *Client) Close() { c.close() }

// api is one version of the API.
type api struct {
	version string
	shape
	// mute is set where the reply to a signal or a cancellation is the same whether or not it had an effect.
	mute bool
}

// apis has the supported versions, newest first.
var apis = []api{
	{version: "v0.0.45", shape: shape40{}},
	{version: "v0.0.44", shape: shape40{}},
	{version: "v0.0.43", shape: shape40{}},
	{version: "v0.0.42", shape: shape40{}},
	{version: "v0.0.41", shape: shape40{}, mute: true},
	{version: "v0.0.40", shape: shape40{}, mute: true},
	{version: "v0.0.38", shape: shape38{}},
}

const supported = "v0.0.38 and v0.0.40 to v0.0.45"

// served returns the version to speak.
func (c *Client) served(ctx context.Context) (*api, error) {
	if found := c.api.Load(); found != nil {
		return found, nil
	}
	if err := c.discovering.enter(ctx); err != nil {
		return nil, err
	}
	defer c.discovering.leave()
	if found := c.api.Load(); found != nil {
		return found, nil
	}
	found, err := c.discover(ctx)
	c.api.Store(found)
	return found, err
}

func (c *Client) discover(ctx context.Context) (*api, error) {
	if pinned := c.config.APIVersion; pinned != "" {
		i := slices.IndexFunc(apis, func(a api) bool { return a.version == pinned })
		if i < 0 {
			return nil, failf(ErrVersion, "api_version is %q: unset it, or set it to one of %s", pinned, supported)
		}
		return &apis[i], nil
	}
	for _, candidate := range apis {
		// Any reply in the API's own form will do, even one that says that the controller is down.
		err := c.send(ctx, &candidate, request{path: "ping", user: c.config.Self}, &envelope{})
		if err == nil {
			return &candidate, nil
		}
		if !errors.Is(err, errNoSuchPath) {
			return nil, err
		}
	}
	return nil, failf(ErrVersion,
		"%s serves none of the API versions %s: check the url, and slurmrestd's options -s and -d", c.config.URL, supported)
}

// request is made in the name of user. Its path follows the version.
type request struct {
	path, user string
	// Unless they are set, the method is GET, the service is the controller's and the timeout is requestTimeout.
	method, service string
	timeout         time.Duration
	body            func(shape) any
	// optional makes a path that is not served an [errors.ErrUnsupported].
	optional bool
	// repeated, if set, is called whenever the request is sent again.
	repeated func()
}

// ask is [Client.call], and also fails if the reply holds any error.
func (c *Client) ask(ctx context.Context, r request, into reply) error {
	if err := c.call(ctx, r, into); err != nil {
		return err
	}
	return into.head().failure()
}

// call sends a request in the version that is served, and has that discovered anew if it no longer is.
func (c *Client) call(ctx context.Context, r request, into reply) error {
	a, err := c.served(ctx)
	if err != nil {
		return err
	}
	switch err := c.send(ctx, a, r, into); {
	case !errors.Is(err, errNoSuchPath):
		return err
	case r.optional:
		return errors.ErrUnsupported
	case c.config.APIVersion != "":
		return failf(ErrVersion, "%s does not serve the API version %s: unset api_version", c.config.URL, a.version)
	}
	c.api.CompareAndSwap(a, nil)
	return failf(ErrVersion, "%s no longer serves the API version %s", c.config.URL, a.version)
}

// send returns nil for any reply in the API's form. What the reply says is left to the caller.
func (c *Client) send(ctx context.Context, a *api, r request, into reply) error {
	into.head().api = a
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()
	if c.closed.Err() != nil {
		return errorf(ErrUnavailable, "the client is closed")
	}
	client, err := c.connection()
	if err != nil {
		return err
	}
	leave, err := c.turns.take(ctx, r.user)
	if err != nil {
		return err
	}
	defer leave()
	token, err := c.tokens.get(ctx, r.user)
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, cmp.Or(r.timeout, requestTimeout))
	defer stop()
	if r.method != "" {
		ctx = c.fenced(ctx)
	}
	call := client.R().SetContext(ctx).SetHeader("X-SLURM-USER-NAME", r.user).SetHeader("X-SLURM-USER-TOKEN", token)
	if r.body != nil {
		call.SetHeader("Content-Type", "application/json").SetBody(r.body(a))
	}
	path := "/" + cmp.Or(r.service, "slurm") + "/" + a.version + "/" + r.path
	method := cmp.Or(r.method, http.MethodGet)
	err = c.exchange(call, method, path, token, into)
	for tries := 1; tries < connections && errors.Is(err, ErrNoConnection) && ctx.Err() == nil; tries++ {
		if r.repeated != nil {
			r.repeated()
		}
		err = c.exchange(call, method, path, token, into)
	}
	if errors.Is(err, ErrToken) || into.head().doubtsToken() {
		c.tokens.refused(token)
	}
	return err
}

// connections is how many a request may try. Slurm 22.05 now and then takes a new connection for the one that had its
// descriptor before, and drops it unread.
const connections = 3

func (c *Client) exchange(call *resty.Request, method, path, token string, into reply) error {
	response, err := call.Execute(method, path)
	if cause := context.Cause(call.Context()); err != nil && errors.Is(cause, errNotConfirmed) {
		return cause
	} else if err != nil {
		return c.transportFailure(err, token)
	}
	defer response.RawBody().Close()
	return decode(response.StatusCode(), io.LimitReader(response.RawBody(), maxReply), token, into)
}

// statusNoAuthentication is how slurmrestd 23.02 and later refuse a token.
const statusNoAuthentication = http.StatusNetworkAuthenticationRequired

// streamed is a reply that may be too long to hold as text.
type streamed interface{ readFrom(*json.Decoder) error }

func decode(status int, body io.Reader, token string, into reply) error {
	var start firstBytes
	var err error
	decoder := json.NewDecoder(io.TeeReader(body, &start))
	if long, isLong := into.(streamed); isLong {
		err = long.readFrom(decoder)
	} else {
		err = decoder.Decode(into)
	}
	head := into.head()
	head.status, head.token = status, token
	if err == nil && head.Errors != nil {
		return nil
	}
	said := fmt.Sprintf("HTTP %d: %s", status, excerpt(redact(string(start), token)))
	switch {
	case status == http.StatusNotFound:
		return failf(errNoSuchPath, "%s", said)
	case status == http.StatusBadGateway:
		return failf(ErrNoConnection, "a proxy has no reply from slurmrestd: %s", said)
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == statusNoAuthentication:
		return errorf(ErrToken, "%s", said)
	case status == http.StatusOK && err != nil && bytes.HasPrefix(start, []byte("{")):
		return errorf(ErrUnavailable, "the reply cannot be read: %w", err)
	}
	return errorf(ErrUnavailable, "the reply is not one of the API's: %s", said)
}

// redact keeps a token out of text from a server or a command, which might repeat it.
func redact(text, token string) string {
	if token != "" {
		text = strings.ReplaceAll(text, token, "[token]")
	}
	return tokenPattern.ReplaceAllString(text, "[token]")
}

// excerpt makes one short line of foreign text.
func excerpt(content string) string {
	const longest = 400
	return strings.Join(strings.Fields(strings.ToValidUTF8(text.Shorten(content, longest), "")), " ")
}
