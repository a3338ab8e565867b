package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/tools/preview"
	"github.com/pbsgate/pbsgate/internal/tools/web"
)

const webGreeting = `Open this address. Keep it to yourself: it holds the secret that stands for you.

    %s

From another machine, run this there first:

    ssh -L %s -N %s

Ctrl-C stops the page. Jobs go on.
`

type webCommand struct {
	Listen string `placeholder:"HOST:PORT" default:"127.0.0.1:0"`
}

func (c *webCommand) Run(ctx context.Context) error {
	page, err := web.Listen(web.Options{Address: c.Listen, NewClient: client.FromEnvironment, Translate: translatePasted})
	if err != nil {
		return err
	}
	login, err := os.Hostname()
	if err != nil {
		return err
	}
	if user, err := new(account.Directory).ByUID(uint32(os.Getuid())); err == nil {
		login = user.Name + "@" + login
	}
	server := client.FromEnvironment()
	if _, err := server.Objects(ctx, api.Server); err != nil {
		// The page waits for the server, and translates scripts without one.
		report(err)
	}
	server.Close()
	fmt.Printf(webGreeting, page.URL(), page.Tunnel(), login)
	return page.Serve(ctx)
}

func translatePasted(ctx context.Context, script, backend string, forSbatch bool) (*preview.Preview, error) {
	flags := translateFlags{backend: backend}
	if forSbatch {
		flags.format = "sbatch"
	}
	return flags.preview(ctx, strings.NewReader(script))
}
