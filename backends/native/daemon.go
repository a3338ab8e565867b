package native

import (
	"context"

	daemon "github.com/pbsgate/pbsgate/backends/native/internal/node"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/backends/native/internal/supervisor"
)

// NodeOptions configures a node's daemon.
type NodeOptions = daemon.Options

// RunNode is a node's daemon. When ctx ends it returns and leaves its jobs running, to be adopted by the next one.
func RunNode(ctx context.Context, o NodeOptions) error { return daemon.Run(ctx, o) }

// NodeIsBusy reports whether the node whose spool is in dir may have running jobs.
func NodeIsBusy(dir string) bool { return spool.Spool(dir).Busy() }

// Supervise is the whole life of a supervisor process, which only a node's daemon starts.
func Supervise() error { return supervisor.Main() }
