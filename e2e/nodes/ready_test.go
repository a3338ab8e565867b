package nodes

import (
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestDaemonsTellSystemdOnceCommandsReachThem(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	address := fmt.Sprintf("@pbsgate-ready-%d-%d", os.Getpid(), time.Now().UnixNano())
	systemd, err := net.ListenPacket("unixgram", address)
	c.Check(err)
	defer systemd.Close()
	c.Qmgr("set server listen = 127.0.0.1:0")
	in := func(name string) string {
		return "export PBSGATE_HOME=" + shellword.Join(string(c.State)+"-"+name) + "; "
	}
	c.Manage(in("login") + "pbsgate join " + c.Manage("pbsgate hosts invite login --submit-only"))
	c.Manage(in("far") + "pbsgate join " + c.Manage("pbsgate hosts invite far"))

	for name, role := range map[string]string{"other": "server", "login": "node", "far": "node"} {
		process := c.Command(t.Context(), c.Manager, in(name)+"export NOTIFY_SOCKET="+address+"; exec pbsgate "+role)
		c.Check(process.Start())
		t.Cleanup(func() { _ = process.Wait() })
		c.Check(systemd.SetReadDeadline(time.Now().Add(time.Minute)))
		message := make([]byte, 100)
		length, _, err := systemd.ReadFrom(message)
		c.Check(err)
		c.Equal("what "+name+" says", "READY=1", string(message[:length]))
		c.Manage(in(name) + "qstat")
	}
}
