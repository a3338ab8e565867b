package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/tools/tryout"
	"github.com/pbsgate/pbsgate/shims"
)

const runHelp = `Usage: pbsgate run [qsub options] SCRIPT

Runs a script on a throwaway cluster that is shaped to fit its request, shows its output as it comes, and exits with
its status. Ctrl-C deletes the job. 'qsub --help' lists the options.
`

type runCommand struct {
	Args []string `arg:"" optional:""`
}

func (c *runCommand) Run(ctx context.Context) error {
	if slices.Contains(c.Args, "--help") {
		fmt.Print(runHelp)
		return nil
	}
	job, err := prepare(c.Args, false)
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
	status, err := tryout.Run(ctx, job, shims.Names(), os.Stdout, os.Stderr)
	if err != nil {
		return err
	}
	return exitStatus(status)
}

// prepare reads qsub's arguments and the script that they name.
func prepare(args []string, offline bool) (*submit.Job, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return submit.Prepare(
		submit.Invocation{Args: args, Stdin: os.Stdin, Stderr: os.Stderr, Environ: os.Environ(), Dir: dir, Offline: offline})
}
