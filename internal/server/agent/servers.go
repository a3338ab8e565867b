package agent

import (
	"context"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Follow says which servers there are and which leads. Connections to an earlier leader are closed. It does not block.
func (a *Agent) Follow(servers api.Leadership) { a.remote.Finder.Learn(servers) }

func (a *Agent) noteNews() {
	select {
	case a.news <- struct{}{}:
	default:
	}
}

func (a *Agent) keepNoting(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.news:
			a.noteServers()
		}
	}
}

// noteServers tells the host's commands of the servers, and the next daemon too: by then the one that the host joined
// may be gone.
func (a *Agent) noteServers() {
	servers := a.remote.Finder.Known()
	if len(servers.Addresses) == 0 {
		return
	}
	if err := client.NoteServers(a.dir, servers); err != nil {
		a.log.Error().Err(err).Msg("The commands on this host cannot be told of the servers.")
	}
	if a.membership == nil || servers.Term == 0 {
		return
	}
	if err := a.amendMembership(func(m *Membership) { m.Server = strings.Join(servers.Addresses, ",") }); err != nil {
		a.log.Error().Err(err).Msg("The servers' addresses cannot be stored.")
	}
}

// keepHearing pings a leader that has standbys, so that its silence means something.
func (a *Agent) keepHearing(session *yamux.Session) {
	for {
		select {
		case <-session.CloseChan():
			return
		case <-time.After(client.QuietLimit / 2):
		}
		if a.remote.Finder.Known().Several() {
			_, _ = session.Ping() // The session's own pings decide when it is dead.
		}
	}
}
