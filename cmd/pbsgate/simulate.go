package main

import (
	"context"
	"errors"
	"os"

	"github.com/pbsgate/pbsgate/internal/tools/simulate"
)

type simulateCommand struct {
	Paths     []string `arg:"" optional:"" name:"trace"`
	Sample    *uint64  `placeholder:"SEED"`
	NodesFile string   `placeholder:"FILE"`
	Qmgr      string   `placeholder:"FILE"`
	Set       []string `placeholder:"NAME=VALUE" sep:"none"`
	Nodes     int      `placeholder:"N"`
	Cores     int      `placeholder:"N"`
	Memory    string   `placeholder:"SIZE"`
	Exact     bool     `name:"exact-walltimes"`
	Format    string   `enum:"text,json" default:"text"`
}

func (c *simulateCommand) Validate() error {
	if (len(c.Paths) == 0) == (c.Sample == nil) {
		return errors.New("give either a trace, such as server_priv/accounting, or --sample SEED")
	}
	return nil
}

func (c *simulateCommand) Run(ctx context.Context) error {
	result, err := c.simulate(ctx)
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	case err != nil:
		return err
	case c.Format == "text":
		return result.WriteText(os.Stdout)
	}
	return printJSON(result)
}

func (c *simulateCommand) simulate(ctx context.Context) (*simulate.Report, error) {
	site, err := simulate.NewSite(simulate.Options{
		NodesFile: c.NodesFile, Script: c.Qmgr, Settings: c.Set, Nodes: c.Nodes, Cores: c.Cores, Memory: c.Memory,
		ExactWalltimes: c.Exact,
	})
	if err != nil {
		return nil, err
	}
	progress := &simulate.Progress{}
	defer showProgress(progress)()
	if c.Sample != nil {
		return simulate.Run(ctx, simulate.Sample(*c.Sample), site, progress)
	}
	trace, err := simulate.Load(ctx, c.Paths, progress)
	if err != nil {
		return nil, err
	}
	return simulate.Run(ctx, trace, site, progress)
}
