package hosts

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/job/filecopy"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Order begins each stream to a host's daemon. It is for a copy unless one of the other fields is set. A daemon that
// does not know those sees a copy for nobody, and refuses it.
type Order struct {
	filecopy.Order
	Door     *api.TorqueDoor `cbor:",omitempty"`
	CallBack *CallBack       `cbor:",omitempty"`
	// Dialect is the server's, and comes with the door.
	Dialect string `cbor:",omitempty"`
	// Servers comes with the door too.
	Servers *api.Leadership `cbor:",omitempty"`
}

// CallBack joins the stream to a port of the host on which a user's "qsub -I" waits.
type CallBack struct {
	UID  uint32
	Port int
}

// Send opens a stream to a host's daemon, and begins it with the order.
func (r *Registry) Send(name string, order Order) (net.Conn, error) {
	stream, err := r.Dial(name)
	if err != nil {
		return nil, err
	}
	if err := codec.WriteSized(stream, order); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return stream, nil
}

// SetDoor tells each host, now and whenever it connects, where to serve clients of libtorque. It does not block.
func (r *Registry) SetDoor(door api.TorqueDoor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if door != r.door {
		close(r.toldChanged)
		r.door, r.toldChanged = door, make(chan struct{})
	}
}

// SetDialect tells each host the server's dialect in the same way.
func (r *Registry) SetDialect(dialect string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if dialect != r.dialect {
		close(r.toldChanged)
		r.dialect, r.toldChanged = dialect, make(chan struct{})
	}
}

// SetServers tells each host in the same way which servers there are, and that this one leads.
func (r *Registry) SetServers(servers api.Leadership) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.toldChanged)
	r.servers, r.toldChanged = servers, make(chan struct{})
}

// keepTold returns when the host's link ends.
func (r *Registry) keepTold(session *yamux.Session, peer *Peer) {
	for {
		r.mu.Lock()
		door, dialect, servers, changed := r.door, r.dialect, r.servers, r.toldChanged
		if peer.Role == api.ServerHost && peer.Machine == r.leader.Machine {
			// The port is the leader's own.
			door = api.TorqueDoor{}
		}
		r.mu.Unlock()
		var again <-chan time.Time
		if tell(session, Order{Door: &door, Dialect: dialect, Servers: &servers}) != nil {
			again = time.After(time.Second)
		}
		select {
		case <-changed:
		case <-again:
		case <-session.CloseChan():
			return
		}
	}
}

// tell waits for the daemon to close the stream, so that no order overtakes another.
func tell(session *yamux.Session, order Order) error {
	stream, err := session.Open()
	if err != nil {
		return err
	}
	defer stream.Close()
	if err := codec.WriteSized(stream, order); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, stream)
	return err
}
