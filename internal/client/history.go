package client

import (
	"context"
	"crypto/rand"
	"net/url"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// History returns one page of finished jobs.
func (c *Client) History(ctx context.Context, q api.HistoryQuery) (*api.History, error) {
	query := url.Values{
		"id": q.IDs, "user": q.Users, "group": q.Groups, "account": q.Accounts, "project": q.Projects, "queue": q.Queues,
		"backend": q.Backends, "attribute": q.Attributes,
	}
	setText(query, "name", q.Name)
	setText(query, "search", q.Search)
	setText(query, "since", pbs.NonZero(q.Since))
	setText(query, "until", pbs.NonZero(q.Until))
	setText(query, "order", string(q.Order))
	setText(query, "offset", pbs.NonZero(q.Offset))
	setText(query, "limit", pbs.NonZero(q.Limit))
	setText(query, "after", q.After)
	setFlag(query, "mine", q.Mine)
	setFlag(query, "failed", q.Failed)
	setFlag(query, "runs", q.Runs)
	setFlag(query, "descending", q.Descending)
	setFlag(query, "count", q.Count)
	return call[api.History](ctx, c, get(withQuery("/v1/history", query)))
}

// WholeHistory is [Client.History] for all pages.
func (c *Client) WholeHistory(ctx context.Context, q api.HistoryQuery) (*api.History, error) {
	whole := &api.History{Jobs: []api.FinishedJob{}}
	q.Limit = api.MaxHistoryPage
	for {
		page, err := c.History(ctx, q)
		if err != nil {
			return nil, err
		}
		whole.Jobs = append(whole.Jobs, page.Jobs...)
		whole.Incomplete = page.Incomplete
		if page.Next == "" {
			return whole, nil
		}
		q.After, q.Offset = page.Next, 0
	}
}

// Finished returns all that the history knows of one job or array.
func (c *Client) Finished(ctx context.Context, id string) (*api.FinishedDetail, error) {
	return call[api.FinishedDetail](ctx, c, get("/v1/history/"+url.PathEscape(id)))
}

// ResubmitFailed submits the failed elements of one of the caller's arrays as a new array.
func (c *Client) ResubmitFailed(ctx context.Context, id string) (*api.Submitted, error) {
	r := post("/v1/history/"+url.PathEscape(id)+"/resubmission", api.Resubmission{Key: rand.Text()})
	r.repeatable = true
	return call[api.Submitted](ctx, c, r)
}

// LoadHistory adds jobs from an accounting log to the history. It is for managers.
func (c *Client) LoadHistory(ctx context.Context, records api.LogRecords) (*api.LogLoaded, error) {
	r := post("/v1/history", records)
	r.repeatable = true
	return call[api.LogLoaded](ctx, c, r)
}

// HistoryState says what is wrong with the history, if anything.
func (c *Client) HistoryState(ctx context.Context) (*api.HistoryState, error) {
	return call[api.HistoryState](ctx, c, get("/v1/health/history"))
}

// Usage adds up what finished jobs have used.
func (c *Client) Usage(ctx context.Context, q api.UsageQuery) (*api.Usage, error) {
	query := url.Values{
		"user": q.Users, "group": q.Groups, "account": q.Accounts, "queue": q.Queues, "backend": q.Backends,
	}
	setText(query, "by", string(q.By))
	setText(query, "step", string(q.Step))
	setText(query, "since", pbs.NonZero(q.Since))
	setText(query, "until", pbs.NonZero(q.Until))
	return call[api.Usage](ctx, c, get(withQuery("/v1/usage", query)))
}
