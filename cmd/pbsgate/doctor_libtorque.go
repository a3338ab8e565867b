package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/server/torque/entrance"
)

// serverNameFile is where most builds of libtorque look for their server's name.
const serverNameFile = "/var/spool/torque/server_name"

// libtorque checks this host's door, if the site has opened it.
func (c *checkup) libtorque(ctx context.Context, daemon *client.Client, site *config.Config) error {
	if site.Server.TorquePort.Value == 0 {
		return nil
	}
	door, err := daemon.TorqueDoor(ctx)
	if err != nil {
		return err
	}
	result := slurm.Diagnosis{Subject: "door", Text: fmt.Sprintf("port %d and %s answer", door.Port, door.Socket)}
	if door.Problem != "" {
		result.Text, result.Cure = door.Problem, "free it, and the daemon takes it within a second"
	} else if err := entrance.Knock(*door); err != nil {
		result.Text = err.Error()
		result.Cure = "see the daemon's log; it must have the host's own network and /tmp, so no PrivateTmp"
	}
	c.print("libtorque", result)
	c.print("libtorque", checkServerName(door)...)
	return nil
}

// checkServerName says nothing if libtorque is given no name here, since a client may have a setting of its own.
func checkServerName(door *api.TorqueDoor) []slurm.Diagnosis {
	stored, _ := os.ReadFile(serverNameFile)
	for _, source := range []struct{ name, value string }{
		{"PBS_DEFAULT", os.Getenv("PBS_DEFAULT")}, {"PBS_SERVER", os.Getenv("PBS_SERVER")},
		{serverNameFile, string(text.Clean(stored))},
	} {
		first, _, _ := strings.Cut(source.value, ",")
		first = strings.TrimSpace(first)
		if first == "" {
			continue
		}
		host, port, err := net.SplitHostPort(first)
		if err != nil {
			host, port = first, strconv.Itoa(entrance.DefaultPort)
		}
		result := slurm.Diagnosis{Subject: "server name", Text: fmt.Sprintf("%q, from %s, ", first, source.name)}
		if port == strconv.Itoa(door.Port) && entrance.LeadsHere(host) {
			result.Text += "leads to the door"
		} else {
			result.Text += fmt.Sprintf("does not lead to port %d of 127.0.0.1", door.Port)
			result.Cure = "change it to " + entrance.Address("localhost", door.Port)
		}
		return []slurm.Diagnosis{result}
	}
	return nil
}
