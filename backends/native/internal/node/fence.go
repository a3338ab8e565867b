package node

import (
	"fmt"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

// accept refuses the term of a leader that has been replaced, and stores any other. It needs the lock.
func (d *daemon) accept(term uint64) error {
	if link.IsStale(term, d.term) {
		return fmt.Errorf("the server's term is %d, and this node has obeyed a leader of term %d", term, d.term)
	}
	if term == d.term {
		return nil
	}
	d.term = term
	// A node with a full spool must still take the orders that empty it.
	if err := d.spool.SetTerm(term); err != nil {
		d.Log.Error().Err(err).Msg("The leader's term cannot be stored, so the next daemon will not know of it.")
	}
	return nil
}
