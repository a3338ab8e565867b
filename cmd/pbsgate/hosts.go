package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/agent"
)

type hostsCommand struct {
	List   hostsListCommand   `cmd:"" default:"1"`
	Invite hostsInviteCommand `cmd:""`
	Revoke hostsRevokeCommand `cmd:""`
}

type hostsListCommand struct{}

func (hostsListCommand) Run(ctx context.Context) error {
	list, err := client.FromEnvironment().Hosts(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tROLE\tSTATE\tCERTIFICATE UNTIL")
	for _, host := range list.Hosts {
		state, until := "away", time.Unix(host.Expires, 0).Format(time.DateTime)
		if host.Revoked {
			state, until = "revoked", "-"
		} else if host.Connected {
			state = "connected"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", host.Name, host.Role, state, until)
	}
	return table.Flush()
}

type hostsInviteCommand struct {
	Name       string `arg:""`
	SubmitOnly bool
	Valid      time.Duration `default:"15m"`
}

func (c *hostsInviteCommand) Run(ctx context.Context) error {
	invite := api.Invite{Name: c.Name, Role: api.NodeHost, Seconds: int(c.Valid.Seconds())}
	if c.SubmitOnly {
		invite.Role = api.SubmitHost
	}
	invitation, err := client.FromEnvironment().Invite(ctx, invite)
	if err == nil {
		fmt.Println(invitation.Token)
	}
	return err
}

type hostsRevokeCommand struct {
	Name string `arg:""`
}

func (c *hostsRevokeCommand) Run(ctx context.Context) error {
	return client.FromEnvironment().Revoke(ctx, c.Name)
}

type joinCommand struct {
	Token string `arg:"" default:"-"`
}

func (c *joinCommand) Run(ctx context.Context) error {
	if c.Token == "-" {
		const maxTokenBytes = 4 << 10
		token, err := io.ReadAll(io.LimitReader(os.Stdin, maxTokenBytes))
		if err != nil {
			return err
		}
		c.Token = string(token)
	}
	m, err := agent.Join(ctx, home.ForServer(), c.Token)
	if err == nil {
		fmt.Printf("This host has joined %s as the %s host %s. Now start 'pbsgate node', or its unit pbsgate-node.\n",
			m.Server, m.Role, m.Name)
	}
	return err
}
