package client

import (
	"context"
	"net"
	"net/http"
)

// Transport returns a way to the client's server for many requests at once, with the same rights. It ignores the host
// in a request's URL, and has none of the client's patience.
func (c *Client) Transport() http.RoundTripper {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx) }
	return &transport{port: c.port, next: &http.Transport{
		DialContext: dial, MaxIdleConnsPerHost: 8, IdleConnTimeout: replyTimeout / 2, ResponseHeaderTimeout: replyTimeout,
	}}
}

type transport struct {
	port *Port
	next http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if t.port != nil && t.port.Token != "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+t.port.Token)
	}
	reply, err := t.next.RoundTrip(r)
	return reply, withoutAddress(err)
}
