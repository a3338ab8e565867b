package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/hostrange"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/agent"
)

type hostsCommand struct {
	List        hostsListCommand        `cmd:"" default:"1"`
	Invite      hostsInviteCommand      `cmd:""`
	Invitations hostsInvitationsCommand `cmd:""`
	Revoke      hostsRevokeCommand      `cmd:""`
}

type hostsListCommand struct{}

func (hostsListCommand) Run(ctx context.Context) error {
	list, err := client.FromEnvironment().Hosts(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tROLE\tSTATE\tCERTIFICATE UNTIL\tVERSION")
	for _, host := range list.Hosts {
		state, until := "away", time.Unix(host.Expires, 0).Format(time.DateTime)
		if host.Role == api.ServerHost {
			until = "-"
		}
		if host.Revoked {
			state, until = "revoked", "-"
		} else if host.Connected {
			state = "connected"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", host.Name, host.Role, state, until, cmp.Or(host.Version, "-"))
	}
	return table.Flush()
}

type hostsInviteCommand struct {
	Hosts      []string `arg:"" sep:"none"`
	SubmitOnly bool     `xor:"role"`
	Server     bool     `xor:"role"`
	Reusable   bool
	Valid      *time.Duration
}

func (c *hostsInviteCommand) Run(ctx context.Context) error {
	const briefly = 15 * time.Minute
	invite := api.Invite{Name: strings.Join(c.Hosts, ","), Role: api.NodeHost}
	invite.Reusable = c.Reusable || strings.ContainsAny(invite.Name, "[,")
	if c.SubmitOnly {
		invite.Role = api.SubmitHost
	} else if c.Server {
		invite.Role = api.ServerHost
	}
	switch {
	case c.Valid != nil && *c.Valid < time.Second:
		return errors.New("--valid must be a second or more")
	case c.Valid != nil:
		invite.Seconds = int(c.Valid.Seconds())
	case !invite.Reusable:
		invite.Seconds = int(briefly.Seconds())
	}
	invitation, err := client.FromEnvironment().Invite(ctx, invite)
	if err != nil {
		return err
	}
	if invite.Reusable {
		fmt.Fprintf(os.Stderr, "This token can be used again, so keep it private. "+
			"To void it: pbsgate hosts revoke --invitation %s\n", invitation.ID)
	}
	_, err = fmt.Println(invitation.Token)
	return err
}

type hostsInvitationsCommand struct{}

func (hostsInvitationsCommand) Run(ctx context.Context) error {
	list, err := client.FromEnvironment().Invitations(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "INVITATION\tROLE\tMADE\tUNTIL\tHOSTS")
	for _, i := range list.Invitations {
		made, until := time.Unix(i.Created, 0).Format(time.DateTime), "-"
		if i.Expires != 0 {
			until = time.Unix(i.Expires, 0).Format(time.DateTime)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", i.ID, i.Role, made, until, i.Hosts)
	}
	return table.Flush()
}

type hostsRevokeCommand struct {
	Names      []string `arg:"" sep:"none"`
	Invitation bool
}

// Run goes on past a name that is refused, so that a gap in a range leaves no host in.
func (c *hostsRevokeCommand) Run(ctx context.Context) error {
	names, err := hostrange.Expand(strings.Join(c.Names, ","), hostrange.MaxHosts)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return errors.New("the name is empty")
	}
	server := client.FromEnvironment()
	revoke := server.Revoke
	if c.Invitation {
		revoke = server.RevokeInvitation
	}
	var refusals []error
	for _, name := range names {
		err := revoke(ctx, name)
		if err == nil {
			continue
		}
		refusals = append(refusals, err)
		if code := pbs.AsError(err).Code; code == pbs.NoServer || code == pbs.Unauthorized {
			break
		}
	}
	return errors.Join(refusals...)
}

type joinCommand struct {
	Token  string `arg:"" default:"-"`
	Name   string
	Listen string `placeholder:"HOST:PORT"`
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
	dir := home.ForServer()
	if invitation := api.ParseRemote(string(text.Clean([]byte(c.Token)))); invitation != nil {
		if _, role := api.InvitedAs(invitation.Token); role == api.ServerHost {
			return c.joinAsServer(ctx, dir, *invitation)
		}
	}
	switch {
	case c.Listen != "":
		return errors.New("--listen goes only with a token from 'pbsgate hosts invite NAME --server'")
	case dir.IsFront() || home.Exists(dir.Seat()):
		return fmt.Errorf("%s is a server's own folder; set %s to another", dir, home.Variable)
	}
	m, err := agent.Join(ctx, dir, c.Token, c.Name)
	if err == nil {
		fmt.Printf("This host has joined %s as the %s host %s. Now start 'pbsgate node', or its unit pbsgate-node.\n",
			m.Server, m.Role, m.Name)
	}
	return err
}
