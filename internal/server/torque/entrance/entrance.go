// Package entrance is one host's end of the door for programs that are linked to libtorque: the batch protocol's port
// on loopback, and trqauthd's socket. The server has an [Entrance], and so has each joined host's daemon. It learns
// from the kernel whose each connection is, and hands the connection on unread.
package entrance

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/loopback"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/guard"
)

const (
	// DefaultPort is where libtorque connects if a server's name has no port.
	DefaultPort = 15001
	// retryPause is the time between tries to take what another program holds.
	retryPause = time.Second
	// acceptPause follows a failure to accept, which is for want of descriptors or memory.
	acceptPause = 100 * time.Millisecond
	lookupTime  = 2 * time.Second
)

// Options are an entrance's surroundings.
type Options struct {
	// Connections bounds each user's.
	Connections *guard.Connections
	// Serve has a connection until it returns. ctx ends when the entrance closes or moves, and address is the name by
	// which the client would come again.
	Serve func(ctx context.Context, conn *guard.Conn, address string)
	// Reachable, if set, reports whether the server is there. While it is not, the library's pbs_connect fails, which
	// clients know to try again.
	Reachable func() bool
	Log       zerolog.Logger
}

// Entrance is closed until it is set. Its methods are safe for concurrent use.
type Entrance struct {
	Options
	// sampled is for what any user can cause at will.
	sampled zerolog.Logger

	// mu guards all below.
	mu      sync.Mutex
	wanted  api.TorqueDoor
	problem string
	// The socket is held only together with the port, so that nobody is sent to another program's.
	port   *openPort
	socket *openSocket
}

type openPort struct {
	listener *net.TCPListener
	hangUp   context.CancelFunc
	host     func() string
}

// New returns an entrance that is closed.
func New(o Options) *Entrance {
	return &Entrance{Options: o, sampled: o.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})}
}

// Set opens, moves or closes the entrance. It does not block.
func (e *Entrance) Set(wanted api.TorqueDoor) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if wanted == e.wanted {
		return
	}
	e.closeSocket()
	if e.port != nil && wanted.Port != e.wanted.Port {
		_ = e.port.listener.Close()
		e.port.hangUp()
		e.port = nil
	}
	e.wanted, e.problem = wanted, ""
	e.open()
}

// State says what is wanted of the entrance, and what keeps it from that.
func (e *Entrance) State() api.TorqueDoor {
	e.mu.Lock()
	defer e.mu.Unlock()
	state := e.wanted
	state.Problem = e.problem
	return state
}

// Keep takes the port and the socket once they are free, and makes the socket anew if it is removed, as by a cleaner of
// /tmp. It returns when ctx ends.
func (e *Entrance) Keep(ctx context.Context) {
	for daemon.Pause(ctx, retryPause) {
		e.mu.Lock()
		if e.socket != nil && !e.socket.isInPlace() {
			e.closeSocket()
		}
		e.open()
		e.mu.Unlock()
	}
}

func (e *Entrance) open() {
	if e.wanted.Port == 0 || e.socket != nil {
		return
	}
	err := e.takePort()
	if err == nil {
		err = e.takeSocket()
	}
	if err == nil {
		e.problem = ""
		e.Log.Info().Int("port", e.wanted.Port).Str("socket", e.wanted.Socket).Msg("Clients of libtorque are served.")
	} else if err.Error() != e.problem {
		e.problem = err.Error()
		e.Log.Error().Err(err).Msg("Clients of libtorque cannot be served on this host. The daemon keeps trying.")
	}
}

func (e *Entrance) takePort() error {
	if e.port != nil {
		return nil
	}
	listener, err := loopback.Listen(e.wanted.Port)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("another program holds port %d; if that is Torque's pbs_server, stop it", e.wanted.Port)
	} else if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(context.Background())
	door := e.wanted
	port := &openPort{listener, hangUp, sync.OnceValue(func() string { return hostFor(door.Server) })}
	e.port = port
	go acceptAll(listener.AcceptTCP, func(conn *net.TCPConn) {
		uid, err := loopback.PeerUID(conn)
		if err != nil {
			e.sampled.Warn().Err(err).Msg("A client of libtorque was refused, since the kernel does not say whose it is.")
			_ = conn.Close()
			return
		}
		e.admit(conn, uid, func(counted *guard.Conn) { e.Serve(ctx, counted, Address(port.host(), door.Port)) })
	})
	return nil
}

// admit serves a connection beside the others, if its user's share has room.
func (e *Entrance) admit(conn net.Conn, uid uint32, serve func(*guard.Conn)) {
	counted, err := e.Connections.Admit(conn, uid)
	if err != nil {
		e.sampled.Warn().Err(err).Uint32("uid", uid).Msg("A client of libtorque was refused.")
		_ = conn.Close()
		return
	}
	go func() {
		defer counted.Close()
		serve(counted)
	}()
}

// acceptAll returns when the listener is closed.
func acceptAll[Conn net.Conn](accept func() (Conn, error), take func(Conn)) {
	for {
		switch conn, err := accept(); {
		case err == nil:
			take(conn)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptPause)
		}
	}
}

// hostFor prefers the server's own name, since commands print the name that they are sent to.
func hostFor(server string) string {
	if LeadsHere(server) {
		return server
	}
	return "localhost"
}

// LeadsHere reports whether libtorque would reach an entrance by this host name.
func LeadsHere(host string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTime)
	defer cancel()
	addresses, err := net.DefaultResolver.LookupIP(ctx, "ip4", host)
	return err == nil && addresses[0].Equal(net.IPv4(127, 0, 0, 1))
}

// Address returns a server's name as libtorque takes it.
func Address(host string, port int) string {
	if port == DefaultPort {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}
