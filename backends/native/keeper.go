package native

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/internal/base/daemon"
)

// KeepJobs is the main process of the systemd unit that holds a node's jobs. It keeps the unit's cgroup in being, and
// at SIGTERM ends the jobs that no daemon has ended.
func KeepJobs(ctx context.Context, unit daemon.Unit) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	// The jobs end with this process, so what is meant for the daemons, such as pkill pbsgate, must miss it.
	signal.Ignore(syscall.SIGHUP)
	_ = os.WriteFile("/proc/self/comm", []byte("job-keeper"), 0)
	path, err := unit.Cgroup(ctx)
	if err != nil {
		return err
	}
	if err := cgroup.Unit(path).Vacate(); err != nil {
		return err
	}
	daemon.Ready()
	<-ctx.Done()
	return cgroup.Unit(path).EndJobs()
}
