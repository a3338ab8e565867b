package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// servers says nothing of a single server. Only a manager has the machines compared. One of several has an
// address of its own, which takes the place of the site's listen in the checks that follow.
func (c *checkup) servers(ctx context.Context, server *client.Client, site *config.Config) error {
	status, err := server.CheckServers(ctx)
	if err != nil && pbs.AsError(err).Code == pbs.Unauthorized {
		status, err = server.Servers(ctx)
	}
	switch {
	case err != nil && pbs.AsError(err).Code == pbs.Unsupported:
		// The server is of an earlier release.
		return nil
	case err != nil || !status.IsGroup():
		return err
	}
	c.print("servers", checkMajority(status))
	for _, s := range status.Servers {
		c.print("servers", checkServer(s))
		if machine, _ := os.Hostname(); s.Host == machine {
			site.Server.Listen = s.Address
		}
	}
	return nil
}

func checkMajority(status *api.Servers) slurm.Diagnosis {
	result := slurm.Diagnosis{Subject: "majority"}
	result.Text = fmt.Sprintf("%s leads in term %d, and the cluster can bear the loss of %s", status.Leader, status.Term,
		text.Count(status.Spare(), "server"))
	if status.Spare() == 0 && len(status.Servers) > 1 {
		result.Cure = "have three servers run; 'pbsgate hosts invite NAME --server' adds or replaces one"
	}
	return result
}

func checkServer(s api.ServerStatus) slurm.Diagnosis {
	result := slurm.Diagnosis{Subject: s.Name, Text: fmt.Sprintf("%s, lag %d, on %s", s.State, s.Lag, s.Host)}
	if s.Version != "" {
		result.Text += ", version " + s.Version
	}
	if s.Trouble != "" {
		result.Text += ": " + s.Trouble
	}
	switch {
	case s.State == api.Unreachable:
		result.Cure = "start it, or if it is lost, replace it or run 'pbsgate servers remove " + s.Name + "'"
	case s.Trouble != "":
		result.Cure = "see that server's log"
	case len(s.Differences) > 0:
		result.Text += ": " + strings.Join(s.Differences, "; ")
		result.Cure = "make its machine like the leader's, since it may come to lead"
	}
	return result
}
