package cli

import (
	"fmt"
	"os"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client/submit"
)

// Invocation returns what a front end needs to read the command line.
func (c *Call) Invocation() (submit.Invocation, error) {
	dir, err := os.Getwd()
	if err != nil {
		return submit.Invocation{}, fmt.Errorf("the current folder cannot be found (%w); change to one that exists", err)
	}
	return submit.Invocation{
		Args: c.Args, Stdin: c.Stdin, Stderr: c.Stderr, Environ: os.Environ(), Dir: dir,
		ConfigFile: home.ForClient().ClientConfig(),
	}, nil
}
