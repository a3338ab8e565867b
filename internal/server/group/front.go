package group

import (
	"errors"
	"io/fs"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// frontPatience leaves a newly elected local server the time to take the front by itself.
const frontPatience = 4 * time.Second

// frontKeeper has a local standby answer its machine's commands while no local server leads, if only to say that no
// server does.
type frontKeeper struct {
	dir home.Dir
	// answered is when the front's socket was last found open.
	answered time.Time
}

// mind ignores failures, since it is called again in a moment.
func (k *frontKeeper) mind(leadership api.Leadership) {
	front := k.dir.Front()
	conn, err := unixsock.Dial(front.Socket())
	if err == nil {
		_ = conn.Close()
	}
	if !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, fs.ErrNotExist) {
		k.answered = time.Now()
	} else if time.Since(k.answered) > frontPatience {
		_ = k.dir.TakeFrontSocket()
	}
	if k.dir.HasFrontSocket() && leadership.Term >= client.KnownServers(front).Term {
		_ = client.NoteServers(front, leadership)
	}
}
