// Package group is a server's place among several: its seat, its TLS port, and what the leader does about who belongs.
// The package replica under it holds the state and elects the leader.
//
// Every server has a [Group]. A single server's has no replica and costs nothing, until the first join of another
// server founds one in the running process. Each server is also a joined host with the role server, whose record says
// whether it may belong.
package group

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/release"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/hosts"
	"github.com/pbsgate/pbsgate/internal/server/replica"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// handOverTime bounds the wait for another server to take the lead.
const handOverTime = 5 * time.Second

// ErrRemoved is the error of a server that is no longer one of the group.
var ErrRemoved = replica.ErrRemoved

// Options says whose group it is.
type Options struct {
	Home home.Dir
	// Machine is the host's name.
	Machine string
	Log     zerolog.Logger
}

// Group is safe for concurrent use, and is a [backends.Lead].
type Group struct {
	Options
	Port Port
	// member is nil for a single server. founded is closed when it is set.
	member  atomic.Pointer[member]
	founded chan struct{}
	// led is set before any request is served.
	led Led
	// changing is held while the members, or their records as hosts, are changed.
	changing sync.Mutex
	// announcing is held while the files that lead commands here are written.
	announcing sync.Mutex
}

type member struct {
	*replica.Group
	seat Seat
	// others is what the seat on disk has. It belongs to whoever calls watch.
	others []string
}

func newMember(g *replica.Group, seat Seat) *member { return &member{g, seat, seat.Others} }

// noteOthers keeps the seat's addresses up to date.
func (m *member) noteOthers(dir home.Dir, l api.Leadership) error {
	seat := m.seat
	seat.Others = slices.DeleteFunc(slices.Clone(l.Addresses), func(a string) bool { return a == seat.Address })
	if slices.Equal(seat.Others, m.others) {
		return nil
	}
	err := seat.save(dir)
	if err == nil {
		m.others = seat.Others
	}
	return err
}

// New returns the group of a single server.
func New(o Options, secret []byte) (*Group, error) {
	authority, err := hosts.NewAuthority(secret)
	g := &Group{Options: o, founded: make(chan struct{})}
	g.Port.Connections, g.Port.authority = guard.NewConnections(), authority
	return g, err
}

// Open starts the replica of a server that has a seat. The server begins as a standby.
func Open(o Options, seat *Seat) (*Group, error) {
	if seat.Removed {
		return nil, ErrRemoved
	}
	g, err := New(o, seat.Secret)
	if err != nil {
		return nil, err
	}
	opened, err := replica.Open(g.replicaOptions(seat))
	if err != nil {
		return nil, errors.Join(err, noteRemoval(o.Home, *seat, err))
	}
	g.member.Store(newMember(opened, *seat))
	close(g.founded)
	return g, nil
}

func (g *Group) replicaOptions(seat *Seat) replica.Options {
	return replica.Options{
		Home: g.Home, Name: seat.Name, Listener: open(&g.Port.peers), Log: g.Log,
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return g.Port.dial(ctx, seat.Address, address, replication)
		},
	}
}

func noteRemoval(dir home.Dir, seat Seat, cause error) error {
	if !errors.Is(cause, replica.ErrRemoved) {
		return nil
	}
	seat.Removed = true
	return seat.save(dir)
}

// Store returns the database of a group from [Open].
func (g *Group) Store() *store.Store { return g.member.Load().Store() }

// Leave hands the lead over, if this server has it, and stops the replica, also if ctx has ended. The store stays
// open.
func (g *Group) Leave(ctx context.Context) error {
	m := g.member.Load()
	if m == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOverTime)
	defer cancel()
	if err := m.HandOver(ctx); err != nil {
		g.Log.Warn().Err(err).Msg("The lead could not be handed over. The other servers will hold an election.")
	}
	return m.Close()
}

// IsSeveral reports whether the state is replicated. It may be so with one server left.
func (g *Group) IsSeveral() bool { return g.member.Load() != nil }

// HasJoined reports whether the cluster may have begun on another machine than this server's.
func (g *Group) HasJoined() bool {
	m := g.member.Load()
	return m != nil && m.seat.Joined && !g.Home.IsLocalServer()
}

// Name returns this server's name among the others, or the one that it will have as their founder.
func (g *Group) Name() string {
	switch m := g.member.Load(); {
	case m != nil:
		return m.seat.Name
	case g.Home.IsLocalServer():
		return filepath.Base(string(g.Home))
	}
	return g.Machine
}

// Address returns where this server listens, and nothing for a single one.
func (g *Group) Address() string {
	if m := g.member.Load(); m != nil {
		return m.seat.Address
	}
	return ""
}

// Fingerprint returns that of the certificate which all the servers show.
func (g *Group) Fingerprint() string { return g.Port.authority.Fingerprint() }

// Credential returns a new certificate for this server as a joined host.
func (g *Group) Credential() (*tls.Certificate, error) {
	seat := g.member.Load().seat
	return g.Port.authority.CertifyServer(seat.Name, ed25519.NewKeyFromSeed(seat.Seed))
}

// Term implements [backends.Lead].
func (g *Group) Term() uint64 {
	if m := g.member.Load(); m != nil {
		return m.Term()
	}
	return 0
}

// Confirm implements [backends.Lead].
func (g *Group) Confirm(ctx context.Context) error {
	if m := g.member.Load(); m != nil {
		return m.Confirm(ctx)
	}
	return nil
}

// IsDeposed reports whether this server has lost the lead. What it was writing then may or may not have been stored.
func (g *Group) IsDeposed() bool {
	m := g.member.Load()
	if m == nil {
		return false
	}
	select {
	case <-m.Ended():
		return true
	default:
		return false
	}
}

// AwaitDeposition reports whether the lead was lost before ctx ended.
func (g *Group) AwaitDeposition(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-g.founded:
	}
	select {
	case <-ctx.Done():
	case <-g.member.Load().Ended():
	}
	return ctx.Err() == nil
}

// Leadership returns who leads, as far as this server knows.
func (g *Group) Leadership() api.Leadership {
	m := g.member.Load()
	if m == nil {
		return api.Leadership{}
	}
	view, _ := m.View()
	return m.leadership(view)
}

func (m *member) leadership(view replica.View) api.Leadership {
	if len(view.Members) == 0 {
		return api.Leadership{Addresses: m.seat.Others}
	}
	l := api.Leadership{Term: view.Term, Leader: view.Leader.Address}
	for _, other := range view.Members {
		l.Addresses = append(l.Addresses, other.Address)
	}
	return l
}

// Addresses returns those of all servers as [api.Remote] takes them, with this one's first. It is empty for a single
// server.
func (g *Group) Addresses() string {
	own := g.Address()
	others := slices.DeleteFunc(slices.Clone(g.Leadership().Addresses), func(a string) bool { return a == own })
	return strings.Join(append([]string{own}, others...), ",")
}

// Status returns the servers as the leader sees them.
func (g *Group) Status() *api.Servers {
	m := g.member.Load()
	if m == nil {
		alone := api.ServerStatus{Name: g.Name(), Host: g.Machine, State: api.Leading, Votes: true}
		alone.Version = release.Version()
		return &api.Servers{Leader: alone.Name, Servers: []api.ServerStatus{alone}}
	}
	view, _ := m.View()
	status := &api.Servers{Term: view.Term, Leader: view.Leader.Name, Servers: []api.ServerStatus{}}
	for _, h := range m.Health() {
		record, _ := g.led.Hosts.Server(h.Name)
		status.Servers = append(status.Servers, api.ServerStatus{
			Name: h.Name, Host: record.Machine, Address: h.Address, State: stateOf(h), Votes: h.Voter, Lag: h.Lag,
			Version: h.Version, Trouble: h.Trouble,
		})
	}
	for _, record := range g.led.Hosts.Servers() {
		if !slices.ContainsFunc(status.Servers, func(s api.ServerStatus) bool { return s.Name == record.Name }) {
			status.Servers = append(status.Servers, api.ServerStatus{
				Name: record.Name, Host: record.Machine, State: api.Unreachable, Trouble: "it has joined, but has no place yet",
			})
		}
	}
	slices.SortFunc(status.Servers, func(a, b api.ServerStatus) int { return strings.Compare(a.Name, b.Name) })
	return status
}

func stateOf(h replica.Health) api.ServerState {
	switch {
	case !h.Reachable:
		return api.Unreachable
	case h.Leads:
		return api.Leading
	case !h.Voter:
		return api.Joining
	}
	return api.StandingBy
}

func find(view replica.View, name string) (replica.Member, bool) {
	i := slices.IndexFunc(view.Members, func(m replica.Member) bool { return m.Name == name })
	if i < 0 {
		return replica.Member{}, false
	}
	return view.Members[i], true
}
