package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Invocation returns what a front end needs to read the command line.
func (c *Call) Invocation() (submit.Invocation, error) {
	dir, err := os.Getwd()
	if err != nil {
		return submit.Invocation{}, fmt.Errorf("the current folder cannot be found (%w); change to one that exists", err)
	}
	return submit.Invocation{
		Args: c.Args, Stdin: c.Stdin, Stderr: c.Stderr, Environ: os.Environ(), Dir: dir,
		ConfigFile: home.ForClient().ClientConfig(), Server: submit.Ask(c.Ctx, c.Client),
	}, nil
}

// Submit submits all the jobs of a script, or none. Its errors are of the type [*pbs.Error].
func (c *Call) Submit(jobs []*submit.Job) ([]*api.Submitted, error) {
	c.Client.Patience = cmp.Or(jobs[0].Patience, c.Client.Patience)
	ctx := c.Ctx
	if len(jobs) > 1 {
		var stop context.CancelFunc
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
	}
	return submit.Send(ctx, c.Client, jobs)
}
