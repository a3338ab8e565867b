package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"golang.org/x/term"

	"github.com/pbsgate/pbsgate/internal/tools/simulate"
)

type simulateCommand struct {
	Paths     []string `arg:"" optional:"" name:"trace" help:"Torque accounting logs or files in the Standard Workload Format, plain or gzipped, or folders of them."`
	Sample    *uint64  `placeholder:"SEED" help:"Replay a made-up mix of 10,021 jobs on 2,500 cores instead."`
	NodesFile string   `placeholder:"FILE" help:"A nodes file. With no nodes given in any way, they are inferred from the trace."`
	Qmgr      string   `placeholder:"FILE" help:"A qmgr script, for the policy, queues' priorities, limits on running jobs, nodes and reservations."`
	Set       []string `placeholder:"NAME=VALUE" sep:"none" help:"A server attribute to try, such as backfill=false. May be repeated."`
	Nodes     int      `placeholder:"N" help:"The number of nodes, with --cores."`
	Cores     int      `placeholder:"N" help:"The cores of each node."`
	Memory    string   `placeholder:"SIZE" help:"The memory of each node that states none, such as 64gb. The default is no limit."`
	Exact     bool     `name:"exact-walltimes" help:"Have each job ask for just the time that it ran, to see what over-estimates cost."`
	Format    string   `enum:"text,json" default:"text" help:"text or json."`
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
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

func (c *simulateCommand) simulate(ctx context.Context) (*simulate.Report, error) {
	site, err := simulate.NewSite(simulate.Options{
		NodesFile:      c.NodesFile,
		Script:         c.Qmgr,
		Settings:       c.Set,
		Nodes:          c.Nodes,
		Cores:          c.Cores,
		Memory:         c.Memory,
		ExactWalltimes: c.Exact,
	})
	if err != nil {
		return nil, err
	}
	progress := &simulate.Progress{}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		defer showProgress(progress)()
	}
	if c.Sample != nil {
		return simulate.Run(ctx, simulate.Sample(*c.Sample), site, progress)
	}
	trace, err := simulate.Load(ctx, c.Paths, progress)
	if err != nil {
		return nil, err
	}
	return simulate.Run(ctx, trace, site, progress)
}
