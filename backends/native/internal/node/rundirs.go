package node

import (
	"sync"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
)

// runDirs removes a run folder once neither its supervisor nor an attempt in the spool needs it.
type runDirs struct {
	log     zerolog.Logger
	mu      sync.Mutex
	holders map[spool.RunDir]int
}

func (d *runDirs) hold(runDir spool.RunDir) spool.RunDir {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.holders[runDir]++
	return runDir
}

// release undoes a hold, and ignores a run folder that has none.
func (d *runDirs) release(runDir spool.RunDir) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch d.holders[runDir] {
	case 0:
	case 1:
		delete(d.holders, runDir)
		if err := runDir.Remove(); err != nil {
			d.log.Error().Err(err).Msg("A supervisor's folder cannot be removed. Remove it by hand.")
		}
	default:
		d.holders[runDir]--
	}
}
