package node

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/job/gpus"
)

func (d *daemon) openCgroups() {
	var err error
	d.cgroups, err = cgroup.Open(d.unit)
	if err != nil {
		d.Log.Info().Str("cause", err.Error()).Msg("Cgroups cannot be used, so limits are enforced by sampling.")
		return
	}
	d.Log.Info().Msgf("Jobs are confined by cgroups v%d.", d.cgroups.Version())
}

func (d *daemon) findGPUs(ctx context.Context) {
	var err error
	d.gpus, err = gpus.Find(ctx)
	if err != nil {
		d.Log.Warn().Err(err).Msg("The node's GPUs cannot be counted. If it has any, mend the driver and restart the daemon.")
	}
	if len(d.gpus.Names) > 0 {
		d.Log.Info().Strs("devices", d.gpus.Names).Msg("The node has found GPUs.")
	}
	if d.cgroups == nil || len(d.gpus.All) == 0 {
		return
	}
	if err := d.cgroups.ConfinesDevices(); err != nil {
		d.Log.Warn().Err(err).Msg("Cgroups cannot withhold devices, so only " + gpus.Variable + " keeps jobs to their GPUs.")
		d.gpus.All = nil
	}
}

// groupFor returns nil on a node without cgroups.
func (d *daemon) groupFor(start *link.Start) *cgroup.Group {
	if d.cgroups == nil {
		return nil
	}
	// Two clusters on one machine may have the same job ids and node names, but not the same cookies.
	sum := sha256.Sum256(fmt.Appendf(nil, "cgroup %s %v %s", start.Job.Cookie, start.Key, d.Name))
	name := fmt.Sprintf("job%d-%x", start.Key.Job, sum[:8])
	slot := start.Slots.On(d.Name)
	group := d.cgroups.Group(name, slot.Cores, start.NodeCores)
	if len(group.CPUs) > 0 && d.sharesMachine() {
		// The nodes would all count their cores from the machine's first CPU.
		group = d.cgroups.Group(name, nil, start.NodeCores)
	}
	d.cgroups.Withhold(group, d.gpus.Others(slot.GPUs))
	return group
}

func (d *daemon) sharesMachine() bool {
	spools, _ := os.ReadDir(filepath.Dir(d.Dir))
	return len(spools) > 1
}
