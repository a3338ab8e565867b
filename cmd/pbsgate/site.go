package main

import (
	"context"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
)

// impatientClient fails at once if no server answers.
func impatientClient(dir home.Dir) *client.Client {
	server := client.New(dir)
	server.Patience = 0
	return server
}

// runningSite returns the configuration of the server that this user's commands talk to.
func runningSite(ctx context.Context) (*siteconfig.Site, error) {
	server := impatientClient(home.ForClient())
	defer server.Close()
	return siteconfig.Fetch(ctx, server)
}
