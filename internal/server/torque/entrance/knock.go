package entrance

import (
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

// Knock goes through this host's entrance as a client would, and says what kept it from the server.
func Knock(door api.TorqueDoor) error {
	socket, err := unixsock.Dial(door.Socket)
	if err != nil {
		return err
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(authTime)) // A broken connection shows in the answer.
	_, _ = io.WriteString(socket, ping)
	answer, _ := io.ReadAll(io.LimitReader(socket, maxAuthBytes))
	if !strings.HasSuffix(string(answer), "|"+strconv.Itoa(door.Port)+"|") {
		return fmt.Errorf("%s answers %q", door.Socket, answer)
	}
	conn, err := net.DialTimeout("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(door.Port)), authTime)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := batch.Probe(conn); err != nil {
		return fmt.Errorf("port %d gives no status: %w", door.Port, err)
	}
	return nil
}
