package agent

import (
	"context"
	"net"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/frame"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/server/torque/entrance"
)

// relayPatience rides out a restart of the server, as a command does.
const relayPatience = 2 * time.Second

// relay passes a connection of Torque's batch protocol on unread, with the user that the kernel says made it.
func (a *Agent) relay(ctx context.Context, conn *guard.Conn, address string) {
	user, err := a.userOf(conn)
	if err != nil {
		batch.TurnAway(conn, pbs.Refusef(pbs.BadUser, "%v", err))
		return
	}
	port := a.remote
	port.Vouched = user
	server := port.Client()
	defer server.Close()
	server.Patience = relayPatience
	stream, err := server.OpenStream(ctx, api.TorquePath, api.TorqueRelay{Address: address})
	if err != nil {
		// A client must see the server's outage as one, and not as an answer.
		if pbs.AsError(err).Code != pbs.NoServer {
			batch.TurnAway(conn, err)
		}
		return
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	frame.Splice(conn, stream)
}

func (a *Agent) callBack(stream net.Conn, order *hosts.CallBack) {
	qsub, err := entrance.CallBack(order.UID, order.Port)
	if err != nil {
		a.log.Warn().Err(err).Uint32("uid", order.UID).Msg("An interactive job could not be joined to its qsub.")
		return
	}
	frame.Splice(stream, qsub)
}
