package entrance

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/loopback"
)

const (
	// answerTime is how long qsub has to accept the connection.
	answerTime  = 10 * time.Second
	answerPause = 10 * time.Millisecond
)

// CallBack connects to the port on which a user's "qsub -I" waits. Nothing is sent until the kernel has said that the
// other end is that user's: the port is the user's choice, and the connection has the daemon's rights.
func CallBack(uid uint32, port int) (net.Conn, error) {
	deadline := time.Now().Add(answerTime)
	conn, err := net.DialTimeout("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), answerTime)
	if err != nil {
		return nil, err
	}
	// The other end has no owner until it is accepted.
	peer, err := loopback.PeerUID(conn.(*net.TCPConn))
	for errors.Is(err, loopback.ErrNoPeer) && time.Now().Before(deadline) {
		time.Sleep(answerPause)
		peer, err = loopback.PeerUID(conn.(*net.TCPConn))
	}
	if err == nil && peer != uid {
		err = fmt.Errorf("port %d belongs to uid %d, and not to the job's owner", port, peer)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
