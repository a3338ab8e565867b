package node

import (
	"net"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/job/peek"
)

// servePeek reads a stream for its owner. The file's name is unique to the attempt, so it cannot be taken for that of
// another which has the same run folder later.
func (d *daemon) servePeek(stream net.Conn, k link.Key, target peek.Target) {
	d.mu.Lock()
	a := d.attempts[k]
	d.mu.Unlock()
	var spooled []string
	if a != nil {
		<-a.listening
		if a.runDir != "" {
			spooled = append(spooled, a.runDir.File(target.To.Unique))
		}
	}
	if item, err := d.kept.Find(target.UID, target.To.Unique); err == nil {
		spooled = append(spooled, item.File)
	}
	peek.Serve(stream, d.peeks.Open(&d.accounts, target, spooled...))
}
