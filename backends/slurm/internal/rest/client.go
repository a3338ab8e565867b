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

// Client talks to one slurmrestd. It is safe for concurrent use, and repeats no submission.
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
	c := &Client{config: config, tokens: newTokens(config), discovering: newGate(1), turns: newTurns(config.Self)}
	c.detour.gate = newGate(1)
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

// apis returns the supported versions, newest first.
func apis() []api {
	return []api{
		{version: "v0.0.45", shape: shape40{}},
		{version: "v0.0.44", shape: shape40{}},
		{version: "v0.0.43", shape: shape40{}},
		{version: "v0.0.42", shape: shape40{}},
		{version: "v0.0.41", shape: shape40{}, mute: true},
		{version: "v0.0.40", shape: shape40{}, mute: true},
		{version: "v0.0.38", shape: shape38{}},
	}
}

const supported = "v0.0.38 and v0.0.40 to v0.0.45"

func (a *api) path(tail string) string { return "/slurm/" + a.version + "/" + tail }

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
	candidates := apis()
	if pinned := c.config.APIVersion; pinned != "" {
		i := slices.IndexFunc(candidates, func(a api) bool { return a.version == pinned })
		if i < 0 {
			return nil, failf(ErrVersion, "api_version is %q: unset it, or set it to one of %s", pinned, supported)
		}
		return &candidates[i], nil
	}
	for _, candidate := range candidates {
		// Any reply in the API's own form will do, even one that says that the controller is down.
		err := c.send(ctx, request{method: http.MethodGet, path: candidate.path("ping"), user: c.config.Self}, &envelope{})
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

// request is made in the name of user. A nil body sends none.
type request struct {
	method, path, user string
	body               any
	// timeout is requestTimeout unless it is set.
	timeout time.Duration
}

// call sends a request in the version a, and has the version discovered anew if it is no longer served.
func (c *Client) call(ctx context.Context, a *api, r request, into reply) error {
	err := c.send(ctx, r, into)
	if !errors.Is(err, errNoSuchPath) {
		return err
	}
	if c.config.APIVersion != "" {
		return failf(ErrVersion, "%s does not serve the API version %s: unset api_version", c.config.URL, a.version)
	}
	c.api.CompareAndSwap(a, nil)
	return failf(ErrVersion, "%s no longer serves the API version %s", c.config.URL, a.version)
}

// read gets one of the controller's resources, and fails if the reply holds any error.
func (c *Client) read(ctx context.Context, tail string, into reply) error {
	return c.readAs(ctx, c.config.Self, tail, requestTimeout, into)
}

func (c *Client) readAs(ctx context.Context, user, tail string, timeout time.Duration, into reply) error {
	a, err := c.served(ctx)
	if err != nil {
		return err
	}
	if err := c.call(ctx, a, request{method: http.MethodGet, path: a.path(tail), user: user, timeout: timeout},
		into); err != nil {
		return err
	}
	return into.head().failure()
}

// send returns nil for any reply in the API's form. What the reply says is left to the caller.
func (c *Client) send(ctx context.Context, r request, into reply) error {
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
	call := client.R().SetContext(ctx).SetHeader("X-SLURM-USER-NAME", r.user).SetHeader("X-SLURM-USER-TOKEN", token)
	if r.body != nil {
		call.SetHeader("Content-Type", "application/json").SetBody(r.body)
	}
	response, err := call.Execute(r.method, r.path)
	if err != nil {
		return c.transportFailure(err, token)
	}
	defer response.RawBody().Close()
	err = decode(response.StatusCode(), io.LimitReader(response.RawBody(), maxReply), token, into)
	if errors.Is(err, ErrToken) || into.head().doubtsToken() {
		c.tokens.refused(token)
	}
	return err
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
	return tokenPattern().ReplaceAllString(text, "[token]")
}

// excerpt makes one short line of foreign text.
func excerpt(content string) string {
	const longest = 400
	return strings.Join(strings.Fields(strings.ToValidUTF8(text.Shorten(content, longest), "")), " ")
}
