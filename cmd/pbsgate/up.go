package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/tools/cluster"
	"github.com/pbsgate/pbsgate/shims"
)

const defaultQueue = "batch"

type upCommand struct {
	Nodes      *int   `placeholder:"N" xor:"nodes"`
	Cores      *int   `placeholder:"N" xor:"cores"`
	NodesFile  string `placeholder:"FILE" xor:"nodes,cores"`
	ServerName string `placeholder:"NAME"`
	Bare       bool
	Servers    *int   `placeholder:"N"`
	Listen     string `placeholder:"HOST:PORT"`

	Slurm slurmFlags `embed:""`
}

func (c *upCommand) Run(ctx context.Context) error {
	o := cluster.Options{
		Home: home.ForServer(), ServerName: c.ServerName, Commands: shims.Names(),
		Insist: *c != upCommand{ServerName: c.ServerName, Servers: c.Servers},
	}
	switch count := *cmp.Or(c.Servers, new(1)); count {
	case 1:
	case 3, cluster.MaxLocalServers:
		o.Layout.Servers = count
	default:
		return errors.New("--servers must be 1, 3 or 5; an even number bears no more failures than the odd one below it")
	}
	if err := c.addNodes(&o.Layout); err != nil {
		return err
	}
	if len(o.Layout.Nodes) > cluster.MaxLocalNodes {
		return fmt.Errorf("at most %d nodes can run on one machine", cluster.MaxLocalNodes)
	}
	if !c.Bare {
		o.Layout.AddQueue(defaultQueue)
	}
	if c.Slurm.URL != "" {
		return c.upOnSlurm(ctx, o)
	}
	if c.Slurm != (slurmFlags{}) || (c.Listen != "" && o.Layout.Servers == 0) {
		return errNeedsSlurm
	}
	if c.Listen != "" {
		o.Layout.Setup = append(o.Layout.Setup, cluster.SetServer(config.AttrListen, c.Listen))
	}
	switch err := upWithToken(ctx, o, false); {
	case errors.Is(err, cluster.ErrNoLeader):
		fmt.Printf("The server in %s runs, and no server leads yet. Start the others, and see 'pbsgate status'.\n", o.Home)
		return nil
	case err != nil:
		return err
	}
	return printStatus(ctx, o.Home)
}

func (c *upCommand) addNodes(layout *cluster.Layout) error {
	if c.NodesFile != "" {
		return addNodesFile(layout, c.NodesFile)
	}
	count, cores := *cmp.Or(c.Nodes, new(1)), *cmp.Or(c.Cores, new(runtime.NumCPU()))
	if c.Nodes == nil && c.Slurm.URL != "" {
		count = 0
	}
	if count < 0 || count > cluster.MaxLocalNodes || cores < 1 {
		return fmt.Errorf("--nodes must be from 0 to %d, and --cores at least 1", cluster.MaxLocalNodes)
	}
	if count == 0 && c.Cores != nil {
		return errors.New("--cores needs at least one node")
	}
	for i := range count {
		node := &config.Node{Name: cluster.NodeName(i), Cores: config.Optional[int]{Value: cores, IsSet: true}}
		memory := cluster.MadeUpMemory(cores)
		if host, err := os.Hostname(); count == 1 && err == nil {
			node.Name, memory = host, 0
		}
		layout.AddNode(node, memory)
	}
	return nil
}

func addNodesFile(layout *cluster.Layout, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	nodes, findings, err := config.ParseNodesFile(path, text)
	if err != nil {
		return err
	}
	if len(nodes) == 0 {
		return fmt.Errorf("%s names no node; for a cluster without nodes use --nodes 0", path)
	}
	for _, finding := range findings {
		fmt.Fprintln(os.Stderr, "pbsgate:", finding)
	}
	for _, node := range nodes {
		layout.AddNode(node, cluster.MadeUpMemory(node.Cores.Value))
	}
	return nil
}

type downCommand struct {
	KeepJobs bool
}

func (c *downCommand) Run() error {
	dir := home.ForServer()
	wasUp, err := cluster.Down(dir, c.KeepJobs)
	switch {
	case err != nil:
		return err
	case wasUp:
		fmt.Printf("The cluster in %s is down.\n", dir)
	default:
		fmt.Printf("No cluster is running in %s.\n", dir)
	}
	return nil
}
