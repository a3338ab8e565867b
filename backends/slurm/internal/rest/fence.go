package rest

import (
	"context"
	"errors"
	"net/http/httptrace"
)

var errNotConfirmed = errors.New("the right to change anything was not confirmed")

// Confirm calls that of the [Config], for a change that is made by other means. Its error is an [ErrUnavailable].
func (c *Client) Confirm(ctx context.Context) error {
	if c.config.Confirm == nil {
		return nil
	}
	if err := c.config.Confirm(ctx); err != nil {
		return failf(errNotConfirmed, "nothing was changed: %v", err)
	}
	return nil
}

// fenced returns the context of a request that is confirmed once it has its connection, which may take long to get.
func (c *Client) fenced(ctx context.Context) context.Context {
	fenced, refuse := context.WithCancelCause(ctx)
	return httptrace.WithClientTrace(fenced, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if err := c.Confirm(ctx); err != nil {
			refuse(err)
			// The transport may begin to write before it looks at the context.
			_ = got.Conn.Close()
		}
	}})
}
