package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/group"
)

// MaxLocalServers is the most that [Layout.Servers] may be.
const MaxLocalServers = 5

const (
	// invitationSeconds is for an invitation that is used at once.
	invitationSeconds = 300
	// electionLimit is more than servers that are a majority need to elect a leader.
	electionLimit = 10 * time.Second
)

// ErrNoLeader is the result of [Up] for one of several servers that now runs, and waits for the others.
var ErrNoLeader = errors.New("no server leads yet")

func serverName(index int) string { return "s" + strconv.Itoa(index+1) }

// serverFolders returns the folders in which a cluster's servers on this machine may have their state.
func serverFolders(dir home.Dir) (folders []home.Dir) {
	if !dir.IsFront() {
		return []home.Dir{dir}
	}
	for i := range MaxLocalServers {
		folders = append(folders, dir.LocalServer(serverName(i)))
	}
	return folders
}

func holdsServer(dir home.Dir) bool { return home.Exists(dir.Seat()) || home.Exists(dir.Database()) }

func hasLocalState(dir home.Dir) bool { return slices.ContainsFunc(serverFolders(dir), holdsServer) }

// HasRunningServer reports whether any of the folder's servers runs.
func HasRunningServer(dir home.Dir) bool {
	return slices.ContainsFunc(serverFolders(dir), func(d home.Dir) bool { return daemon.Find(d.PIDFile()) != 0 })
}

// upSeated starts a server whose others are elsewhere. It cannot wait for long, since they may be started after it.
func (s *starter) upSeated(ctx context.Context, layout *Layout) error {
	briefly, cancel := context.WithTimeout(ctx, electionLimit)
	defer cancel()
	err := s.startServer(briefly)
	if err == nil {
		return s.startNodes(ctx, layout)
	}
	if briefly.Err() == nil || ctx.Err() != nil || !HasRunningServer(s.Home) {
		return err
	}
	shares := layout.gpuVariables(ctx)
	for _, node := range layout.Nodes {
		if daemon.Find(s.Home.NodePIDFile(node.Name)) != 0 {
			continue
		}
		if err := s.startNode(node, shares[node.Name]); err != nil {
			return err
		}
	}
	return ErrNoLeader
}

// upSeveral starts the local servers that have their state, and has the others join anew.
func (s *starter) upSeveral(ctx context.Context, layout *Layout) error {
	if err := s.Home.MakeFront(); err != nil {
		return err
	}
	folders := serverFolders(s.Home)[:min(max(cmp.Or(layout, &s.Layout).Servers, 1), MaxLocalServers)]
	started := map[home.Dir]bool{}
	if !hasLocalState(s.Home) {
		if err := errors.Join(folders[0].Create(), s.spawnServer(folders[0])); err != nil {
			return err
		}
		started[folders[0]] = true
	}
	if err := s.awaitServer(ctx, func() error { return s.resumeServers(folders, started) }); err != nil {
		return err
	}
	if layout == nil {
		layout = &s.Layout
		if err := s.setUp(ctx); err != nil {
			return err
		}
	}
	for i, dir := range folders {
		if holdsServer(dir) {
			continue
		}
		if err := s.joinServer(ctx, dir, i); err != nil {
			return fmt.Errorf("the server %s cannot join the others: %w", serverName(i), err)
		}
	}
	if err := s.startNodes(ctx, layout); err != nil {
		return err
	}
	awaitDying(ctx, folders)
	return s.await(ctx, "the servers to catch up", func() (bool, error) {
		if err := s.resumeServers(folders, started); err != nil {
			return false, err
		}
		status, err := s.client.Servers(ctx)
		return err == nil && haveCaughtUp(status, started), s.unlessPassing(err)
	})
}

// awaitDying asks each server something, since one that has just been killed holds its lock until its socket closes.
func awaitDying(ctx context.Context, folders []home.Dir) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var asking sync.WaitGroup
	for _, dir := range folders {
		asking.Go(func() {
			server := client.New(dir)
			defer server.Close()
			server.Patience = 0
			_, _ = server.Servers(ctx)
		})
	}
	asking.Wait()
}

// resumeServers starts each server at most once.
func (s *starter) resumeServers(folders []home.Dir, started map[home.Dir]bool) error {
	for _, dir := range folders {
		if started[dir] || !holdsServer(dir) || daemon.Find(dir.PIDFile()) != 0 || wasRemoved(dir) {
			continue
		}
		started[dir] = true
		if err := s.spawnServer(dir); err != nil {
			return err
		}
	}
	return nil
}

// wasRemoved leaves it to the server to say what is wrong with its seat.
func wasRemoved(dir home.Dir) bool {
	seat, _ := group.LoadSeat(dir)
	return seat != nil && seat.Removed
}

func haveCaughtUp(status *api.Servers, started map[home.Dir]bool) bool {
	for dir := range started {
		isReady := func(s api.ServerStatus) bool {
			return s.Name == filepath.Base(string(dir)) && (s.State == api.Leading || s.State == api.StandingBy)
		}
		if !wasRemoved(dir) && (daemon.Find(dir.PIDFile()) == 0 || !slices.ContainsFunc(status.Servers, isReady)) {
			return false
		}
	}
	return true
}

// joinServer gives a new server a loopback address of its own, unless the site has had the first listen elsewhere.
func (s *starter) joinServer(ctx context.Context, dir home.Dir, index int) error {
	leader := client.New(s.Home)
	defer leader.Close()
	invite := api.Invite{Name: serverName(index), Role: api.ServerHost, Seconds: invitationSeconds}
	invitation, err := leader.Invite(ctx, invite)
	if err != nil {
		return err
	}
	remote := api.ParseRemote(invitation.Token)
	host, _, err := net.SplitHostPort(remote.Addresses()[0])
	if err != nil {
		return err
	}
	if net.ParseIP(host).IsLoopback() {
		host = group.LocalHost(index)
	}
	_, err = group.Join(ctx, dir, *remote, net.JoinHostPort(host, "0"))
	return err
}

// Disband makes the folder of several local servers, all stopped, fit for a restore as a single one. That learns the
// job numbers and offline nodes from the database that it replaces, so the last leader's is left in place. Disband
// returns where the servers' folders have been moved.
func Disband(dir home.Dir) (aside string, err error) {
	if HasRunningServer(dir) {
		return "", fmt.Errorf("servers are running in %s; stop them with 'pbsgate down'", dir)
	}
	folder, err := os.MkdirTemp(dir.Private(), "former-servers-")
	if err != nil {
		return "", err
	}
	aside = filepath.Join(folder, filepath.Base(dir.LocalServers()))
	for _, server := range serverFolders(dir) {
		if server.HasFrontSocket() {
			_ = os.Link(server.Database(), dir.Database()) // Its disk may be what was lost.
		}
	}
	if err := dir.ClearFront(); err != nil {
		return "", err
	}
	return aside, errors.Join(os.Rename(dir.LocalServers(), aside), os.MkdirAll(dir.Accounting(), 0o700))
}
