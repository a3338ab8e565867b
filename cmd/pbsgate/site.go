package main

import (
	"context"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"
)

// impatientClient fails at once if no server answers.
func impatientClient(dir home.Dir) *api.Client {
	client := api.NewClient(dir)
	client.Patience = 0
	return client
}

// runningSite returns the configuration of the server that this user's commands talk to.
func runningSite(ctx context.Context) (*siteconfig.Site, error) {
	client := impatientClient(home.ForClient())
	defer client.Close()
	return siteconfig.Fetch(ctx, client)
}
