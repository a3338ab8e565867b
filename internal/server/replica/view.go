package replica

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/release"
)

// Member is one of the servers. It gets a vote when it has caught up.
type Member struct {
	Name, Address string
	Voter         bool
}

// View is what this server knows of the group. It has no members before the leader has sent the state, and no leader
// during an election.
type View struct {
	Term    uint64
	Leader  Member
	Members []Member
}

// Health is how a member was when it last answered.
type Health struct {
	Member
	Leads, Reachable bool
	// Lag counts the agreed entries of the log that it lacks.
	Lag uint64
	// Version is its release, and Trouble says why it cannot write or be spoken to.
	Version, Trouble string
}

// newID ties a name to one log. A server that has lost its disk comes back as another, and so cannot take back a vote
// or an entry that it had promised to keep.
func newID(name string) raft.ServerID { return raft.ServerID(name + "/" + rand.Text()) }

func nameOf(id raft.ServerID) string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}

func memberOf(s raft.Server) Member {
	return Member{Name: nameOf(s.ID), Address: string(s.Address), Voter: s.Suffrage == raft.Voter}
}

func (g *Group) servers() []raft.Server { return g.raft.GetConfiguration().Configuration().Servers }

func (g *Group) lists(id raft.ServerID) bool {
	return slices.ContainsFunc(g.servers(), func(s raft.Server) bool { return s.ID == id })
}

// View returns the present view, and a channel that is closed when there is another.
func (g *Group) View() (View, <-chan struct{}) {
	g.viewing.Lock()
	defer g.viewing.Unlock()
	return g.view, g.viewChanged
}

func (g *Group) watch(events <-chan raft.Observation) {
	tick := time.NewTicker(g.opts.pace.look)
	defer tick.Stop()
	for {
		select {
		case <-g.life.Done():
			return
		case <-events:
		case <-tick.C:
		}
		g.refresh()
	}
}

func (g *Group) refresh() {
	g.viewing.Lock()
	defer g.viewing.Unlock()
	g.leads()
	servers := g.servers()
	g.peers.follow(servers)
	view := View{Term: g.raft.CurrentTerm()}
	_, leader := g.raft.LeaderWithID()
	if g.raft.CurrentTerm() != view.Term {
		// That may be the leader of either term.
		leader = ""
	}
	for _, s := range servers {
		view.Members = append(view.Members, memberOf(s))
		if s.ID == leader {
			view.Leader = memberOf(s)
		}
	}
	if view.Term != g.view.Term || view.Leader != g.view.Leader || !slices.Equal(view.Members, g.view.Members) {
		close(g.viewChanged)
		g.view, g.viewChanged = view, make(chan struct{})
	}
}

// Health returns that of each member, without waiting for any.
func (g *Group) Health() []Health {
	_, leader := g.raft.LeaderWithID()
	var all []Health
	for _, s := range g.servers() {
		h := Health{Reachable: true, Version: release.Version()}
		if s.ID == g.id {
			h.Lag, h.Trouble = behind(g.raft.LastIndex(), g.peers.agreed()), g.disk.trouble()
		} else {
			h = g.peers.health(s.ID)
		}
		h.Member, h.Leads = memberOf(s), s.ID == leader
		if promoted := g.promoted.Load(); promoted != nil && *promoted == s.ID {
			// An administrator who sees the vote may take it that the leader can be spared.
			h.Voter = false
		}
		all = append(all, h)
	}
	return all
}

func behind(stored, agreed uint64) uint64 { return agreed - min(stored, agreed) }
