package entrance

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/guard"
)

// The requests to trqauthd. Each field of one ends in "|", and a string is two fields: its length and its bytes.
const (
	vouch        = "1|"
	findServer   = "2|"
	findAgain    = "3|"
	stopDaemon   = "4|"
	ping         = "5|"
	vouchFields  = 8
	stopFields   = 3
	maxAuthBytes = 4 << 10
	authTime     = 10 * time.Second
)

type openSocket struct {
	listener *net.UnixListener
	path     string
	file     fs.FileInfo
}

func (s *openSocket) isInPlace() bool {
	file, err := os.Lstat(s.path)
	return err == nil && os.SameFile(file, s.file)
}

func (e *Entrance) closeSocket() {
	if e.socket == nil {
		return
	}
	if e.socket.isInPlace() {
		_ = os.Remove(e.socket.path) // One that stays is replaced at the next start.
	}
	_ = e.socket.listener.Close()
	e.socket = nil
}

func (e *Entrance) takeSocket() error {
	path, host, port := e.wanted.Socket, e.port.host, e.wanted.Port
	if err := checkAbandoned(path); err != nil {
		return err
	}
	listener, err := unixsock.Listen(path, home.SocketMode())
	if err != nil {
		return err
	}
	file, err := os.Lstat(path)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	e.socket = &openSocket{listener, path, file}
	go acceptAll(listener.AcceptUnix, func(conn *net.UnixConn) {
		uid, err := unixsock.PeerUID(conn)
		if err != nil {
			_ = conn.Close()
			return
		}
		e.admit(conn, uid, func(counted *guard.Conn) {
			// A client that has gone cannot be told.
			_ = counted.SetDeadline(time.Now().Add(authTime))
			_, _ = io.WriteString(counted, e.answer(counted, host(), port))
		})
	})
	return nil
}

// checkAbandoned lets only a socket on which nobody listens be replaced.
func checkAbandoned(path string) error {
	file, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	owner := file.Sys().(*syscall.Stat_t).Uid
	if file.Mode().Type() != fs.ModeSocket {
		return fmt.Errorf("%s, of uid %d, is not a socket; remove it", path, owner)
	}
	conn, err := unixsock.Dial(path)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil
	} else if err == nil {
		_ = conn.Close()
	}
	return fmt.Errorf("another program, of uid %d, holds %s; if that is Torque's trqauthd, stop it", owner, path)
}

// answer vouches for everyone and tells nobody, since the kernel says whose each connection to the port is.
func (e *Entrance) answer(conn io.Reader, host string, port int) string {
	fields := bufio.NewReader(io.LimitReader(conn, maxAuthBytes))
	// To close with a part of the request unread would reset the connection.
	skip := func(count int) {
		for range count {
			_, _ = fields.ReadString('|')
		}
	}
	switch request, _ := fields.ReadString('|'); request {
	case vouch:
		skip(vouchFields)
		if e.Reachable != nil && !e.Reachable() {
			return authAnswer(pbs.NoServer, "this host has no link to the server")
		}
		return authAnswer(0, "")
	case findServer, findAgain, ping:
		return authAnswer(0, host) + strconv.Itoa(port) + "|"
	case stopDaemon:
		skip(stopFields)
		return authAnswer(pbs.Unsupported, "this is pbsgate; unset the server's torque_port to close this socket")
	}
	return authAnswer(pbs.UnknownRequest, "unknown request")
}

func authAnswer(code pbs.Code, text string) string {
	return fmt.Sprintf("%d|%d|%s|", code, len(text), text)
}
