package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Servers lists the servers that hold the cluster's state.
func (c *Client) Servers(ctx context.Context) (*api.Servers, error) {
	return call[api.Servers](ctx, c, get(api.ServersPath))
}

// CheckServers is [Client.Servers] with the ways in which their machines differ. It is for a manager.
func (c *Client) CheckServers(ctx context.Context) (*api.Servers, error) {
	return call[api.Servers](ctx, c, get(api.ServersPath+"?check=true"))
}

// Enlist has the leader take in the server whose certificate the client has.
func (c *Client) Enlist(ctx context.Context, address string) error {
	_, err := call[struct{}](ctx, c, post(api.ServersPath, api.Enlistment{Address: address}))
	return err
}

// RemoveServer takes a server out of its group.
func (c *Client) RemoveServer(ctx context.Context, name string) error {
	path := api.ServersPath + "/" + url.PathEscape(name)
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: path, repeatable: true})
	return err
}
