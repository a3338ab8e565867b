package client

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// ChosenDialect returns the dialect that the environment names, which may be misspelt, or nothing.
func ChosenDialect() string { return pbs.DialectNamed(os.Getenv(pbs.DialectVariable)) }

// Dialect returns the dialect that the environment names, or else the server's. That costs a request only on a host
// that has no socket, such as a node of Slurm.
func (c *Client) Dialect(ctx context.Context) string {
	if chosen := ChosenDialect(); chosen != "" {
		return chosen
	}
	if c.home != "" {
		if noted, err := os.ReadFile(c.home.Dialect()); err == nil {
			return cmp.Or(strings.TrimSpace(string(noted)), pbs.TorqueDialect)
		}
	}
	if c.port == nil || c.home != "" && home.Exists(c.home.Socket()) {
		return pbs.TorqueDialect
	}
	// The command's own request reports an outage.
	attributes, _ := c.ServerAttributes(ctx)
	return cmp.Or(attributes.Get(config.AttrDialect), pbs.TorqueDialect)
}

// ServerAttributes returns the server's attributes, as qmgr lists them.
func (c *Client) ServerAttributes(ctx context.Context) (api.Attributes, error) {
	servers, err := c.Objects(ctx, api.Server)
	if err != nil || len(servers.Objects) == 0 {
		return nil, err
	}
	return servers.Objects[0].Attributes, nil
}
