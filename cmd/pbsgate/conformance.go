package main

import (
	"context"

	"github.com/pbsgate/pbsgate/conformance"
)

type conformanceCommand struct {
	Args []string `arg:"" optional:""`
}

func (c *conformanceCommand) Run(ctx context.Context) error {
	return exitStatus(conformance.Main(ctx, c.Args))
}
