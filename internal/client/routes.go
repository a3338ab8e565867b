package client

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Submit stores a job. With a key, it is tried again after a lost reply.
func (c *Client) Submit(ctx context.Context, s *api.Submission) (*api.Submitted, error) {
	return call[api.Submitted](ctx, c, postWithKey("/v1/jobs", s, s.Key))
}

// Jobs lists jobs.
func (c *Client) Jobs(ctx context.Context, q api.JobQuery) (*api.JobList, error) {
	query := url.Values{"user": q.Users, "attribute": q.Attributes}
	setText(query, "id", q.ID)
	setText(query, "queue", q.Queue)
	setText(query, "backend", q.Backend)
	setFlag(query, "elements", q.Elements)
	setFlag(query, "running", q.Running)
	setFlag(query, "arrays", q.Arrays)
	setFlag(query, "compact", q.Compact)
	setFlag(query, "history", q.History)
	return call[api.JobList](ctx, c, get(withQuery("/v1/jobs", query)))
}

// Outcome waits until the job has ended, and for the server whenever that is away.
func (c *Client) Outcome(ctx context.Context, id string) (*api.Outcome, error) {
	r := get(api.JobPath(id, "outcome"))
	r.endless = true
	return call[api.Outcome](ctx, c, r)
}

// Trace returns what the server recorded about a job in the last days.
func (c *Client) Trace(ctx context.Context, id string, days int) (*api.Trace, error) {
	return call[api.Trace](ctx, c, get(api.JobPath(id, "trace")+"?days="+strconv.Itoa(days)))
}

// Act does something to jobs. A refusal for one job is in its result, and does not stop the others.
func (c *Client) Act(ctx context.Context, verb api.Verb, a *api.Action) ([]api.Result, error) {
	keyed := *a
	if verb != api.Signal && verb != api.Message {
		keyed.Key = c.keyOr(a.Key)
	}
	reply, err := call[api.Results](ctx, c, postWithKey("/v1/actions/"+string(verb), keyed, keyed.Key))
	if err != nil {
		return nil, err
	}
	return reply.Results, nil
}

// Objects lists the configured objects of one kind.
func (c *Client) Objects(ctx context.Context, kind api.Kind) (*api.Objects, error) {
	return call[api.Objects](ctx, c, get("/v1/config/"+string(kind)))
}

// Configure applies one directive.
func (c *Client) Configure(ctx context.Context, d *api.Directive) (*api.Configured, error) {
	keyed := *d
	keyed.Key = c.keyOr(d.Key)
	return call[api.Configured](ctx, c, postWithKey("/v1/config", keyed, keyed.Key))
}

// ConfigureAll applies directives for nodes.
func (c *Client) ConfigureAll(ctx context.Context, batch api.Batch) (*api.Results, error) {
	key := c.keyOr("")
	batch.Directives = slices.Clone(batch.Directives)
	for i := range batch.Directives {
		batch.Directives[i].Key = key
	}
	return call[api.Results](ctx, c, postWithKey("/v1/config/batch", batch, key))
}

// Diagnosis asks a node's daemon about itself. The name localhost stands for the caller's host.
func (c *Client) Diagnosis(ctx context.Context, node string) (*api.Diagnosis, error) {
	return call[api.Diagnosis](ctx, c, get("/v1/nodes/"+url.PathEscape(node)+"/diagnosis"))
}

// Shutdown asks the server to stop. Running jobs carry on.
func (c *Client) Shutdown(ctx context.Context) error {
	_, err := call[struct{}](ctx, c, post("/v1/shutdown", nil))
	return err
}

// Line lists jobs as a scheduler sees them.
func (c *Client) Line(ctx context.Context, q api.LineQuery) (*api.Line, error) {
	query := credentialsQuery(q.Credentials)
	query["section"] = api.Convert[string](q.Sections)
	setFlag(query, "foreign", q.Foreign)
	return call[api.Line](ctx, c, get(withQuery("/v1/line", query)))
}

// Outlook says why one job waits and when it may start. It costs the server more than [Client.Line] does.
func (c *Client) Outlook(ctx context.Context, id string) (*api.Outlook, error) {
	return call[api.Outlook](ctx, c, get(api.JobPath(id, "outlook")))
}

// Openings says what a job could have now, on nodes with the features. The credentials default to the caller's.
func (c *Client) Openings(ctx context.Context, who api.Credentials, features []string) (*api.Openings, error) {
	query := credentialsQuery(who)
	query["feature"] = features
	return call[api.Openings](ctx, c, get(withQuery("/v1/openings", query)))
}

// Shares returns the use that fair share goes by.
func (c *Client) Shares(ctx context.Context) (*api.Shares, error) {
	return call[api.Shares](ctx, c, get("/v1/shares"))
}

// Statistics sums up jobs, and unless by is empty also those of each party of that kind.
func (c *Client) Statistics(ctx context.Context, by api.Kind) (*api.Statistics, error) {
	query := url.Values{}
	setText(query, "by", string(by))
	return call[api.Statistics](ctx, c, get(withQuery("/v1/statistics", query)))
}

// ImportUsage loads past use for fair share. It is for managers.
func (c *Client) ImportUsage(ctx context.Context, use *api.PastUse) (*api.UsageImported, error) {
	r := post("/v1/usage", use)
	r.repeatable = true
	return call[api.UsageImported](ctx, c, r)
}

// Undelivered lists the caller's output that could not be delivered.
func (c *Client) Undelivered(ctx context.Context) (*api.UndeliveredList, error) {
	return call[api.UndeliveredList](ctx, c, get("/v1/undelivered"))
}

// FetchUndelivered writes one of the listed files to w.
func (c *Client) FetchUndelivered(ctx context.Context, name string, w io.Writer) error {
	_, err := c.exchange(ctx, request{method: http.MethodGet, path: undeliveredPath(name), repeatable: true, sink: w})
	return err
}

// RemoveUndelivered removes one of the listed files.
func (c *Client) RemoveUndelivered(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: undeliveredPath(name)})
	return err
}

func undeliveredPath(name string) string { return "/v1/undelivered/" + url.PathEscape(name) }

// Backup writes an archive of the server's state to w.
func (c *Client) Backup(ctx context.Context, w io.Writer) error {
	_, err := c.exchange(ctx, request{method: http.MethodGet, path: "/v1/backup", repeatable: true, sink: w})
	return err
}

// Invite returns a token with which a host can join.
func (c *Client) Invite(ctx context.Context, invite api.Invite) (*api.Invitation, error) {
	return call[api.Invitation](ctx, c, post("/v1/hosts/invitations", invite))
}

// Invitations lists the reusable invitations.
func (c *Client) Invitations(ctx context.Context) (*api.Invitations, error) {
	return call[api.Invitations](ctx, c, get("/v1/hosts/invitations"))
}

// RevokeInvitation voids a reusable invitation.
func (c *Client) RevokeInvitation(ctx context.Context, id string) error {
	path := "/v1/hosts/invitations/" + url.PathEscape(id)
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: path})
	return err
}

// Join makes this host a member. The client's token must be an invitation's.
func (c *Client) Join(ctx context.Context, join api.Join) (*api.Membership, error) {
	return call[api.Membership](ctx, c, post("/v1/hosts/join", join))
}

// Renew returns a new certificate for the host whose certificate the client has.
func (c *Client) Renew(ctx context.Context) (*api.Membership, error) {
	return call[api.Membership](ctx, c, post("/v1/hosts/renewal", nil))
}

// Hosts lists the hosts that have joined.
func (c *Client) Hosts(ctx context.Context) (*api.Hosts, error) {
	return call[api.Hosts](ctx, c, get("/v1/hosts"))
}

// Revoke shuts a host out at once.
func (c *Client) Revoke(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, post("/v1/hosts/"+url.PathEscape(name)+"/revocation", nil))
	return err
}

// TorqueDoor says whether this host's daemon serves programs that are linked to libtorque.
func (c *Client) TorqueDoor(ctx context.Context) (*api.TorqueDoor, error) {
	return call[api.TorqueDoor](ctx, c, get(api.TorquePath))
}

// OpenStream posts body, which may be nil, to a stream route and hands over the connection.
func (c *Client) OpenStream(ctx context.Context, path string, body any) (net.Conn, error) {
	r := post(path, body)
	r.upgrade = true
	if _, err := c.exchange(ctx, r); err != nil {
		return nil, err
	}
	stream := frame.Buffered(c.conn, c.reader)
	c.conn = nil
	return stream, nil
}

func credentialsQuery(who api.Credentials) url.Values {
	query := url.Values{}
	setText(query, "user", who.User)
	setText(query, "group", who.Group)
	setText(query, "account", who.Account)
	setText(query, "queue", who.Queue)
	setText(query, "qos", who.QOS)
	return query
}

func setText(query url.Values, name, value string) {
	if value != "" {
		query.Set(name, value)
	}
}

func setFlag(query url.Values, name string, set bool) {
	if set {
		query.Set(name, "true")
	}
}

func withQuery(path string, query url.Values) string {
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
