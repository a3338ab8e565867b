// Package torque serves Torque's batch protocol, for programs that are linked to libtorque. It is a front door like the
// API: each request is made by a caller whom the service has identified, within that caller's share, and the service
// says what they may do. Connections come from the server's own [entrance.Entrance], or are relayed by a joined host.
package torque

import (
	"context"
	"net"
	"sync"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/service"
	"github.com/pbsgate/pbsgate/internal/server/torque/entrance"
)

// Door is a server's. Its methods are safe for concurrent use.
type Door struct {
	*service.Service
	entrance *entrance.Entrance
	// open ends when the server stops.
	open  context.Context
	close context.CancelFunc
	// busy is read-locked by each session that has a request or a submission under way.
	busy sync.RWMutex
}

// NewDoor returns a door that is closed until it is configured.
func NewDoor(shared *service.Service, connections *guard.Connections) *Door {
	d := &Door{Service: shared}
	d.open, d.close = context.WithCancel(context.Background())
	d.entrance = entrance.New(entrance.Options{
		Connections: connections, Log: shared.Log,
		Serve: func(ctx context.Context, conn *guard.Conn, address string) {
			d.serve(ctx, conn, service.Proof{Conn: conn}, address)
		},
	})
	return d
}

// Configure opens, moves or closes the door, here and on the joined hosts. It does not block.
func (d *Door) Configure(c *config.Config) {
	wanted := c.Server.TorqueDoor(d.Query.State().Name)
	if d.open.Err() == nil {
		d.entrance.Set(wanted)
		d.Hosts.SetDoor(wanted)
	}
}

// State says whether the door is open on the server's host.
func (d *Door) State() api.TorqueDoor { return d.entrance.State() }

// Run keeps the door as it is configured, until it is shut down. The gateway must have started.
func (d *Door) Run() {
	for job := range d.Query.State().RowsLike(func(kind *pbs.Job) bool { return kind.Interactive }) {
		d.attend(job)
	}
	d.entrance.Keep(d.open)
	d.entrance.Set(api.TorqueDoor{})
}

// Shutdown lets the requests and submissions that are under way finish until ctx ends, and then hangs up on everyone.
// It returns when the jobs that this leaves in [doubt] are stored, so the gateway must still be running.
func (d *Door) Shutdown(ctx context.Context) {
	idle := make(chan struct{})
	go func() {
		d.busy.Lock()
		defer d.busy.Unlock()
		close(idle)
		<-d.open.Done()
	}()
	select {
	case <-idle:
	case <-ctx.Done():
	}
	d.close()
	<-idle
}

// Relay serves a connection that a joined host has taken from one of its users.
func (d *Door) Relay(ctx context.Context, proof service.Proof, relay *api.TorqueRelay, accept service.Accept) error {
	if d.State().Port == 0 {
		return pbs.Refusef(pbs.Unsupported, "the server's %s is not set", config.AttrTorquePort)
	}
	stream, err := accept()
	if err != nil {
		return err
	}
	defer stream.Close()
	d.serve(context.WithoutCancel(ctx), stream, proof, relay.Address)
	return nil
}

func (d *Door) serve(ctx context.Context, conn net.Conn, proof service.Proof, address string) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(d.open, hangUp)()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := &session{Door: d, ctx: ctx, conn: conn, proof: proof, address: address}
	s.run()
}
