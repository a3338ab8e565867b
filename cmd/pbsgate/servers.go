package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/group"
	"github.com/pbsgate/pbsgate/translate"
)

type serversCommand struct {
	List    serversListCommand    `cmd:"" default:"withargs"`
	Remove  serversRemoveCommand  `cmd:""`
	Recover serversRecoverCommand `cmd:""`
}

type serversListCommand struct {
	JSON bool
}

func (c *serversListCommand) Run(ctx context.Context) error {
	status, err := client.FromEnvironment().Servers(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(status)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVER\tSTATE\tLAG\tHOST\tADDRESS\tVERSION")
	for _, s := range status.Servers {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n", s.Name, s.State, s.Lag, cmp.Or(s.Host, "-"), cmp.Or(s.Address, "-"),
			cmp.Or(s.Version, "-"))
	}
	return table.Flush()
}

// summarizeServers gives each server's part and lag in one line.
func summarizeServers(status *api.Servers) string {
	parts := []string{status.Leader + " is the leader, in term " + strconv.FormatUint(status.Term, 10)}
	for _, s := range status.Servers {
		if s.Name != status.Leader {
			parts = append(parts, fmt.Sprintf("%s %s, lag %d", s.Name, s.State, s.Lag))
		}
	}
	return strings.Join(parts, "; ")
}

type serversRemoveCommand struct {
	Name string `arg:""`
}

func (c *serversRemoveCommand) Run(ctx context.Context) error {
	server := client.FromEnvironment()
	defer server.Close()
	if err := server.RemoveServer(ctx, c.Name); err != nil {
		return err
	}
	fmt.Printf("%s is no longer one of the servers.\n", c.Name)
	return nil
}

type serversRecoverCommand struct{}

func (serversRecoverCommand) Run(ctx context.Context) error {
	syscall.Umask(daemonUmask)
	dir := home.ForServer()
	former, err := group.GoOnAlone(ctx, dir)
	if err != nil {
		return err
	}
	fmt.Printf(`The server in %s goes on alone when it is started.
These must not run again until they have joined anew: %s.
It may lack the last jobs that they took, so its job numbers skip ahead.
`, dir, cmp.Or(strings.Join(former, ", "), "none"))
	return nil
}

func (c *joinCommand) joinAsServer(ctx context.Context, dir home.Dir, invitation api.Remote) error {
	if name, _ := api.InvitedAs(invitation.Token); c.Name != "" && !translate.SameHost(c.Name, name) {
		return fmt.Errorf("the invitation is for the server %s, not %s", name, c.Name)
	}
	syscall.Umask(daemonUmask)
	joined, err := group.Join(ctx, dir, invitation, c.Listen)
	if err != nil {
		return err
	}
	fmt.Printf("This host has joined as the server %s, at %s. Now start 'pbsgate server', or its unit pbsgate-server.\n",
		joined.Name, joined.Address)
	if joined.Aside != "" {
		fmt.Printf("Its earlier state is in %s.\n", joined.Aside)
	}
	return nil
}
