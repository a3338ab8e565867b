package node

import (
	"sync"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
)

// desks removes a desk once neither its supervisor nor an attempt in the spool needs it.
type desks struct {
	log     zerolog.Logger
	mu      sync.Mutex
	holders map[spool.Desk]int
}

func (d *desks) hold(desk spool.Desk) spool.Desk {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.holders[desk]++
	return desk
}

// release undoes a hold, and ignores a desk that has none.
func (d *desks) release(desk spool.Desk) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch d.holders[desk] {
	case 0:
	case 1:
		delete(d.holders, desk)
		if err := desk.Remove(); err != nil {
			d.log.Error().Err(err).Msg("A supervisor's folder cannot be removed. Remove it by hand.")
		}
	default:
		d.holders[desk]--
	}
}
