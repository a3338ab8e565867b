package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/cluster"
	"github.com/pbsgate/pbsgate/internal/config"
	"github.com/pbsgate/pbsgate/internal/daemon"
	"github.com/pbsgate/pbsgate/internal/home"
	"github.com/pbsgate/pbsgate/internal/server"
)

// daemonUmask keeps what the daemons make readable where it has to be, whatever their starter's umask was.
const daemonUmask = 0o022

type serverCommand struct {
	Name string `help:"The name in job ids, for a new server. By default the host's."`
}

func (c *serverCommand) Run(ctx context.Context) error {
	syscall.Umask(daemonUmask)
	return server.Run(ctx, server.Options{Home: home.ForServer(), Name: c.Name, Log: daemon.Logger()})
}

type nodeCommand struct {
	Name        string `required:"" help:"The node's name in the configuration."`
	Memory      int64  `help:"The bytes of memory to report in place of the machine's."`
	SetHostname bool   `hidden:""`
}

func (c *nodeCommand) Run(ctx context.Context) error {
	syscall.Umask(daemonUmask)
	daemon.SealDescriptors()
	dir := home.ForServer()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	if err := config.CheckHostName("node", c.Name); err != nil {
		return err
	}
	if c.SetHostname {
		if err := syscall.Sethostname([]byte(c.Name)); err != nil {
			return fmt.Errorf("cannot take the host name %s: %w", c.Name, err)
		}
	}
	evict, stop := signal.NotifyContext(context.WithoutCancel(ctx), cluster.EvictSignal)
	defer stop()
	if err := os.MkdirAll(dir.Node(c.Name), 0o755); err != nil {
		return err
	}
	release, err := daemon.Claim(dir.NodePIDFile(c.Name))
	if err != nil {
		return err
	}
	defer release()
	if err := cluster.InstallShims(dir.Shims(), true); err != nil {
		return err
	}
	client := api.NewClient(dir)
	client.Patience = 0
	return native.RunNode(ctx, native.NodeOptions{
		Name: c.Name, Dir: dir.Node(c.Name), Memory: c.Memory, Program: program, SuperviseArgs: []string{superviseCommand},
		Shims: dir.Shims(), OffPath: !cluster.OnDefaultPath(program), Evict: evict.Done(), Log: daemon.Logger().With().Str("node", c.Name).Logger(),
		Dial: func(ctx context.Context) (net.Conn, error) {
			return client.OpenStream(ctx, api.NodeLinkPath(c.Name), nil)
		},
	})
}
