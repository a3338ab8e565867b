package native

import (
	"context"
	"net"

	"github.com/rs/zerolog"

	daemon "github.com/pbsgate/pbsgate/backends/native/internal/node"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/backends/native/internal/supervisor"
)

// NodeOptions configures a node's daemon.
type NodeOptions struct {
	Name string
	// Dir holds the node's spool.
	Dir string
	// Home is the PBSGATE_HOME of the node's jobs. Joined is set if the node is not on the server's own host.
	Home   string
	Joined bool
	// Memory, if not zero, is reported in place of the machine's, in bytes.
	Memory int64
	// Program is the pbsgate binary, and SuperviseArgs the arguments that make it call [Supervise].
	Program       string
	SuperviseArgs []string
	// Shims is a folder of links to the commands. It goes on each job's PATH if OffPath is set.
	Shims   string
	OffPath bool
	// Dial connects to the server, which must pass the connection to [Backend.ServeNode].
	Dial func(context.Context) (net.Conn, error)
	// Evict ends the running jobs as interrupted, and then the daemon.
	Evict <-chan struct{}
	// Reload has the daemon reread mom_priv/config.
	Reload <-chan struct{}
	Log    zerolog.Logger
}

// RunNode is a node's daemon. When ctx ends it returns and leaves its jobs running, to be adopted by the next one.
func RunNode(ctx context.Context, o NodeOptions) error { return daemon.Run(ctx, daemon.Options(o)) }

// NodeIsBusy reports whether the node with the given [NodeOptions.Dir] may have running jobs.
func NodeIsBusy(dir string) bool { return spool.Spool(dir).Busy() }

// Supervise is the whole life of a supervisor process, which only a node's daemon starts.
func Supervise() error { return supervisor.Main() }
