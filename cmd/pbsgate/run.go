package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/client/dialects"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/tools/tryout"
	"github.com/pbsgate/pbsgate/shims"
)

const runHelp = `Usage: pbsgate run [qsub options] SCRIPT

Runs a script on a throwaway cluster that is shaped to fit its request, shows its output as it comes, and exits with
its status. Ctrl-C deletes the job. 'qsub --help' lists the options. The script may have the header of any system
that qsub reads.
`

type runCommand struct {
	Args []string `arg:"" optional:""`
}

func (c *runCommand) Run(ctx context.Context) error {
	if slices.Contains(c.Args, "--help") {
		fmt.Print(runHelp)
		return nil
	}
	jobs, err := prepare(ctx, submit.Invocation{Args: c.Args, Stdin: os.Stdin})
	if refusal, ok := errors.AsType[*submit.Error](err); ok {
		report(err)
		return exitStatus(refusal.Status)
	} else if err != nil {
		return err
	}
	// A closed terminal or pipe must not leave the cluster's folder behind.
	endings := []os.Signal{syscall.SIGPIPE}
	if !signal.Ignored(syscall.SIGHUP) {
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(ctx, endings...)
	defer stop()
	status, err := tryout.Run(ctx, jobs, shims.Names(), os.Stdout, os.Stderr)
	if err != nil {
		return err
	}
	return exitStatus(status)
}

// prepare reads qsub's arguments and the script that they name, in this process's surroundings.
func prepare(ctx context.Context, in submit.Invocation) (jobs []*submit.Job, err error) {
	in.Stderr, in.Environ = os.Stderr, os.Environ()
	in.Dir, err = os.Getwd()
	if err != nil {
		return nil, err
	}
	server := client.New(home.ForClient())
	defer server.Close()
	return dialects.Prepare(in, server.Dialect(ctx))
}
