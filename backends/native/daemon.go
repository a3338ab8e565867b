package native

import (
	"context"
	"os"
	"path/filepath"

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

// AdoptLogin makes a process part of a running job of the user's, on a node whose spool is in dir, or says why not.
func AdoptLogin(dir string, uid uint32, pid int) error {
	nodes, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var spools []spool.Spool
	for _, n := range nodes {
		spools = append(spools, spool.Spool(filepath.Join(dir, n.Name())))
	}
	return supervisor.Adopt(spools, uid, pid)
}

// Supervise is the whole life of a supervisor process, which only a node's daemon starts.
func Supervise() error { return supervisor.Main() }
