package group

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/replica"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// Led is what the group needs of a server that serves.
type Led struct {
	Store  *store.Store
	Hosts  *hosts.Registry
	Secret []byte
	// Instance is a single server's mark on its jobs in Slurm, which its group keeps.
	Instance string
	// Listening returns where a single server listens.
	Listening func() string
}

// Instance returns the mark that a group from [Open] has kept.
func (g *Group) Instance() (string, error) { return g.member.Load().Instance() }

// Begin is called once, before the server takes any request.
func (g *Group) Begin(led Led) error {
	g.led = led
	led.Hosts.SetServers(g.Leadership())
	if m := g.member.Load(); m != nil {
		return g.saveOwnRecord(m.seat)
	}
	// A restored backup names the servers of the group that it came from.
	for _, record := range led.Hosts.Servers() {
		if err := led.Hosts.RevokeServer(record.Name); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) saveOwnRecord(seat Seat) error {
	key := ed25519.NewKeyFromSeed(seat.Seed).Public().(ed25519.PublicKey)
	return g.led.Hosts.SaveLeader(seat.Name, g.Machine, key)
}

// Announce leads the machine's commands and nodes to this server, whose socket must be open.
func (g *Group) Announce() error {
	g.announcing.Lock()
	defer g.announcing.Unlock()
	leadership := g.Leadership()
	failure := client.NoteServers(g.Home, leadership)
	if front := g.Home.Front(); front != g.Home {
		failure = errors.Join(failure, g.Home.TakeFront(), client.NoteServers(front, leadership))
	}
	return failure
}

// Tend keeps the hosts and the commands told of the members, and shuts out those that have left, until ctx ends.
func (g *Group) Tend(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-g.founded:
	}
	m := g.member.Load()
	var announced api.Leadership
	complaint := ""
	m.watch(ctx, func(view replica.View) {
		leadership, front := m.leadership(view), g.Home.Front()
		// A leader that was frozen before it could announce itself may have done so since.
		displaced := front != g.Home && (!g.Home.HasFront() || client.KnownServers(front).Term < announced.Term)
		isNews := displaced || leadership.Term != announced.Term || !slices.Equal(leadership.Addresses, announced.Addresses)
		err := errors.Join(g.shutOutFormer(), m.noteOthers(g.Home, leadership))
		if isNews && m.Confirm(ctx) == nil {
			g.led.Hosts.SetServers(leadership)
			if err = errors.Join(err, g.Announce()); err == nil {
				announced = leadership
			}
		}
		if err != nil && !g.IsDeposed() && err.Error() != complaint {
			complaint = err.Error()
			g.Log.Error().Err(err).Msg("A change of servers cannot be recorded. The server keeps trying.")
		}
	})
}

// shutOutFormer revokes the servers that have had a place and lost it.
func (g *Group) shutOutFormer() error {
	if !g.changing.TryLock() {
		return nil
	}
	defer g.changing.Unlock()
	view, _ := g.member.Load().View()
	for _, record := range g.led.Hosts.Servers() {
		if _, listed := find(view, record.Name); record.Seated && !listed {
			if err := g.led.Hosts.RevokeServer(record.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// CheckVacancy refuses the name of a server that is there. It asks that server, which may have stopped just now.
func (g *Group) CheckVacancy(ctx context.Context, name string) error {
	for _, server := range g.Status().Servers {
		if server.Name != name {
			continue
		}
		if name == g.Name() || g.answers(ctx, server.Address) {
			return pbs.Refusef(pbs.InvalidRequest, "%s is one of the servers, and runs; to replace it, stop it first", name)
		}
	}
	return nil
}

// Admit prepares for a server that joins with the given address. The first founds the group.
func (g *Group) Admit(ctx context.Context, name string, joining api.JoiningServer) error {
	address := joining.Address
	if own := os.Geteuid(); int(joining.UID) != own {
		return pbs.Refusef(pbs.BadUser, "all servers must run as one user: this one has uid %d, and %s would have %d", own,
			name, joining.UID)
	}
	if err := config.CheckHostName("host", joining.Host); err != nil {
		return err
	}
	g.changing.Lock()
	defer g.changing.Unlock()
	if err := cmp.Or(checkOwn(address), g.checkDistinct(name, address), checkKnown(ctx, address)); err != nil {
		return pbs.Refusef(pbs.InvalidRequest, "%v; choose another with --listen", err)
	}
	if g.IsSeveral() {
		return nil
	}
	if err := g.found(ctx); err != nil {
		return pbs.Refusef(pbs.SystemError, "the server cannot begin to replicate its state: %v", err)
	}
	g.Log.Info().Str("name", g.Name()).Str("address", g.Address()).Msg("The server now replicates its state.")
	return nil
}

func (g *Group) checkDistinct(name, address string) error {
	taken := []api.ServerStatus{{Name: g.Name(), Address: g.led.Listening()}}
	for _, server := range append(taken, g.Status().Servers...) {
		if server.Address == address && server.Name != name {
			return fmt.Errorf("%s is the address of the server %s", address, server.Name)
		}
	}
	return nil
}

func checkKnown(ctx context.Context, address string) error {
	host, _, _ := net.SplitHostPort(address)
	if _, err := net.DefaultResolver.LookupHost(ctx, host); err != nil {
		return fmt.Errorf("the leader cannot find the address of %.255s", host)
	}
	return nil
}

func (g *Group) found(ctx context.Context) error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	seat := Seat{Name: g.Name(), Address: g.led.Listening(), Secret: g.led.Secret, Seed: key.Seed()}
	if err := checkOwn(seat.Address); err != nil {
		return fmt.Errorf("its attribute listen: %w", err)
	}
	if err := seat.save(g.Home); err != nil {
		return err
	}
	// A joiner that gives up must not leave the founding half done.
	founded, err := replica.Found(context.WithoutCancel(ctx), g.replicaOptions(&seat), g.led.Store, seat.Address,
		g.led.Instance)
	if err != nil {
		return err
	}
	if err := founded.Lead(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	g.member.Store(newMember(founded, seat))
	close(g.founded)
	return g.saveOwnRecord(seat)
}

// Add begins to send the state to a server that has joined, and runs. It gets a vote when it has caught up.
func (g *Group) Add(ctx context.Context, name, address string) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	m := g.member.Load()
	record, trusted := g.led.Hosts.Server(name)
	if m == nil || !trusted {
		return hosts.NotMember(name)
	}
	view, _ := m.View()
	switch known, listed := find(view, name); {
	case record.Seated && !listed:
		return hosts.NotMember(name)
	case record.Seated && known.Address == address:
		return nil
	}
	if err := m.Add(ctx, name, address); isLostLead(err) {
		return err
	} else if err != nil {
		return pbs.Refusef(pbs.Unavailable, "the leader cannot add %s at %s: %v", name, address, err)
	}
	g.Log.Info().Str("server", name).Str("address", address).Msg("A server was added, and is catching up.")
	return g.led.Hosts.MarkSeated(name)
}

// Remove takes a server out. For this server itself it hands the lead over, and the next leader must be asked.
func (g *Group) Remove(ctx context.Context, name string) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	m := g.member.Load()
	if name == g.Name() {
		return g.makeWay(ctx)
	}
	record, trusted := g.led.Hosts.Server(name)
	err := replica.ErrNoMember
	if m != nil {
		err = m.Remove(ctx, name)
	}
	switch {
	case isLostLead(err):
		return err
	case errors.Is(err, replica.ErrNoMember) && record.Name == "":
		return pbs.Refusef(pbs.UnknownNode, "no server is named %.255s; 'pbsgate servers' lists them", name)
	case err != nil && !errors.Is(err, replica.ErrNoMember):
		return pbs.Refusef(pbs.BadState, "%s was not removed: %v", name, err)
	case trusted:
		return g.led.Hosts.RevokeServer(name)
	}
	return nil
}

func isLostLead(err error) bool {
	return errors.Is(err, store.ErrNotLeading) || errors.Is(err, store.ErrInDoubt)
}

func (g *Group) makeWay(ctx context.Context) error {
	var others, live int
	for _, server := range g.Status().Servers {
		if server.Name != g.Name() && server.Votes {
			others++
			if server.State == api.StandingBy {
				live++
			}
		}
	}
	if 2*live <= others || live == 0 {
		return pbs.Refusef(pbs.BadState, "%s was not removed: the other servers that run would be no majority; "+
			"add one, or first remove those that are unreachable", g.Name())
	}
	m := g.member.Load()
	ctx, cancel := context.WithTimeout(ctx, handOverTime)
	defer cancel()
	if err := m.HandOver(ctx); err != nil {
		return pbs.Refusef(pbs.Unavailable, "%s leads, and could not hand the lead over: %v", g.Name(), err)
	}
	select {
	case <-m.Ended():
		return replica.ErrNotLeading
	case <-ctx.Done():
		return pbs.Refusef(pbs.Unavailable, "%s leads, and no other server is fit to take over; try again", g.Name())
	}
}
