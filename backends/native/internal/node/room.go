package node

import (
	"context"
	"time"
)

const roomInterval = time.Second

// watchRoom keeps jobs away whenever the spool is short of room.
func (d *daemon) watchRoom(ctx context.Context) {
	for {
		if d.full.Load() {
			d.setFull(d.spool.IsFull())
		} else if d.spool.IsShort() {
			d.setFull(true)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(roomInterval):
		}
	}
}

func (d *daemon) setFull(full bool) {
	wasFull := d.full.Swap(full)
	if wasFull == full {
		return
	}
	d.tellFacts()
	if full {
		d.Log.Error().Str("spool", d.Dir).
			Msg("The node takes no jobs, since its spool is full. Free some space on that file system.")
	} else {
		d.Log.Info().Msg("The spool has room again.")
	}
}
