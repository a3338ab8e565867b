package node

import (
	"context"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/site"
)

// loadConfig leaves the settings as they are if mom_priv/config is bad.
func (d *daemon) loadConfig() error {
	config, remarks, err := site.Load(d.Home)
	if err != nil {
		return err
	}
	for _, remark := range remarks {
		d.Log.Warn().Msg(remark)
	}
	d.config.Store(&config)
	return nil
}

func (d *daemon) readSite() error {
	if err := d.loadConfig(); err != nil {
		return err
	}
	d.monitor = site.NewMonitor(*d.config.Load(), site.Environment(d.Home, d.Shims), func(health link.Health) {
		if health.Message != "" {
			d.Log.Warn().Str("said", health.Message).Msg("The node fails its health check.")
		} else {
			d.Log.Info().Msg("The node passes its health check.")
		}
		d.tellFacts()
	})
	return nil
}

// reloadOnDemand rereads mom_priv/config until ctx ends. Running jobs keep the settings that they started with.
func (d *daemon) reloadOnDemand(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.Reload:
		}
		if err := d.loadConfig(); err != nil {
			d.Log.Error().Err(err).Msg("The node keeps its old settings. Mend the file, and send SIGHUP again.")
			continue
		}
		d.monitor.Reconfigure(*d.config.Load())
		d.tellFacts()
		d.Log.Info().Msg("The node has reread mom_priv/config.")
	}
}
