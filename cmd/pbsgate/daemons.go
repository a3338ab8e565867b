package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/pbsgate/pbsgate/backends/native"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/server"
	"github.com/pbsgate/pbsgate/internal/server/agent"
	"github.com/pbsgate/pbsgate/internal/server/group"
	"github.com/pbsgate/pbsgate/internal/tools/cluster"
	"github.com/pbsgate/pbsgate/shims"
	"github.com/pbsgate/pbsgate/translate"
)

// daemonUmask keeps what the daemons make readable where it has to be, whatever their starter's umask was.
const daemonUmask = 0o022

// jobsUnitVariable is set by the node's systemd unit. It is no flag, which a site's own ExecStart would lose.
const jobsUnitVariable = "PBSGATE_JOBS_UNIT"

type serverCommand struct {
	Name string
}

func (c *serverCommand) Run(ctx context.Context) error {
	syscall.Umask(daemonUmask)
	daemon.CatchHangups(ctx)
	return server.Run(ctx, server.Options{Home: home.ForServer(), Name: c.Name, Log: daemon.Logger()})
}

type nodeCommand struct {
	Name        string
	Memory      int64
	SetHostname bool `hidden:""`
}

func (c *nodeCommand) Run(ctx context.Context) error {
	syscall.Umask(daemonUmask)
	reload := daemon.CatchHangups(ctx)
	daemon.SealDescriptors()
	// The daemon only relays. With more threads it would spend its time waking them, on the jobs' cores.
	runtime.GOMAXPROCS(1)
	dir := home.ForServer()
	membership, err := agent.Load(dir)
	if err != nil {
		return err
	}
	if err := c.settleName(membership); err != nil {
		return err
	}
	if err := os.MkdirAll(dir.Node(c.Name), 0o755); err != nil {
		return err
	}
	// The signal may come as soon as the pid file is there, and Go drops it unless it is already caught.
	evict, stop := signal.NotifyContext(context.WithoutCancel(ctx), cluster.EvictSignal)
	defer stop()
	release, err := daemon.Claim(dir.NodePIDFile(c.Name))
	if err != nil {
		return err
	}
	defer release()
	o, err := c.options(dir)
	if err != nil {
		return err
	}
	o.Evict, o.Reload = evict.Done(), reload
	if membership != nil {
		return runJoined(ctx, dir, membership, o)
	}
	// Beside a server that has joined others, the node is not on the machine where the cluster began.
	if seat, _ := group.LoadSeat(dir); seat != nil && seat.Joined {
		o.Joined = true
	}
	server := impatientClient(dir)
	o.Dial = func(ctx context.Context) (net.Conn, error) {
		return server.OpenStream(ctx, api.NodeLinkPath(c.Name), nil)
	}
	return native.RunNode(ctx, o)
}

func (c *nodeCommand) settleName(membership *agent.Membership) error {
	fallback, err := os.Hostname()
	if membership != nil {
		fallback = membership.Name
		if c.Name != "" && !translate.SameHost(c.Name, fallback) {
			return fmt.Errorf("this host has joined as %s, not %s", fallback, c.Name)
		}
		c.Name = fallback
	}
	c.Name = cmp.Or(c.Name, fallback)
	if err := cmp.Or(err, config.CheckHostName("node", c.Name)); err != nil || !c.SetHostname {
		return err
	}
	if err := syscall.Sethostname([]byte(c.Name)); err != nil {
		return fmt.Errorf("cannot take the host name %s: %w", c.Name, err)
	}
	return nil
}

func (c *nodeCommand) options(dir home.Dir) (native.NodeOptions, error) {
	program, err := os.Executable()
	return native.NodeOptions{
		Name: c.Name, Dir: dir.Node(c.Name), Memory: c.Memory, Program: program, SuperviseArgs: []string{superviseCommand},
		Home: string(dir), Shims: dir.Shims(), OffPath: !home.OnDefaultPath(program),
		JobsUnit: daemon.Unit(os.Getenv(jobsUnitVariable)), Log: daemon.Logger().With().Str("node", c.Name).Logger(),
	}, cmp.Or(err, home.InstallShims(dir.Shims(), shims.Names(), true))
}

// runJoined serves the host's commands and, on a node, its jobs, until either stops.
func runJoined(ctx context.Context, dir home.Dir, membership *agent.Membership, o native.NodeOptions) error {
	link, err := agent.New(dir, membership, o.Log)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The link outlasts the node, whose jobs still need it at shutdown.
	linked, unlink := context.WithCancel(context.WithoutCancel(ctx))
	defer unlink()
	linkEnded := make(chan error, 1)
	go func() {
		defer stop()
		linkEnded <- link.Run(linked)
	}()
	select {
	case <-link.Listening():
	case err := <-linkEnded:
		return err
	}
	if membership.Role == api.NodeHost {
		o.Joined = true
		o.Dial = func(ctx context.Context) (net.Conn, error) { return link.Dial(ctx, api.NodeLinkPath(o.Name)) }
		err = native.RunNode(ctx, o)
	} else {
		daemon.Ready()
		select {
		case <-ctx.Done():
		case <-o.Evict:
		}
	}
	unlink()
	return errors.Join(err, <-linkEnded)
}
